"""eBay's consent page, and whose account a token is."""

from urllib.parse import quote, urlencode

from domain.accounts import Account
from domain.budgets import Budget
from domain.errors import Misconfigured
from domain.platforms import Access, Grant
from domain.values import Name, OptionalName
from marketplaces.ebay import budgets
from marketplaces.ebay.rest import Rest, Shape, read
from marketplaces.ebay.tokens import OFF

_USER = "/commerce/identity/v1/user/"


class _User(Shape):
    user_id: Name
    username: OptionalName = None


class EbayConsent:
    def __init__(self, rest: Rest) -> None:
        self._rest, self._settings = rest, rest.settings
        self._user_url = rest.settings.identity(_USER)
        self.application = rest.settings.application

    def link(self, state: str) -> str:
        query = {
            "client_id": self._settings.client_id,
            "redirect_uri": self._ru_name,
            "response_type": "code",
            "scope": " ".join(self._settings.scope_urls),
            "state": state,
            # Or whoever is signed in at eBay would be connected, without a chance to switch.
            "prompt": "login",
        }
        return self._settings.auth(f"/oauth2/authorize?{urlencode(query, quote_via=quote)}")

    async def redeem(self, code: str, budget: Budget) -> Grant:
        token, refresh_token = await self._rest.tokens.redeem(code, self._ru_name, budget)
        reply = await self._rest.call(token.value, budget, budgets.IDENTITY, "GET", self._user_url)
        user = read(reply, _User)
        return Grant({"refresh_token": refresh_token}, token, Account(user.user_id, user.username))

    async def identify(self, access: Access) -> Account | None:
        reply = await self._rest.as_seller(access, budgets.IDENTITY, "GET", self._user_url)
        if reply.status == 403:
            return None
        user = read(reply, _User)
        return Account(user.user_id, user.username)

    @property
    def _ru_name(self) -> str:
        if self.application is None:
            raise Misconfigured(OFF)
        if not self._settings.ru_name:
            raise Misconfigured("Set SOONER_EBAY__RU_NAME, the RuName of your keyset.")
        return self._settings.ru_name
