"""The network between a process and a server, which can be cut without either being told."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit


class Cable:
    def __init__(self, server_url: str) -> None:
        self.url = self.server_url = server_url
        # By these, the server knows the cable's connections.
        self.ports: set[int] = set()
        self._server_port = urlsplit(server_url).port
        self._whole = asyncio.Event()
        self._whole.set()
        self._lines: set[asyncio.Task[None]] = set()
        self._dead: set[asyncio.Task[None]] = set()

    def cut(self) -> None:
        """Nothing passes, on old connections or new, until it is mended."""
        self._whole.clear()

    def lose_connections(self) -> None:
        """As a firewall that forgets them. New ones work."""
        self._dead |= self._lines

    def mend(self) -> None:
        self._whole.set()

    @asynccontextmanager
    async def laid(self) -> AsyncIterator["Cable"]:
        def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            self._lines.add(line := asyncio.create_task(self._carry(reader, writer)))
            line.add_done_callback(self._lines.discard)

        server = await asyncio.start_server(answer, "127.0.0.1")
        port = server.sockets[0].getsockname()[1]
        self.url = self.url.replace(f":{self._server_port}/", f":{port}/")
        try:
            yield self
        finally:
            server.close()
            for line in self._lines:
                line.cancel()

    async def _carry(self, asking: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        line = asyncio.current_task()

        async def pump(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            data = b"..."
            while data:
                try:
                    data = await reader.read(2**16)
                except OSError:
                    data = b""
                await self._whole.wait()
                if line in self._dead:
                    await asyncio.Future()
                writer.write(data)
            writer.close()

        try:
            with suppress(OSError):
                answers, to_server = await asyncio.open_connection("127.0.0.1", self._server_port)
                self.ports.add(to_server.get_extra_info("sockname")[1])
                try:
                    await asyncio.gather(pump(asking, to_server), pump(answers, to_client))
                finally:
                    to_server.close()
        finally:
            to_client.close()
