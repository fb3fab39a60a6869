"""Mark units as shipped, with the call for the shop's region, and correct tracking numbers."""

from collections import Counter, defaultdict

from pydantic import BaseModel

from domain.errors import PlatformUnavailable, ShipmentRefused
from domain.orders import Status
from domain.platforms import Access
from domain.sales.units.ledger import total
from domain.shipping.deciding import Action, Free, KnownParcel, Look, Write
from domain.shipping.records import Shipment, ShipmentsReason, plain
from domain.values import Text, inert
from marketplaces.carriers import Carriers
from marketplaces.tiktok.api import Api
from marketplaces.tiktok.order_lists import OrderLists
from marketplaces.tiktok.orders import TO_SHIP, TikTokOrder
from marketplaces.tiktok.replies import ApiError, shaped
from marketplaces.tiktok.units import LineItem, grouped

_API = "/fulfillment/202309"
# Elsewhere TikTok makes the packages itself, and each is shipped whole.
_SELLER_PACKS = ("US", "GB", "UK", "ES", "IE", "IT", "DE", "FR", "JP")
# "Already shipped" is not among these: only reading the order shows whose parcel that was.
_REFUSALS = {
    **dict.fromkeys(
        (21011025, 21034012), (ShipmentsReason.NUMBER_REFUSED, "The number has been used already")
    ),
    **dict.fromkeys(
        (11028006, 21004015, 21011022),
        (ShipmentsReason.NUMBER_REFUSED, "It does not fit the carrier"),
    ),
    21011007: (ShipmentsReason.ON_HOLD, "A request of the buyer's is open"),
    21011041: (ShipmentsReason.CANCELLED, "TikTok has cancelled it"),
    21008025: (ShipmentsReason.REFUSED, "TikTok ships this order itself"),
    21008106: (
        ShipmentsReason.REFUSED,
        "The shop's region takes another call than Sooner knows for it",
    ),
    21011050: (ShipmentsReason.REFUSED, "A number can be corrected only within 72 hours"),
    21011051: (ShipmentsReason.REFUSED, "A number can be corrected only once"),
}
# Each unit, with the quantity of each line that it contains.
_Shares = list[tuple[LineItem, dict[str, int]]]


class _Provider(BaseModel):
    id: Text
    name: Text


class _Providers(BaseModel):
    shipping_providers: list[_Provider]


class TikTokShipper:
    corrects = True

    def __init__(self, api: Api, orders: OrderLists, carriers: Carriers) -> None:
        self._api, self._orders, self._carriers = api, orders, carriers
        self.timeout_seconds = api.settings.timeout_seconds

    def check(self, shipment: Shipment) -> None:
        """Accept every shipment: only TikTok knows an order's carriers and their number formats."""

    async def look(self, access: Access, shipment: Shipment) -> Look | None:
        payload, _ = await self._orders.payload(access, shipment.platform_order_id)
        if payload is None:
            return None
        order = shaped(TikTokOrder, payload)
        units = [
            (u, g.shares())
            for g in grouped(order.line_items)
            for u in g.units
            if not u.is_cancelled
        ]
        waiting = [] if order.state.closed else [each for each in units if each[0].is_waiting]
        gone = [each for each in units if order.state.closed or not each[0].is_waiting]
        parcels = self._parcels(order, gone, shipment)
        unsent = Counter(shipment.lines)
        for parcel in (parcel for parcel in parcels if parcel.number in shipment.numbers):
            unsent -= Counter(parcel.lines)

        free: list[Free] = []
        is_released = order.status in TO_SHIP and order.state is Status.OPEN
        if unsent and is_released and order.need_upload_invoice != "NEED_INVOICE":
            _check_shippable(order, unsent)
            by_units = (await self._api.shop(access)).region in _SELLER_PACKS
            free = _as_units(order, waiting) if by_units else _as_package(order, waiting, unsent)
        held = total(shares for _, shares in waiting) - total({f.line_id: f.units} for f in free)
        return Look(
            cancelled=order.state is Status.CANCELLED,
            parcels=parcels,
            free=free,
            held=held,
            shipped=total(shares for _, shares in gone),
        )

    async def write(self, access: Access, shipment: Shipment, write: Write) -> None:
        places = [each.place for each in (write.wrong or write.free[:1])]
        option = places[0].partition(" ")[0]
        label = {
            "tracking_number": shipment.number,
            "shipping_provider_id": await self._provider(access, option, shipment),
        }
        for path in (place.partition(" ")[2] for place in places):
            if write.action is Action.CORRECT:
                await self._post(access, path, label)
            elif path.endswith("/ship"):
                await self._post(access, path, {"self_shipment": label})
            else:
                ids = (id_ for each in write.free for id_ in each.ref.split()[: each.units])
                await self._post(
                    access, path, label | {"order_line_item_ids": list(dict.fromkeys(ids))}
                )

    def _parcels(self, order: TikTokOrder, gone: _Shares, shipment: Shipment) -> list[KnownParcel]:
        packed = defaultdict(list)
        for unit, shares in gone:
            packed[unit.package_id, unit.tracking_number or order.tracking_number].append(
                (unit, shares)
            )
        is_split = (
            order.split_or_combine_tag
            or len({u.package_id for u in order.line_items if not u.is_cancelled}) > 1
        )
        return [
            KnownParcel(
                number=plain(number or ""),
                lines=total(shares for _, shares in its),
                place=_place(
                    order,
                    f"packages/{package}" if is_split else f"orders/{order.id}",
                    "shipping_info/update",
                ),
                same_label=self._is_carrier(its[0][0].shipping_provider_name or "", shipment),
            )
            for (package, number), its in packed.items()
        ]

    async def _provider(self, access: Access, option: str, shipment: Shipment) -> str:
        """Pick a carrier that the order allows, by the typed name or by the carrier table."""
        path = f"/logistics/202309/delivery_options/{option}/shipping_providers"
        allowed = shaped(
            _Providers, (await self._api.ask(access, "GET", path)).data
        ).shipping_providers
        carrier = self._carriers.of(shipment)
        by_name = {plain(each.name): each for each in allowed}
        alike = [each for each in allowed if self._is_carrier(each.name, shipment)]
        choices = (
            *(
                by_name.get(plain(name or ""))
                for name in (shipment.carrier, carrier.tiktok, carrier.name)
            ),
            alike[0] if len(alike) == 1 else None,
            by_name.get("OTHER") or by_name.get("OTHERS"),
        )
        if chosen := next(filter(None, choices), None):
            return chosen.id
        names = inert(", ".join(each.name for each in allowed))[:300]
        raise ShipmentRefused(ShipmentsReason.NUMBER_REFUSED, f"This order allows only: {names}.")

    def _is_carrier(self, name: str, shipment: Shipment) -> bool:
        return self._carriers.named(name) == self._carriers.of(shipment)

    async def _post(self, access: Access, path: str, body: object) -> None:
        try:
            await self._api.ask(access, "POST", path, body=body, writes=True)
        except ApiError as error:
            if error.code not in _REFUSALS:
                raise
            reason, message = _REFUSALS[error.code]
            raise ShipmentRefused(reason, f"{message} (code {error.code}).") from None


