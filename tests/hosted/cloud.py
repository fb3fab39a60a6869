"""A gateway in front of a real Temporal, which admits a namespace's API key as Cloud does."""

import asyncio
import os
import sys

import grpc

_FOR_THE_ACCOUNT = ("/grpc.health.", "/temporal.api.operatorservice.")


class Gateway(grpc.GenericRpcHandler):
    def __init__(self, upstream, key):
        self._upstream, self._key = upstream, key

    def service(self, details):
        async def forward(request, context):
            if dict(details.invocation_metadata).get("authorization") != f"Bearer {self._key}":
                await context.abort(grpc.StatusCode.UNAUTHENTICATED, "Request unauthorized.")
            if details.method.startswith(_FOR_THE_ACCOUNT):
                await context.abort(grpc.StatusCode.PERMISSION_DENIED, "Request unauthorized.")
            try:
                return await self._upstream.unary_unary(details.method)(request)
            except grpc.aio.AioRpcError as error:
                await context.abort(error.code(), error.details())

        return grpc.unary_unary_rpc_method_handler(forward)


async def main(address, key):
    upstream = grpc.aio.insecure_channel(address, [("grpc.enable_http_proxy", 0)])
    server = grpc.aio.server(handlers=[Gateway(upstream, key)])
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    os.write(1, f"127.0.0.1:{port}\n".encode())
    await server.wait_for_termination()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
