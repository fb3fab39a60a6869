"""Answer a shop's fulfillment requests, as steps of the order's one writer."""

from dataclasses import replace
from datetime import UTC, datetime

from db.calling import Caller
from db.connections import channels
from db.database import Transaction
from db.sales import order_rows, requests, storing
from db.shipping import answers, attempts, rejections
from db.shipping.attempts import Writer
from domain.connections.tokens import Access
from domain.errors import PlatformUnavailable
from domain.orders import FoundBy
from domain.platforms import fetch_order
from domain.sales.verdicts import Discovery
from domain.shipping import answers as rules
from domain.shipping.answers import PendingAnswer
from domain.shipping.deciding import Decision, Write
from domain.shipping.records import Report, ShipmentsReason, ShipmentState, Shipping
from domain.shipping.shippable import Shippable

# Nothing is left to answer after these.
_FINAL = (ShipmentsReason.CHANNEL_CLOSED, ShipmentsReason.ORDER_GONE)
# An answer may be what these were waiting for.
_WAITING = (ShipmentsReason.ON_HOLD, ShipmentsReason.REQUEST_OPEN)


async def look_and_decide(caller: Caller, access: Access, answer: PendingAnswer) -> Decision:
    """Fetch the order and store it, and then decide from its record."""
    sighting = await fetch_order(
        caller.platforms[answer.platform], access, answer.platform_order_id
    )
    if sighting is None:
        return Decision(state=ShipmentState.FAILED, reason=ShipmentsReason.ORDER_GONE)
    async with caller.db.transaction() as tx:
        channel, now = await channels.get(tx, answer.channel, lock=True), datetime.now(UTC)
        found = Discovery.at_shop(channel, FoundBy.PUSH, caller.polling, now)
        [record] = (
            await storing.store(tx, channel, [sighting], found, caller.polling)
        ).records.values()
    read, stored = sighting.order, record.order
    if not (read and stored and "requests" in read.model_fields_set):
        raise PlatformUnavailable("The order's requests could not be read.")
    if read.requests != stored.requests:
        raise PlatformUnavailable("The order changed while it was being read.")
    return rules.decide(record, channel)


async def send(caller: Caller, access: Access, answer: PendingAnswer, write: Write) -> None:
    async with caller.db.transaction() as tx:
        record = await order_rows.get(tx, answer.order_id)
        why = rules.explain(record, write, await rejections.of_order(tx, answer.order_id))
    fulfiller = caller.platforms[answer.platform].fulfiller
    assert fulfiller, "an order has requests only where its platform has services"
    await fulfiller.answer(access, write, why)
    async with caller.db.transaction() as tx:
        await requests.record_answer(tx, answer.channel, answer.order_id, write, datetime.now(UTC))


async def end(
    tx: Transaction,
    writer: Writer,
    answer: PendingAnswer,
    failure: ShipmentsReason | None,
    shipping: Shipping,
) -> Writer:
    """End an attempt. An answer is never given up, since the merchant is waiting for it."""
    record, now = await order_rows.get(tx, answer.order_id), datetime.now(UTC)
    if failure in _FINAL or not rules.next_write(record, await channels.get(tx, answer.channel)):
        writer = await attempts.end_answering(tx, writer, answer)
    else:
        again = answer.begun(now)
        if failure:
            until = now + shipping.hold_delay(now - answer.created_at)
            again = again.waiting(failure, answer.detail, until)
        await answers.save(tx, again)
        writer = writer.having(again)
    for waiting in (each for each in writer.reports if each.reason in _WAITING and not failure):
        await attempts.save(tx, due := replace(waiting, due_at=now))
        writer = writer.having(due)
    return writer


async def follow_parcel(tx: Transaction, writer: Writer, parcel: Report, now: datetime) -> Writer:
    """Have the order looked at if this parcel was all that kept a request from being closed."""
    record = await order_rows.get(tx, parcel.order_id)
    order = Shippable(parcel.order_id, record, await channels.get(tx, parcel.channel), {})
    if rules.has_leftovers(record) and await answers.add(tx, answer := answers.new(order, now)):
        return replace(writer, reports=[answer, *writer.reports])
    return writer
