"""Lend a channel's access token, so that the user's own app never refreshes it."""

import asyncio
from datetime import datetime
from weakref import WeakValueDictionary

import structlog
from fastapi import Response
from pydantic import Field

from db.connections import channels
from domain.connections.channels import State
from domain.errors import Conflict
from domain.failures import CallFailed, Failure
from domain.roles import Role
from domain.values import Key, Record
from web.access import api_router, only_for
from web.context import Sooner

router = api_router("tokens")

# Refreshes have a daily cap, so callers who come together wait for one.
_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()


class LentToken(Record):
    """A platform has either a token or a pair of keys. The others are left out."""

    access_token: str | None = Field(None, repr=False)
    consumer_key: str | None = Field(None, repr=False)
    consumer_secret: str | None = Field(None, repr=False)
    expires_at: datetime | None = Field(description="Ask again then. Null if it is not known.")


@router.get(
    "/channels/{key}/token", openapi_extra=only_for(Role.TOKENS), response_model_exclude_unset=True
)
async def lend_token(key: Key, sooner: Sooner, response: Response) -> LentToken:
    """Get the shop's keys, or its token, refreshed if it has run out. Takes SOONER_TOKEN_KEY."""
    async with _locks.setdefault(key, asyncio.Lock()):
        async with sooner.db.transaction() as tx:
            channel = await channels.get(tx, key, lock=True)
            if channel.state is not State.CONNECTED:
                raise Conflict(f"Channel {key} has no token: {channel.why_stopped}.")
            call = await sooner.caller.open(tx, channel, "token_route")
        try:
            async with call as access:
                lent = await call.platform.lend(access)
        except CallFailed as failure:
            if failure.kind is Failure.DISABLED:
                raise Conflict(f"Channel {key} has no token: {failure}") from None
            raise failure.error from None

    structlog.get_logger().info("token.lent", channel=key)
    response.headers["Cache-Control"] = "no-store"
    known = call.tokens.access_token
    return LentToken(**lent, expires_at=known.use_until if known else None)
