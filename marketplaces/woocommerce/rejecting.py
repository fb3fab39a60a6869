"""Notify a shop's staff of a rejection in one private note, leaving the order's status alone."""

import html

from domain.connections.tokens import Access
from domain.orders import Order, Status
from domain.shipping.deciding import Free, KnownParcel, Look, Write
from domain.shipping.rejections import Rejection
from marketplaces.woocommerce.order_lists import OrderLists
from marketplaces.woocommerce.rest import Rest
from marketplaces.woocommerce.tracking import notes_of, raise_unless_written


class WooCommerceRejecter:
    def __init__(self, rest: Rest, orders: OrderLists) -> None:
        self._rest, self._orders = rest, orders

    async def look(self, access: Access, rejection: Rejection) -> Look | None:
        id_ = rejection.platform_order_id
        if (sighting := await self._orders.one(access, id_)) is None or sighting.removed:
            return None
        notes = await notes_of(self._rest, access, id_)
        is_sent = any(_mark(rejection) in (note.note or "") for note in notes)
        order = sighting.order
        kept = {line.line_id: line.kept for line in order.lines} if order else {}
        return Look(
            cancelled=order is not None and order.status is Status.CANCELLED,
            parcels=[KnownParcel(number=rejection.key)] * is_sent,
            free=[Free(line_id=line, units=kept.get(line, 0)) for line in rejection.lines],
        )

    async def write(
        self, access: Access, rejection: Rejection, write: Write, known: Order | None
    ) -> None:
        what = f"The supplier will not send {rejection.goods(known)} ({rejection.cause.words})."
        words = " ".join(filter(None, (what, rejection.note, _mark(rejection))))
        # A note is stored, and shown, as HTML.
        note = {"note": html.escape(words), "customer_note": False}
        path = f"orders/{rejection.platform_order_id}/notes"
        raise_unless_written(await self._rest.call(access, "POST", path, {}, json=note), "id")


def _mark(rejection: Rejection) -> str:
    return f"(Ref. {rejection.reference})"
