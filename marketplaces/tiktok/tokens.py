"""Get a seller's tokens. The URLs hold the app's secret, so no message here quotes one."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

from pydantic import BaseModel, Field

from domain.budgets import Budget
from domain.connections.addresses import below
from domain.connections.tokens import Access, AccessToken, Renewal
from domain.errors import PlatformUnavailable, TokenRefused
from domain.values import from_unix
from marketplaces.fields import Incidental
from marketplaces.http import Connections
from marketplaces.tiktok.replies import CALL_BUDGET, BadToken, UnixTime, opened, shaped
from marketplaces.tiktok.settings import TikTokSettings


class _Grant(BaseModel):
    access_token: str = Field(pattern=r"^[!-~]+$")
    refresh_token: str = Field(min_length=1)
    # Despite their names, both are times and not spans.
    access_token_expire_in: UnixTime
    refresh_token_expire_in: Incidental[UnixTime] = None
    granted_scopes: Incidental[list[str]] = None


class Tokens:
    def __init__(self, settings: TikTokSettings, http: Connections) -> None:
        self._settings, self._http = settings, http

    @staticmethod
    def at_hand(access: Access) -> str | None:
        token = access.tokens.access_token
        return token.value if token and token.use_until > datetime.now(UTC) else None

    async def renew(self, access: Access) -> str:
        """Renew the token for all of a seller's shops: their shared refresh token may rotate."""
        return (await access.tokens.renew(partial(self._refresh, access), across_shops=True)).value

    async def redeem(self, code: str, budget: Budget) -> tuple[Renewal, list[str] | None]:
        """Exchange a code for a seller's first tokens, and the scopes that were granted."""
        # TikTok really does spell it `authorized_code`.
        return await self._ask(budget, "get", auth_code=code, grant_type="authorized_code")

    def refused(self, error: BadToken) -> TokenRefused:
        return TokenRefused(
            f"TikTok refused the seller's token (code {error.code}). They must connect again.",
            application=self._settings.application,
        )

    async def _refresh(self, access: Access, credentials: Mapping[str, Any]) -> Renewal:
        spent = credentials["refresh_token"]
        try:
            renewal, _ = await self._ask(
                access.budget, "refresh", refresh_token=spent, grant_type="refresh_token"
            )
        except BadToken as error:
            raise self.refused(error) from None
        return renewal

    async def _ask(
        self, budget: Budget, path: str, **query: str
    ) -> tuple[Renewal, list[str] | None]:
        key, secret = self._settings.keys
        await budget.spend(CALL_BUDGET)
        reply = await self._http.exchange(
            "TikTok's token service",
            self._settings.timeout_seconds,
            "GET",
            below(self._settings.auth_url, f"/api/v2/token/{path}"),
            params={"app_key": key, "app_secret": secret, **query},
        )
        grant = shaped(_Grant, opened(reply))
        if (seconds := grant.access_token_expire_in - reply.as_of.timestamp()) <= 0:
            raise PlatformUnavailable("TikTok gave a token that had already expired.")
        ends = from_unix(grant.refresh_token_expire_in) if grant.refresh_token_expire_in else None
        token = replace(
            AccessToken.lasting(grant.access_token, reply.asked_at, seconds, None),
            renewable_until=ends,
        )
        return Renewal(token, {"refresh_token": grant.refresh_token}), grant.granted_scopes
