"""Send a message to one Apprise URL."""

import asyncio
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from apprise import Apprise

T = TypeVar("T")

# Apprise blocks. With the loop's few threads, some dead targets would hold up all the others.
_THREADS = ThreadPoolExecutor(100, "apprise")


class AppriseNotifier:
    def __init__(self, timeout_seconds: float) -> None:
        self._timeout_seconds = timeout_seconds

    async def warm_up(self) -> None:
        """Load Apprise's plugins now, since that would delay the first alert too long."""
        await self.accepts("json://localhost")

    async def accepts(self, url: str) -> bool:
        return await _in_a_thread(lambda: len(_sender(url)) == 1)

    async def send(self, url: str, title: str, body: str) -> str | None:
        return await _in_a_thread(lambda: self._send(url, title, body))

    def _send(self, url: str, title: str, body: str) -> str | None:
        result = _sender(url).notify(
            title=title, body=body, body_format="text", timeout=self._timeout_seconds
        )
        if result:
            return None
        # Apprise's log can quote the URL, so only a status is taken from it.
        logged = " ".join(entry.message for entry in result.logs())
        if status := re.search(r"error=(\d{3})\b", logged):
            return f"The target answered {status[1]}."
        return f"The target did not take it ({result.status.name.lower()})."


def _sender(url: str) -> "Apprise":
    from apprise import Apprise

    sender = Apprise()
    # Not `add(url)`, which would split it at commas and spaces.
    if target := Apprise.instantiate(url):
        # An optional target's failure would be reported as a success.
        target.optional = False
        # A redirected POST becomes a GET without the message, which would count as delivered.
        target.redirects = False
        sender.add(target)
    return sender


async def _in_a_thread(job: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(_THREADS, job)
