"""Mark units as shipped, with the call for the shop's region, and correct tracking numbers."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from pydantic import BaseModel, Field

from domain.connections.tokens import Access
from domain.errors import PlatformUnavailable, ShipmentRefused
from domain.orders import Status
from domain.sales.units.ledger import total
from domain.shipping.deciding import Action, Free, KnownParcel, Look, Write
from domain.shipping.records import Sent, Shipment, ShipmentsReason, plain
from domain.shipping.shippable import Refusal
from domain.values import OptionalText, inert
from marketplaces.carriers import Carriers
from marketplaces.fields import Incidental, at
from marketplaces.tiktok import refusals
from marketplaces.tiktok.api import Api
from marketplaces.tiktok.order_lists import OrderLists
from marketplaces.tiktok.orders import TO_SHIP, TikTokOrder
from marketplaces.tiktok.providers import Providers, route_of
from marketplaces.tiktok.replies import ApiError, Id, shaped
from marketplaces.tiktok.units import LineItem, grouped

# Elsewhere TikTok makes the packages itself, and each is shipped whole.
_SELLER_PACKS = ("US", "GB", "UK", "ES", "IE", "IT", "DE", "FR", "JP")
_PACKAGE = "package "
# Each unit, with the quantity of each line that it contains.
_Shares = list[tuple[LineItem, dict[str, int]]]


class _Named(BaseModel):
    id: Id


class _Package(BaseModel):
    orders: list[_Named] = Field(min_length=1)


class _Taken(BaseModel):
    warning: Incidental[OptionalText] = at("warning.message", default=None)


class TikTokShipper:
    most_corrections = 1

    def __init__(self, api: Api, orders: OrderLists, carriers: Carriers) -> None:
        self._api, self._orders, self._providers = api, orders, Providers(api, carriers)
        self.timeout_seconds = api.settings.timeout_seconds

    def check(self, shipment: Shipment) -> None:
        """Accept any number: only TikTok knows an order's carriers and their number formats."""
        if not (shipment.number or shipment.extra):
            raise ShipmentRefused(Refusal.BAD_NUMBER, "TikTok Shop takes no untracked post.")

    async def look(self, access: Access, shipment: Shipment) -> Look | None:
        if (found := await self._orders.payload(access, shipment.platform_order_id)) is None:
            return None
        order = shaped(TikTokOrder, found[0])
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
            combined=await self._combined(access, order, free),
            shipped=total(shares for _, shares in gone),
        )

    async def write(self, access: Access, shipment: Shipment, write: Write) -> Sent:
        places = [each.place.partition(" ") for each in (write.wrong or write.free[:1])]
        provider = await self._providers.choose(access, places[0][0], shipment)
        label = {"tracking_number": shipment.number, "shipping_provider_id": provider.id}
        warning = None
        for *_, path in places:
            taken = await self._post(access, path, _body(path, label, write))
            warning = warning or taken.warning
        return Sent(provider.name, warning and f"TikTok warned: {inert(warning)[:200]}")

    async def _combined(
        self, access: Access, order: TikTokOrder, free: list[Free]
    ) -> dict[str, Counter[str]]:
        """Return the units of other orders that are in the package which is to be shipped."""
        if not (
            free and free[0].ref.startswith(_PACKAGE) and order.split_or_combine_tag == "COMBINED"
        ):
            return {}
        package = free[0].ref.removeprefix(_PACKAGE)
        answer = await self._api.ask(access, "GET", f"/fulfillment/202309/packages/{package}")
        combined = {}
        for id_ in {each.id for each in shaped(_Package, answer.data).orders} - {order.id}:
            if (found := await self._orders.payload(access, id_)) is None:
                raise PlatformUnavailable("TikTok does not show another order of the package.")
            groups = grouped(shaped(TikTokOrder, found[0]).line_items)
            # A bundle counts by its parts, since it can be picked as those.
            combined[id_] = total(
                dict(list(group.shares().items())[1:]) or group.shares()
                for group in groups
                for unit in group.units
                if unit.package_id == package and unit.is_waiting
            )
        return combined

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
                    # The call for a whole order has no successor in 202610.
                    f"202610/packages/{package}" if is_split else f"202309/orders/{order.id}",
                    "shipping_info/update",
                ),
                carrier=its[0][0].shipping_provider_name,
                same_label=self._providers.is_carrier(
                    its[0][0].shipping_provider_name or "", shipment
                ),
            )
            for (package, number), its in packed.items()
        ]

    async def _post(self, access: Access, path: str, body: object) -> _Taken:
        try:
            answer = await self._api.ask(
                access, "POST", f"/fulfillment/{path}", body=body, writes=True
            )
        except ApiError as error:
            if error.code in refusals.ALREADY_SHIPPED:
                raise PlatformUnavailable(
                    f"TikTok has it as shipped (code {error.code})."
                ) from None
            raise refusals.refusal(error.code) or error from None
        return shaped(_Taken, answer.data)


def _body(path: str, label: dict[str, str], write: Write) -> Mapping[str, object]:
    is_new = path.startswith("202610/")
    if path.endswith("/ship"):
        return {"self_shipment": label}
    if write.action is Action.CORRECT:
        return {"shipping_info_list": [label]} if is_new else label
    ids = list(dict.fromkeys(id_ for each in write.free for id_ in each.ref.split()[: each.units]))
    if is_new:
        lines = [{"order_line_id": id_} for id_ in ids]
        return {"order_line_list": lines, "shipping_info_list": [label]}
    return {**label, "order_line_item_ids": ids}


def _place(order: TikTokOrder, *path: str) -> str:
    """Join the order's route, which decides the carriers, and the path to call."""
    return f"{route_of(order)} {'/'.join(path)}"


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
    # The newer call takes a bundle only by ids of its parts, which no known order has.
    version = "202309" if any(unit.combined_listing_skus for unit, _ in waiting) else "202610"
    place = _place(order, f"{version}/orders/{order.id}/packages")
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
        if total(units) == unsent:
            place = _place(order, f"202309/packages/{id_}/ship")
            return [
                Free(line_id=line, units=count, place=place, ref=f"{_PACKAGE}{id_}")
                for line, count in unsent.items()
            ]
    if unsent <= total(each for units in packages.values() for each in units):
        raise ShipmentRefused(
            ShipmentsReason.REFUSED,
            "None of TikTok's packages holds just these items. "
            "The seller must split the order to fit, or you give each package its own shipment.",
        )
    return []
