"""Run TikTok's consent flow. A grant covers all of a seller's shops, which only TikTok knows."""

from urllib.parse import urlencode

from domain.budgets import Budget
from domain.connections.access import permissions_in
from domain.connections.addresses import below
from domain.connections.consents import Callback, ConsentAnswer, Ending, GrantRequest
from domain.connections.tokens import Grant
from domain.errors import AccessDenied, InvalidInput, Misconfigured
from marketplaces.tiktok.api import Api
from marketplaces.tiktok.scopes import NEEDS, SHOPS, lacking
from marketplaces.tiktok.settings import OFF

_PAGE = "/open/authorize"


def shop_id(given: str | None) -> str:
    if not (given and given.isascii() and given.isdecimal()):
        raise InvalidInput("must be the shop's id, which is all digits", field="shop")
    return given


class TikTokConsent:
    title = "TikTok Shop"
    advice = "Sign in as the shop's owner, and try again."
    replaces_grants = False
    calls_back_itself = False

    def __init__(self, api: Api) -> None:
        self._api, self._settings = api, api.settings

    async def locate(self, shop: str | None, budget: Budget) -> str:
        return shop_id(shop)

    def link(self, state: str, asking: GrantRequest) -> str:
        """Build the consent link. It names no scopes: the seller grants those of the app."""
        if not self._settings.is_on:
            raise Misconfigured(OFF)
        if not self._settings.service_id:
            raise Misconfigured(
                "Set SOONER_TIKTOK__SERVICE_ID, which Partner Center shows for your app."
            )
        page = below(self._settings.consent_url, "").removesuffix(_PAGE) + _PAGE
        return f"{page}?{urlencode({'service_id': self._settings.service_id, 'state': state})}"

    def installing(self, callback: Callback) -> None:
        return None

    def state_in(self, callback: Callback) -> str:
        return callback.get("state")

    def read(self, callback: Callback, asking: GrantRequest) -> ConsentAnswer:
        if (code := callback.get("code")) not in ("", "null"):
            return ConsentAnswer(code)
        declined = callback.get("error") in ("", "auth_denied", "access_denied")
        return ConsentAnswer(ending=Ending.DECLINED if declined else Ending.FAILED)

    async def redeem(self, code: str, budget: Budget, asking: GrantRequest) -> Grant:
        first, scopes = await self._api.tokens.redeem(code, budget)
        try:
            shops = await self._api.shops_of(first.token.value, budget)
        except AccessDenied:
            raise Misconfigured(lacking(SHOPS)) from None
        if not shops:
            raise AccessDenied("The account has no shop. It may be a creator's.")
        allowed = permissions_in(NEEDS, scopes) if scopes else None
        names = {shop.id: shop.name for shop in shops}
        return Grant(
            dict(first.credentials),
            first.token,
            permissions=allowed,
            shops=tuple(names),
            shop_names=names,
        )
