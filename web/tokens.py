"""Lending a channel's access token, so that the user's own app never refreshes it."""

import asyncio
from datetime import datetime
from weakref import WeakValueDictionary

import structlog
from fastapi import Response
from pydantic import Field

from db.connections import channels, token_rejections
from db.connections.credentials import StoredTokens
from db.quotas.budgets import Quotas
from domain.channels import State
from domain.errors import AccessRevoked, Conflict
from domain.platforms import Access
from domain.roles import Role
from domain.values import Key, Record
from web.access import api_router, only_for
from web.context import Sooner

router = api_router("tokens")

# Refreshes have a daily cap, so callers who come together wait for one.
_turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()


class LentToken(Record):
    access_token: str = Field(repr=False)
    expires_at: datetime | None = Field(description="Ask again then. Null if it is not known.")


@router.get("/channels/{key}/token", openapi_extra=only_for(Role.TOKENS))
async def lend_token(key: Key, sooner: Sooner, response: Response) -> LentToken:
    """The current access token, refreshed first if it has run out. Takes SOONER_TOKEN_KEY."""
    async with _turns.setdefault(key, asyncio.Lock()):
        async with sooner.db.transaction() as tx:
            channel = await channels.get(tx, key, lock=True)
            if channel.state is not State.CONNECTED:
                raise Conflict(f"Channel {key} has no token: {channel.why_stopped}.")
            tokens = await StoredTokens.load(tx, sooner.db, sooner.cipher, key)
        platform = sooner.platforms[channel.platform]
        quotas = Quotas(sooner.db, platform.limits, "token_route")
        try:
            value = await platform.access_token(Access(channel, tokens, quotas))
        except AccessRevoked as error:
            ours = await token_rejections.park(sooner.db, channel, tokens, error, sooner.polling)
            raise ours or Conflict(f"Channel {key} has no token: {error}") from None

    structlog.get_logger().info("token.lent", channel=key)
    response.headers["Cache-Control"] = "no-store"
    known = tokens.access_token
    return LentToken(access_token=value, expires_at=known.use_until if known else None)
