"""Renew an access token once, when a platform refuses it."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from marketplaces.http import Reply

T = TypeVar("T")


async def with_token(
    token: str | None,
    renew: Callable[[], Awaitable[str]],
    call: Callable[[str], Awaitable[T]],
    is_refused: Callable[[T], object],
) -> T:
    """Call with the token, or with a new one if it is absent or refused. Return any reply."""
    if token and not is_refused(reply := await call(token)):
        return reply
    return await call(await renew())


def is_401(reply: Reply) -> bool:
    return reply.status == 401
