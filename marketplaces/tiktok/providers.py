"""Choose a shipment's carrier among the shipping providers that its order allows."""

from pydantic import BaseModel

from domain.connections.tokens import Access
from domain.errors import ShipmentRefused
from domain.shipping.records import Shipment, ShipmentsReason, plain
from domain.values import OptionalText, Text, inert
from marketplaces.carriers import Carriers
from marketplaces.fields import at
from marketplaces.tiktok.api import Api
from marketplaces.tiktok.orders import TikTokOrder
from marketplaces.tiktok.replies import shaped

_EU = "AT BE BG CY CZ DE DK EE ES FI FR GR HR HU IE IT LT LU LV MT NL PL PT RO SE SI SK".split()  # noqa: SIM905


class Provider(BaseModel):
    id: Text
    name: Text


class _Providers(BaseModel):
    shipping_providers: list[Provider]


class _Warehouse(BaseModel):
    id: Text
    region: OptionalText = at("address.region_code", default=None)


class _Warehouses(BaseModel):
    warehouses: list[_Warehouse]


def route_of(order: TikTokOrder) -> str:
    """Join what decides an order's providers: its delivery option, warehouse and country."""
    country = order.recipient_address.region_code if order.recipient_address else None
    parts = (order.delivery_option_id, order.warehouse_id, plain(country or ""))
    return "/".join(part or "" for part in parts)


class Providers:
    def __init__(self, api: Api, carriers: Carriers) -> None:
        self._api, self._carriers = api, carriers

    async def choose(self, access: Access, route: str, shipment: Shipment) -> Provider:
        allowed = {each.name: each for each in await self._allowed(access, route)}
        other = next((name for name in allowed if plain(name) in ("OTHER", "OTHERS")), None)
        also = self._carriers.of(shipment).tiktok
        if name := self._carriers.among(allowed, shipment.carrier, also) or other:
            return allowed[name]
        names = inert(", ".join(allowed))[:300]
        raise ShipmentRefused(ShipmentsReason.NUMBER_REFUSED, f"This order allows only: {names}.")

    def is_carrier(self, name: str, shipment: Shipment) -> bool:
        return bool(
            self._carriers.among([name], shipment.carrier, self._carriers.of(shipment).tiktok)
        )

    async def _allowed(self, access: Access, route: str) -> list[Provider]:
        option, warehouse, country = route.split("/", 2)
        query = {}
        if (region := (await self._api.shop(access)).region) in _EU:
            listed = await self._api.ask(access, "GET", "/logistics/202309/warehouses")
            regions = {w.id: w.region for w in shaped(_Warehouses, listed.data).warehouses}
            query = {
                "warehouse_region": regions.get(warehouse) or region,
                "buyer_region": country or region,
            }
        path = f"/logistics/202309/delivery_options/{option}/shipping_providers"
        answer = await self._api.ask(access, "GET", path, query)
        return shaped(_Providers, answer.data).shipping_providers
