"""Get eBay's access tokens. Each kind of grant has a daily cap, so tokens are reused."""

import asyncio
from datetime import UTC, datetime

from pydantic import BaseModel, Field, ValidationError

from domain.budgets import Budget
from domain.connections.tokens import Access, AccessToken
from domain.errors import Misconfigured, PlatformUnavailable, QuotaSpent, TokenRefused
from domain.values import Seconds
from marketplaces.ebay import budgets
from marketplaces.ebay.settings import SCOPE, EbaySettings
from marketplaces.fields import Incidental
from marketplaces.http import Connections

OFF = "eBay is off. Set SOONER_EBAY__CLIENT_ID and SOONER_EBAY__CLIENT_SECRET."
TOKEN_LIFETIME_SECONDS = 7200
EXPIRY_MARGIN_SECONDS = AccessToken.MARGIN_SECONDS


class _Grant(BaseModel):
    access_token: str = Field(pattern=r"^[!-~]+$")
    expires_in: float = Field(TOKEN_LIFETIME_SECONDS, gt=0, lt=10**9)
    refresh_token: str | None = None
    refresh_token_expires_in: Incidental[Seconds] = None


class Tokens:
    def __init__(self, settings: EbaySettings, http: Connections) -> None:
        self._settings = settings
        self._http = http
        self._applications: AccessToken | None = None
        self._minting = asyncio.Lock()

    @staticmethod
    def cached(access: Access) -> str | None:
        return _unless_expired(access.tokens.access_token)

    async def refresh(self, access: Access) -> str:
        """Get a new access token. No lock is needed: eBay keeps all earlier tokens valid."""
        refresh_token = access.tokens.credentials["refresh_token"]
        token, _ = await self._grant(
            access.budget, budgets.REFRESHES, "refresh_token", refresh_token=refresh_token
        )
        await access.tokens.keep(token)
        return token.value

    async def redeem(self, code: str, ru_name: str, budget: Budget) -> tuple[AccessToken, str]:
        """Exchange a consent's code for the seller's first access token and refresh token."""
        try:
            token, refresh_token = await self._grant(
                budget, budgets.CONSENTS, "authorization_code", code=code, redirect_uri=ru_name
            )
        except TokenRefused:
            raise PlatformUnavailable("eBay refused the consent's code (invalid_grant).") from None
        if not refresh_token:
            raise PlatformUnavailable("eBay's token service gave no refresh token.")
        return token, refresh_token

    async def of_application(self, budget: Budget, *, refused: str | None = None) -> str:
        """Return the application's token. Each process caches its own."""
        async with self._minting:
            if (known := _unless_expired(self._applications)) and known != refused:
                return known
            self._applications, _ = await self._grant(
                budget, budgets.APPLICATION_TOKENS, "client_credentials", scope=SCOPE
            )
            return self._applications.value

    async def _grant(
        self, budget: Budget, spent_from: str, grant_type: str, **form: str
    ) -> tuple[AccessToken, str | None]:
        settings = self._settings
        if not (settings.client_id and settings.client_secret):
            raise Misconfigured(OFF)
        await budget.spend(spent_from)
        reply = await self._http.exchange(
            "eBay's token service",
            settings.timeout_seconds,
            "POST",
            settings.url("/identity/v1/oauth2/token"),
            auth=(settings.client_id, settings.client_secret.get_secret_value()),
            data={"grant_type": grant_type, **form},
        )
        match reply.status, reply.body.get("error"):
            case 400 | 401, "invalid_grant":
                raise TokenRefused(
                    "eBay refused the refresh token (invalid_grant). "
                    "The seller must connect the account again.",
                    application=settings.application or "",
                )
            case 400 | 401, "invalid_client":
                raise Misconfigured(
                    "eBay refused SOONER_EBAY__CLIENT_ID and CLIENT_SECRET (invalid_client)."
                )
        try:
            grant = _Grant.model_validate(reply.body if reply.status == 200 else {})
        except ValidationError:
            raise (QuotaSpent if reply.status == 429 else PlatformUnavailable)(
                f"eBay's token service answered {reply.status} and gave no token.",
                retry_after_seconds=reply.retry_after_seconds,
            ) from None
        token = AccessToken.lasting(
            grant.access_token, reply.asked_at, grant.expires_in, grant.refresh_token_expires_in
        )
        return token, grant.refresh_token


def _unless_expired(token: AccessToken | None) -> str | None:
    return token.value if token and token.use_until > datetime.now(UTC) else None
