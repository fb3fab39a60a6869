"""Run eBay's consent flow, and identify the account that a token belongs to."""

from urllib.parse import quote, urlencode

from domain.budgets import Budget
from domain.connections.access import permissions_in, scopes_for
from domain.connections.accounts import Account
from domain.connections.consents import Callback, ConsentAnswer, GrantRequest
from domain.connections.tokens import Access, Grant
from domain.errors import InvalidInput, Misconfigured
from domain.values import Name, OptionalName
from marketplaces.ebay import budgets
from marketplaces.ebay.rest import Rest, Shape, lacks_scope, read
from marketplaces.ebay.scopes import NEEDS
from marketplaces.ebay.settings import scope_url
from marketplaces.ebay.tokens import OFF

_USER = "/commerce/identity/v1/user/"


class _User(Shape):
    user_id: Name
    username: OptionalName = None


class EbayConsent:
    title = "eBay"
    advice = "eBay may be having trouble just now. Wait a few minutes, and try again."
    replaces_grants = False
    calls_back_itself = False

    def __init__(self, rest: Rest) -> None:
        self._rest, self._settings = rest, rest.settings
        self._user_url = rest.settings.identity(_USER)
        self.application = rest.settings.application

    async def locate(self, shop: str | None, budget: Budget) -> str | None:
        if shop:
            raise InvalidInput("an eBay channel has none", field="shop")
        return None

    def link(self, state: str, asking: GrantRequest) -> str:
        query = {
            "client_id": self._settings.client_id,
            "redirect_uri": self._ru_name,
            "response_type": "code",
            "scope": " ".join(self._scopes(asking)),
            "state": state,
            # Without this, whoever is signed in at eBay is connected, with no chance to switch.
            "prompt": "login",
        }
        return self._settings.auth(f"/oauth2/authorize?{urlencode(query, quote_via=quote)}")

    def installing(self, callback: Callback) -> None:
        return None

    def state_in(self, callback: Callback) -> str:
        return callback.get("state")

    def read(self, callback: Callback, asking: GrantRequest) -> ConsentAnswer:
        return ConsentAnswer.in_oauth(callback)

    async def redeem(self, code: str, budget: Budget, asking: GrantRequest) -> Grant:
        token, refresh_token = await self._rest.tokens.redeem(code, self._ru_name, budget)
        reply = await self._rest.call(budget, budgets.IDENTITY, "GET", self._user_url, token.value)
        if lacks_scope(reply):
            raise Misconfigured("Add commerce.identity.readonly to SOONER_EBAY__SCOPES.")
        user = read(reply, _User)
        # A seller grants all that was asked or nothing, and eBay's reply names no scopes.
        asked = self._scopes(asking)
        granted = [need.scope for need in NEEDS if scope_url(need.scope) in asked]
        account = Account(user.user_id, user.username)
        permissions = permissions_in(NEEDS, granted)
        return Grant({"refresh_token": refresh_token}, token, account, permissions)

    async def identify(self, access: Access) -> Account | None:
        reply = await self._rest.as_seller(access, budgets.IDENTITY, "GET", self._user_url)
        if reply.status == 403:
            return None
        user = read(reply, _User)
        return Account(user.user_id, user.username)

    def _scopes(self, asking: GrantRequest) -> list[str]:
        more = map(scope_url, scopes_for(NEEDS, asking.permissions))
        return list(dict.fromkeys([*self._settings.scope_urls, *more]))

    @property
    def _ru_name(self) -> str:
        if self.application is None:
            raise Misconfigured(OFF)
        if not self._settings.ru_name:
            raise Misconfigured("Set SOONER_EBAY__RU_NAME, the RuName of your keyset.")
        return self._settings.ru_name