def _place(order: TikTokOrder, *path: str) -> str:
    """Join the delivery option, which decides the carriers, and the path to call."""
    return f"{order.delivery_option_id} {'/'.join((_API, *path))}"


def _check_shippable(order: TikTokOrder, unsent: Counter[str]) -> None:
    if order.shipping_type != "SELLER" or order.fulfillment_type != "FULFILLMENT_BY_SELLER":
        raise ShipmentRefused(ShipmentsReason.REFUSED, "This order now needs TikTok's own label.")
    if order.delivery_option_id is None:
        raise PlatformUnavailable("TikTok's order names no delivery option.")
    for group in grouped(order.line_items):
        bundles = {
            unsent[id_] / each for id_, each in group.shares().items() if id_ != group.line_id
        }
        if len(bundles) > 1 or any(count % 1 for count in bundles):
            raise ShipmentRefused(
                ShipmentsReason.REFUSED, "TikTok ships a bundle only with all of its parts."
            )


def _as_units(order: TikTokOrder, waiting: _Shares) -> list[Free]:
    """List each line's unit ids, repeated by quantity, so that the first few are whole units."""
    ids: dict[str, list[str]] = defaultdict(list)
    for unit, shares in waiting:
        for line_id, each in shares.items():
            ids[line_id] += [unit.id] * each
    place = _place(order, f"orders/{order.id}/packages")
    return [
        Free(line_id=id_, units=len(its), place=place, ref=" ".join(its))
        for id_, its in ids.items()
    ]


def _as_package(order: TikTokOrder, waiting: _Shares, unsent: Counter[str]) -> list[Free]:
    """Find the package that holds just this parcel's goods, as a number can be used only once."""
    packages = defaultdict(list)
    for unit, shares in waiting:
        # A bundle is named by its own line, or else by its parts'.
        own, *parts = shares
        named = parts if any(unsent[part] for part in parts) else [own]
        packages[unit.package_id].append({id_: shares[id_] for id_ in named})
    if None in packages:
        # TikTok has not made the packages yet.
        return []
    for id_, units in packages.items():
        if total(units) == unsent and order.split_or_combine_tag != "COMBINED":
            place = _place(order, f"packages/{id_}/ship")
            return [Free(line_id=line, units=count, place=place) for line, count in unsent.items()]
    if unsent <= total(each for units in packages.values() for each in units):
        raise ShipmentRefused(
            ShipmentsReason.REFUSED,
            "None of TikTok's packages holds just these items. "
            "The seller must split the order to fit, or you give each package its own shipment.",
        )
    return []
