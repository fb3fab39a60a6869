"""Get a Shopify shop's access token, which is either permanent or renewed.

Each refresh replaces the refresh token. One whose reply is lost can be repeated, since Shopify
takes the old token until the new one is used, for 30 days at most.
"""

from collections.abc import Mapping
from datetime import UTC, datetime
from functools import partial
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, ValidationError, model_validator

from domain.budgets import Budget
from domain.connections.consents import GrantRequest
from domain.connections.tokens import Access, AccessToken, Renewal
from domain.errors import KeysRefused, PlatformUnavailable, TokenRefused
from domain.values import Record, Seconds
from marketplaces.fields import Incidental
from marketplaces.http import Connections, Reply
from marketplaces.shopify.refusals import raise_if_shut, refused
from marketplaces.shopify.settings import ShopifySettings, prefix_of

CALL_BUDGET = "shopify"

_TOKEN = r"^[!-~]+$"
_REVOKED = ("invalid_grant", "invalid_request", "shop_not_permitted", "app_not_installed")


class Credentials(Record):
    """Other fields are dropped, so that Shopify's whole token reply can be submitted."""

    access_token: str | None = Field(None, pattern=_TOKEN, max_length=8192)
    refresh_token: str | None = Field(None, pattern=_TOKEN, max_length=8192)
    grant_type: Literal["client_credentials"] | None = None

    @model_validator(mode="after")
    def _has_one(self) -> Self:
        if not (self.access_token or self.refresh_token or self.grant_type):
            raise ValueError("give an access_token, a refresh_token or a grant_type")
        return self


class _Grant(BaseModel):
    access_token: str = Field(pattern=_TOKEN)
    expires_in: float = Field(3600, gt=0, lt=10**9)
    refresh_token: str | None = None
    refresh_token_expires_in: Incidental[Seconds] = None
    scope: Incidental[str] = None

    def token(self, since: datetime) -> AccessToken:
        return AccessToken.lasting(
            self.access_token, since, self.expires_in, self.refresh_token_expires_in
        )


class Tokens:
    def __init__(self, settings: ShopifySettings, http: Connections) -> None:
        self._settings = settings
        self._http = http

    @staticmethod
    def at_hand(access: Access) -> str | None:
        if token := access.tokens.access_token:
            return token.value if token.use_until > datetime.now(UTC) else None
        return access.tokens.credentials.get("access_token")

    @staticmethod
    def renewable(access: Access) -> bool:
        return bool(access.tokens.credentials.keys() & {"refresh_token", "grant_type"})

    async def renew(self, access: Access) -> str:
        if not self.renewable(access):
            raise refused("the access token (401)", self._settings.application(access.channel.app))
        return (await access.tokens.renew(partial(self._grant, access))).value

    async def redeem(
        self, code: str, budget: Budget, asking: GrantRequest
    ) -> tuple[Renewal, str | None]:
        """Exchange a code for a shop's first token, and its scopes if the reply lists them."""
        form = {"code": code, "expiring": "1"}
        try:
            grant, asked_at = await self._ask(asking.shop, asking.app, budget, form)
        except TokenRefused:
            # Shopify gives the same reply to a wrong secret and to a spent code.
            raise PlatformUnavailable(
                f"Shopify refused the consent's code, or {prefix_of(asking.app)}CLIENT_SECRET."
            ) from None
        kept = "refresh_token" if grant.refresh_token else "access_token"
        return Renewal(grant.token(asked_at), {kept: getattr(grant, kept)}), grant.scope

    async def _grant(self, access: Access, credentials: Mapping[str, Any]) -> Renewal:
        form = {"grant_type": "client_credentials"}
        if spent := credentials.get("refresh_token"):
            form = {"grant_type": "refresh_token", "refresh_token": spent}
        channel = access.channel
        grant, asked_at = await self._ask(channel.shop, channel.app, access.budget, form)
        return Renewal(
            grant.token(asked_at),
            {"refresh_token": grant.refresh_token or spent} if spent else credentials,
        )

    async def _ask(
        self, shop: str | None, app: str | None, budget: Budget, form: dict[str, str]
    ) -> tuple[_Grant, datetime]:
        keys = self._settings.keys_of(app, "renew a token")
        await budget.spend(CALL_BUDGET)
        reply = await self._http.exchange(
            "Shopify's token service",
            self._settings.timeout_seconds,
            "POST",
            self._settings.url(shop, "/admin/oauth/access_token"),
            data=keys | form,
        )
        return _granted(reply, prefix_of(app), self._settings.application(app)), reply.asked_at


def _granted(reply: Reply, prefix: str, application: str) -> _Grant:
    raise_if_shut(reply)
    error = reply.body.get("error") if reply.status in (400, 401) else None
    if _blames_the_keys(reply, error):
        raise KeysRefused(
            f"Shopify refused {prefix}CLIENT_ID and CLIENT_SECRET ({error}).",
            application=application,
        )
    if error in _REVOKED:
        raise refused(f"to renew the token ({error})", application)
    try:
        return _Grant.model_validate(reply.body if reply.status == 200 else {})
    except ValidationError:
        raise PlatformUnavailable(
            f"Shopify's token service answered {reply.status} and gave no token.",
            retry_after_seconds=reply.retry_after_seconds,
        ) from None


def _blames_the_keys(reply: Reply, error: object) -> bool:
    # `invalid_request` comes with 400 for a wrong secret, and with 401 for a dead token.
    of_the_token = "refresh" in str(reply.body.get("error_description")).lower()
    malformed = (reply.status, error) == (400, "invalid_request") and not of_the_token
    return malformed or error == "invalid_client"
