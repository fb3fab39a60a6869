"""Run Shopify's authorization code grant."""

import hashlib
import hmac
import re
from dataclasses import replace
from urllib.parse import quote, urlencode

from pydantic import HttpUrl

from domain.budgets import Budget
from domain.connections.access import permissions_in
from domain.connections.consents import Callback, ConsentAnswer, Ending, GrantRequest, Install
from domain.connections.tokens import Grant
from domain.errors import BadSignature, InvalidInput
from marketplaces.consents import callback_url, on_trial
from marketplaces.shopify import scopes
from marketplaces.shopify.admin import Admin
from marketplaces.shopify.probing import scopes_of
from marketplaces.shopify.settings import ShopifySettings
from marketplaces.shopify.tokens import Tokens

# The app's secret and the shop's token are sent to this host, so nothing else may pass for one.
_NAME = r"[a-z0-9][a-z0-9-]*"
_SHOP = re.compile(rf"(?:https?://)?({_NAME})\.myshopify\.com(?:/|/admin(?:/.*)?)?")
# What a merchant finds in the browser's address bar.
_ADMIN = re.compile(rf"(?:https://)?admin\.shopify\.com/store/({_NAME})(?:[/?].*)?")
_CLOCK_SKEW_SECONDS = 90


def shop_named(given: str | None) -> str:
    text = (given or "").lower()
    if found := _SHOP.fullmatch(text) or _ADMIN.fullmatch(text):
        return f"{found[1]}.myshopify.com"
    raise InvalidInput("must be the shop's NAME.myshopify.com", field="shop")


class ShopifyConsent:
    title = "Shopify"
    advice = "Try again, and approve everything that Shopify's page lists."
    replaces_grants = True
    calls_back_itself = False

    def __init__(
        self,
        settings: ShopifySettings,
        public_url: HttpUrl | None,
        tokens: Tokens,
        admin: Admin,
    ) -> None:
        self._settings, self._public_url = settings, public_url
        self._tokens, self._admin = tokens, admin

    async def locate(self, shop: str | None, budget: Budget) -> str:
        return shop_named(shop)

    def link(self, state: str, asking: GrantRequest) -> str:
        keys = self._settings.keys_of(asking.app, "connect a shop")
        configured = self._settings.every_app()[asking.app or ""].scopes
        query = {
            "client_id": keys["client_id"],
            "scope": ",".join(scopes.to_ask(asking, configured)),
            "redirect_uri": callback_url(self._public_url, asking.platform),
            "state": state,
        }
        return self._settings.url(asking.shop, f"/admin/oauth/authorize?{urlencode(query)}")

    def installing(self, callback: Callback) -> Install:
        app, shop = self._signers(callback)[0], shop_named(callback.get("shop"))
        back = self._settings.every_app()[app].return_url
        asking = GrantRequest(platform="shopify", shop=shop, app=app or None, return_url=back)
        admins = (f"https://{shop}", "https://admin.shopify.com")
        return Install(asking, admins if callback.get("embedded") == "1" else ())

    def state_in(self, callback: Callback) -> str:
        return callback.get("state")

    def read(self, callback: Callback, asking: GrantRequest) -> ConsentAnswer:
        # Shopify does not promise to sign a declined consent. It changes nothing, so need not be.
        if (answer := ConsentAnswer.in_oauth(callback)).code is None:
            return answer
        if (asking.app or "") not in self._signers(callback):
            raise BadSignature("The callback was signed for another app.")
        is_its_shop = callback.get("shop").lower() == asking.shop
        return answer if is_its_shop else ConsentAnswer(ending=Ending.OTHER_ACCOUNT)

    async def redeem(self, code: str, budget: Budget, asking: GrantRequest) -> Grant:
        first, reported = await self._tokens.redeem(code, budget, asking)
        token = first.token if "refresh_token" in first.credentials else None
        grant = Grant(dict(first.credentials), token)
        # A merchant can take scopes out of the link.
        granted = (
            scopes.with_implied(scopes.listed(reported))
            if reported
            else (await scopes_of(self._admin, on_trial(asking, grant, budget))).granted
        )
        return replace(grant, permissions=permissions_in(scopes.NEEDS, granted))

    def _signers(self, callback: Callback) -> list[str]:
        """Return the apps whose secret signed the callback. Raise if none did, or it is stale."""
        given = dict(callback.query)
        if len(given) < len(callback.query):
            raise BadSignature("The callback repeats a parameter.")
        signed = sorted(pair for pair in callback.query if pair[0] not in ("hmac", "signature"))
        message = urlencode(signed, safe="*", quote_via=quote, errors="replace").encode()
        claimed = given.get("hmac", "").encode(errors="replace")
        apps = [
            app
            for app, secret in self._settings.signing_secrets()
            if hmac.compare_digest(
                hmac.new(secret, message, hashlib.sha256).hexdigest().encode(), claimed
            )
        ]
        if not apps:
            raise BadSignature("The signature is not that of any Shopify app in the settings.")
        sent = given.get("timestamp", "")
        age = callback.received_at.timestamp() - int(sent) if sent.isdecimal() else None
        if age is None or abs(age) > _CLOCK_SKEW_SECONDS:
            raise BadSignature(f"The callback's time is over {_CLOCK_SKEW_SECONDS} s off.")
        return apps
