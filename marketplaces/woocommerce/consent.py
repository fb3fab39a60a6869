"""Run WooCommerce's key flow. The shop posts a new key to Sooner, unsigned and anonymously."""

import secrets
from typing import Any
from urllib.parse import urlencode

from pydantic import BaseModel, HttpUrl, ValidationError

from domain.budgets import Budget
from domain.connections.addresses import PrivateAddresses
from domain.connections.consents import Callback, ConsentAnswer, Ending, GrantRequest
from domain.connections.tokens import Grant
from domain.errors import (
    BadSignature,
    InvalidInput,
    Misconfigured,
    PlatformUnavailable,
    PrivateAddress,
    TokenRefused,
)
from domain.values import Name
from marketplaces.consents import callback_url, on_trial
from marketplaces.woocommerce import sites
from marketplaces.woocommerce.rest import Credentials, Rest
from marketplaces.woocommerce.scopes import SCOPE
from marketplaces.woocommerce.settings import WooCommerceSettings

_PAGE = "/wc-auth/v1/authorize"


class _Posted(BaseModel):
    user_id: Name
    consumer_key: Name
    consumer_secret: Name
    key_permissions: Name


class WooCommerceConsent:
    title = "WooCommerce"
    advice = (
        "Your shop's API did not answer with the new key. See that the shop uses HTTPS, that its "
        "permalinks (in WordPress, under Settings) are not Plain, and that no security plugin "
        "blocks /wp-json. Then try again."
    )
    replaces_grants = False
    calls_back_itself = True

    def __init__(
        self,
        rest: Rest,
        settings: WooCommerceSettings,
        public_url: HttpUrl | None,
        private: PrivateAddresses,
    ) -> None:
        self._rest, self._settings, self._public_url = rest, settings, public_url
        self._public_only = private.refused(from_seller=True)

    async def locate(self, shop: str | None, budget: Budget) -> str:
        """Refuse a shop that clearly has no consent page. One that does not answer is allowed."""
        address = sites.normal_address(shop, public_only=self._public_only)
        try:
            # A plugin may hide the API from strangers, or redirect the page, but hardly both.
            for path in ("/wp-json/wc/v3/orders", _PAGE):
                reply = await self._rest.peek(address + path, budget)
                if not (reply.status == 404 or 300 <= reply.status < 400):
                    return address
        except PrivateAddress:
            raise InvalidInput(sites.NOT_PUBLIC, field="shop") from None
        except PlatformUnavailable:
            return address
        why = sites.why_redirected(address, reply.headers.get("location", ""))
        if reply.status == 404:
            why = "Give the site's home address, and see that its permalinks are not Plain."
        raise InvalidInput(f"has no WooCommerce API at that address. {why}", field="shop")

    def link(self, state: str, asking: GrantRequest) -> str:
        back = callback_url(self._public_url, asking.platform)
        if not sites.is_confidential(HttpUrl(back)):
            raise Misconfigured("A shop sends its keys only to an https:// SOONER_PUBLIC_URL.")
        query = {
            "app_name": self._settings.app_name,
            "scope": SCOPE,
            "user_id": state,
            "return_url": back,
            "callback_url": back,
        }
        return f"{asking.shop}{_PAGE}?{urlencode(query)}"

    def installing(self, callback: Callback) -> None:
        return None

    def state_in(self, callback: Callback) -> str:
        return callback.get("user_id") if callback.body is None else _posted(callback.body).user_id

    def read(self, callback: Callback, asking: GrantRequest) -> ConsentAnswer:
        if callback.body is not None:
            return ConsentAnswer(code=_posted(callback.body).model_dump_json())
        return ConsentAnswer(
            ending=Ending.DECLINED if callback.get("success") == "0" else Ending.FAILED
        )

    async def redeem(self, code: str, budget: Budget, asking: GrantRequest) -> Grant:
        posted = _posted(code)
        keys = posted.model_dump(include={"consumer_key", "consumer_secret"})
        keys["webhook_secret"] = secrets.token_hex(32)
        try:
            await self._prove(keys, budget, asking)
        except TokenRefused:
            # The shop's host may drop the Authorization header, and the seller would not know.
            keys["keys_in_url"] = True
            await self._prove(keys, budget, asking)
        return Grant(
            Credentials(**keys).model_dump(exclude_defaults=True),
            permissions=asking.permissions if posted.key_permissions == SCOPE else (),
            # A channel keeps its old secret, since webhooks in flight are signed with it.
            made_up=("webhook_secret",),
        )

    async def _prove(self, keys: dict[str, Any], budget: Budget, asking: GrantRequest) -> None:
        """Try the keys at the address that the link was made for, whoever claims to send them."""
        await self._rest.page(on_trial(asking, Grant(keys), budget), "orders", 1, per_page=1)


def _posted(body: bytes | str) -> _Posted:
    try:
        return _Posted.model_validate_json(body)
    except ValidationError:
        raise BadSignature("The body is not a shop's new key.") from None
