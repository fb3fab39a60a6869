"""Store a tracking number in the best place that a shop has, and complete the order."""

import asyncio
from dataclasses import replace

from domain.connections.tokens import Access
from domain.errors import PlatformUnavailable
from domain.orders import Order, Status
from domain.sales.units.ledger import total
from domain.shipping.deciding import Action, Free, KnownParcel, Look, Write
from domain.shipping.records import Sent, Shipment, plain
from marketplaces.carriers import Carriers
from marketplaces.http import parse_json
from marketplaces.woocommerce.order_lists import OrderLists
from marketplaces.woocommerce.rest import Rest
from marketplaces.woocommerce.settings import CoreStatus, WooCommerceSettings
from marketplaces.woocommerce.tracking import Extension, Fulfillments, Notes, raise_unless_written

_Places = dict[str, Fulfillments | Extension | Notes]


class WooCommerceShipper:
    most_corrections = None

    def __init__(
        self, rest: Rest, orders: OrderLists, settings: WooCommerceSettings, carriers: Carriers
    ) -> None:
        self._rest, self._orders, self._settings, self._carriers = rest, orders, settings, carriers
        self.timeout_seconds = settings.timeout_seconds

    def check(self, shipment: Shipment) -> None:
        """Accept every shipment, since a shop takes any tracking number."""

    async def look(self, access: Access, shipment: Shipment) -> Look | None:
        sighting = await self._orders.one(access, shipment.platform_order_id)
        if sighting is None or sighting.removed:
            return None
        if (order := sighting.order) is None:
            raise PlatformUnavailable(f"The order could not be read ({sighting.problem}).")
        # Every place is read, since the shop may have gained or lost one since an earlier attempt.
        places = self._places(access, shipment)
        found = dict(
            zip(places, await asyncio.gather(*(p.read() for p in places.values())), strict=True)
        )
        usable = [name for name, listed in found.items() if listed is not None]
        usable = [name for name in usable if places[name].suits]
        parcels = [each for listed in found.values() for each in listed or ()]
        # Without the extension the order's own numbers cannot be changed, so a note corrects them.
        if found[Extension.__name__] is None and not found[Notes.__name__]:
            parcels += [
                KnownParcel(number=plain(each.tracking_number), place=Notes.__name__)
                for each in order.shipments
                if plain(each.tracking_number)
            ]
        is_processing = parse_json(sighting.raw()).get("status") == CoreStatus.PROCESSING
        # The extension's numbers are mailed only as the order is completed.
        is_mailed = is_processing and Extension.__name__ in usable
        room = KnownParcel(number="", place=(Extension if is_mailed else Notes).__name__)
        return replace(_look(order, parcels, usable[0], completable=is_processing), room=[room])

    async def write(self, access: Access, shipment: Shipment, write: Write) -> Sent | None:
        places = self._places(access, shipment)
        if write.action is Action.COMPLETE:
            await self._complete(access, shipment.platform_order_id)
            return None
        for wrong in write.wrong:
            await self._correct(places, wrong, write)
        place = places[(write.beside or (write.wrong or write.free)[0]).place]
        if not write.wrong:
            await place.add(write)
        return Sent(place.carrier_name)

    @staticmethod
    async def _correct(places: _Places, wrong: KnownParcel, write: Write) -> None:
        place, notes = places[wrong.place], places[Notes.__name__]
        if isinstance(place, Fulfillments) and write.notifies and not place.link:
            # The note comes first: only the fulfillment shows that the correction is still due.
            if Notes.__name__ not in write.right_in:
                await notes.add(write)
            write = write.model_copy(update={"notifies": False})
        await place.correct(wrong, write)

    async def _complete(self, access: Access, id_: str) -> None:
        """Complete the order, rereading its status first: a shop would complete a cancelled one."""
        order, _ = await self._rest.one(access, "orders", id_)
        if order and order.get("status") == CoreStatus.PROCESSING:
            completed = {"status": CoreStatus.COMPLETED}
            reply = await self._rest.call(access, "POST", f"orders/{id_}", {}, json=completed)
            raise_unless_written(reply, "id")

    def _places(self, access: Access, shipment: Shipment) -> _Places:
        """Return the places that can keep a tracking number, by name, the best first."""
        its = self._rest, access, shipment, self._carriers.of(shipment)
        places = (
            Extension(*its),
            Fulfillments(*its),
            Notes(*its, self._settings.shipped_note, self._settings.untracked_note),
        )
        return {type(place).__name__: place for place in places}


def _look(order: Order, parcels: list[KnownParcel], place: str, *, completable: bool) -> Look:
    packed = total(parcel.lines or {} for parcel in parcels)
    free, held, shipped = [], {}, {}
    for line in order.lines:
        id_, kept = line.line_id, line.quantity - (line.quantity_refunded or 0)
        shipped[id_] = kept if order.status is Status.SHIPPED else packed[id_]
        if line.quantity_to_ship:
            free.append(Free(line_id=id_, units=max(0, kept - shipped[id_]), place=place))
        elif line.requires_shipping is not False:
            # On hold, or unpaid again.
            held[id_] = max(0, kept - shipped[id_])
    return Look(
        cancelled=order.status is Status.CANCELLED,
        parcels=parcels,
        free=free,
        held=held,
        shipped=shipped,
        to_complete=order if completable else None,
    )
