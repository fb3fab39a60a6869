"""Sending requests that were made beforehand. An HTTP client would take a core for itself."""

import asyncio
import time
from collections.abc import Sequence

import httpx

from simulator.shopify.webhooks import Webhook
from simulator.woocommerce import webhooks as woocommerce


def request(webhook: Webhook | woocommerce.Webhook, secret: str, to: str = "shopify") -> bytes:
    headers = webhook.headers(secret) | {"Host": "sooner", "Content-Length": len(webhook.body)}
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"POST /webhooks/{to} HTTP/1.1\r\n{head}\r\n".encode() + webhook.body


async def send_all(url: httpx.URL, requests: Sequence[bytes], connections: int) -> list[float]:
    """Each connection sends as soon as it is answered. Returns the seconds that each took."""
    remaining, seconds = iter(requests), []

    async def converse() -> None:
        reader, writer = await asyncio.open_connection(url.host, url.port)
        for data in remaining:
            sent = time.perf_counter()
            writer.write(data)
            head = await reader.readuntil(b"\r\n\r\n")
            seconds.append(time.perf_counter() - sent)
            if not head.startswith(b"HTTP/1.1 200") or b"content-length: 0\r\n" not in head:
                raise SystemExit(f"A webhook was not acknowledged: {head.splitlines()[0]!r}")
        writer.close()

    await asyncio.gather(*(converse() for _ in range(connections)))
    return seconds
