"""Read a reply within limits. Any seller's site can send a small one that expands to gigabytes."""

import asyncio
import io
import time
import zlib
from collections.abc import AsyncIterator
from dataclasses import dataclass

import httpx

from domain.errors import PlatformUnavailable, ReplyTooLarge
from domain.values import values_in
from network import progress

_COMPRESSED = ("gzip", "x-gzip", "deflate")
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
_PIECE_BYTES = 256 * 2**10
# A usual page of orders has fewer.
_HEAVY_VALUES = 50_000
# This is at most half of what a worker can read.
_VALUES_A_SECOND = 250_000


@dataclass(frozen=True, slots=True)
class ReplyLimit:
    megabytes: int = 10
    # Parsed, a value can take 30 times the memory of its text.
    values: int = 500_000


class HeavyReplies:
    """Space out the replies with many values, since parsing one stops the process's other work."""

    def __init__(self) -> None:
        self._free_at = 0.0

    async def wait(self, values: int) -> None:
        if values > _HEAVY_VALUES:
            seconds = max(0, self._free_at - time.monotonic())
            self._free_at = time.monotonic() + seconds + values / _VALUES_A_SECOND
            progress.next_within(seconds)
            await asyncio.sleep(seconds)


async def read(response: httpx.Response, limit: ReplyLimit, platform: str) -> tuple[bytes, int]:
    """Return the body, and the most values that it can hold."""
    # Closing it frees the memory, which an error's traceback would otherwise keep.
    with io.BytesIO() as body:
        values = 0
        async for piece in _expanded(response, platform):
            body.write(piece)
            values += values_in(piece) + piece.count(b"<")
            if max(body.tell(), response.num_bytes_downloaded) > limit.megabytes * 2**20:
                raise ReplyTooLarge(f"{platform} sent a reply of over {limit.megabytes} MB.")
            if values > limit.values:
                raise ReplyTooLarge(f"{platform} sent a reply with over {limit.values:,} values.")
        return body.getvalue(), values


async def _expanded(response: httpx.Response, platform: str) -> AsyncIterator[bytes]:
    """Yield the body in small pieces. httpx would expand each chunk whole, whatever its size."""
    encodings = response.headers.get_list("content-encoding", split_commas=True)
    layers = sum(each.lower() in _COMPRESSED for each in encodings)
    if layers > 1:
        raise PlatformUnavailable(f"{platform} sent a reply that is compressed more than once.")
    expander = zlib.decompressobj(_GZIP_OR_ZLIB)
    try:
        async for chunk in response.aiter_raw():
            if expander.eof:
                # PHP can print after the compressed body has ended.
                return
            yield expander.decompress(chunk, _PIECE_BYTES) if layers else chunk
            while expander.unconsumed_tail and not expander.eof:
                await asyncio.sleep(0)
                yield expander.decompress(expander.unconsumed_tail, _PIECE_BYTES)
        yield expander.flush()
    except zlib.error:
        raise PlatformUnavailable(f"{platform} sent a reply that cannot be expanded.") from None
