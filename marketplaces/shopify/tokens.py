"""A shop's access token: a lasting one, or one that is renewed."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, ValidationError, model_validator

from domain.errors import KeysRefused, Misconfigured, PlatformUnavailable
from domain.platforms import Access, AccessToken, Renewal
from domain.values import Record
from marketplaces.http import Connections, Reply
from marketplaces.shopify.refusals import raise_if_shut, refused
from marketplaces.shopify.settings import App, ShopifySettings

CALL_BUDGET = "shopify"

_EXPIRY_MARGIN_SECONDS = 60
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

    async def _grant(self, access: Access, credentials: Mapping[str, Any]) -> Renewal:
        name = access.channel.app
        app = self._settings.every_app().get(name or "", App())
        prefix = f"SOONER_SHOPIFY__APPS__{name.upper()}__" if name else "SOONER_SHOPIFY__"
        if not (app.client_id and app.client_secret):
            raise Misconfigured(f"To renew a token, set {prefix}CLIENT_ID and CLIENT_SECRET.")
        form = {"client_id": app.client_id, "client_secret": app.client_secret.get_secret_value()}
        if spent := credentials.get("refresh_token"):
            form |= {"grant_type": "refresh_token", "refresh_token": spent}
        else:
            form |= {"grant_type": "client_credentials"}
        await access.budget.spend(CALL_BUDGET)
        reply = await self._http.exchange(
            "Shopify's token service",
            self._settings.timeout_seconds,
            "POST",
            self._settings.url(access.channel.shop, "/admin/oauth/access_token"),
            data=form,
        )
        grant = _granted(reply, prefix, self._settings.application(name))
        lifetime = grant.expires_in - min(_EXPIRY_MARGIN_SECONDS, grant.expires_in / 10)
        return Renewal(
            AccessToken(grant.access_token, reply.asked_at + timedelta(seconds=lifetime)),
            {"refresh_token": grant.refresh_token or spent} if spent else credentials,
        )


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
    """`invalid_request` comes with 400 for a wrong secret, and with 401 for a dead token."""
    of_the_token = "refresh" in str(reply.body.get("error_description")).lower()
    malformed = (reply.status, error) == (400, "invalid_request") and not of_the_token
    return malformed or error == "invalid_client"
