"""Close a channel: refuse to strand its orders, free their stock, and end its listings."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from sqlalchemy import ColumnElement, exists, func, select, update

from db import jobs, recounts
from db.connections import channels, credentials
from db.database import Transaction
from db.inventory import movements
from db.inventory.listings import IS_ON_SALE_SOLD_OUT, IS_TAKEN_OVER
from db.jobs import JobKind
from db.outbox import events
from db.sales import order_rows
from db.shops import products
from db.tables import channels as channel_rows
from db.tables import (
    consents,
    inventory_changes,
    listings,
    open_units,
    orders,
    rejections,
    shipments,
)
from domain.connections import leaving
from domain.connections.channels import Channel, Mode, State
from domain.connections.leaving import Listings
from domain.errors import Conflict
from domain.events import EventType
from domain.orders import Status
from domain.polling.tiers import Polling
from domain.reporting.findings import counted
from domain.sales.units import stock
from domain.shipping.records import ShipmentState

_CHANNEL, _OTHER = channel_rows.c, channel_rows.alias("other").c
_IS_IMPORTED = orders.c.imported_at.is_not(None)
_IS_OPEN = orders.c.status.in_([Status.OPEN, Status.CANCEL_REQUESTED])
_AWAITS_ANSWER = orders.c.requests.is_not(None) & (orders.c.status == Status.CANCEL_REQUESTED)


async def leave(
    tx: Transaction, channel: Channel, listings: Listings | None, now: datetime, *, force: bool
) -> None:
    """Close a locked channel as its user asks. A repeat changes nothing, unless it says `keep`."""
    if channel.state is not State.CLOSED:
        leaving.check_listings(channel, listings)
        if not force:
            await _refuse_stranding(tx, channel)
        await close(tx, channel.key, now, zero=listings is Listings.ZERO)
    elif listings is Listings.KEEP:
        await close(tx, channel.key, now)
    elif listings is Listings.ZERO:
        was_zeroed = select(_CHANNEL.was_zeroed).where(_CHANNEL.key == channel.key)
        if not await tx.scalar(was_zeroed):
            raise Conflict(f"Channel {channel.key} is closed already, and can write no more.")


async def close(tx: Transaction, key: str, now: datetime, *, zero: bool = False) -> None:
    before = await channels.get(tx, key, lock=True)
    closed = replace(before.stopped(State.CLOSED, None), zeroing_since=now if zero else None)
    await channels.save(tx, closed, requested_by=None, was_zeroed=zero)
    await products.forget(tx, key)
    await jobs.forget(tx, JobKind.REFETCH, [key])
    if zero:
        # Reading the shop again finds the listings that were added since last night.
        await recounts.for_channels(tx, recounts.Trigger.CHECK, [key])
    else:
        await _let_go(tx, closed)
    if before.state is not State.CLOSED:
        await _free_stock(tx, closed, now)
        await _expire_links(tx, closed, now)
        # A closed channel has no tier, so any polling settings give the same view.
        news = channels.news(EventType.CHANNEL_CLOSED, closed, Polling(), now)
        await events.append(tx, [news], now)


async def end_those_zeroed(tx: Transaction, now: datetime) -> None:
    """Delete the credentials of the closed channels whose listings are at 0, or never will be."""
    key, its = channel_rows.c.key, listings.c
    is_unsettled = its.should_show.is_distinct_from(0) | its.unsure | its.again_at.is_not(None)
    has_work = (
        exists().where(inventory_changes.c.channel == key, recounts.OF_A_CHANNEL)
        | exists().where(JobKind.CHECK_LISTINGS.of(key), jobs.HAS_REASON)
        | exists().where(
            its.channel == key, its.product.is_not(None), is_unsettled | IS_ON_SALE_SOLD_OUT
        )
    )
    is_over = channel_rows.c.zeroing_since < now - leaving.LONGEST_ZEROING
    done = select(channel_rows).where(channels.ZEROING, is_over | ~has_work | IS_TAKEN_OVER)
    for row in await tx.execute(done.with_for_update(key_share=True, skip_locked=True)):
        await _let_go(tx, channels.from_row(row))


async def make_way(tx: Transaction, sending: Sequence[Channel]) -> None:
    """Stop setting a shop's listings to 0, now that another channel sends it stock."""
    shops = [channel.shop for channel in sending if channel.shop]
    aliases = {alias for channel in sending for alias in channel.account.aliases}
    for other in await channels.concerned(tx, shops, aliases) if sending else ():
        if other.zeroing_since:
            await _let_go(tx, await channels.get(tx, other.key, lock=True))


async def reserve_again(tx: Transaction, channel: Channel, now: datetime) -> None:
    """Take the open orders of a channel that has come back off the stock again."""
    account = movements.Movements()
    for id_, record in (await order_rows.lock(tx, _seen_by(channel), _IS_OPEN)).items():
        account.hold(id_, stock.taken(record, now))
    await account.save(tx)
    changed = [(recounts.Trigger.COUNT, product, None) for product in sorted(account.products)]
    await recounts.for_products(tx, changed, now)


async def _let_go(tx: Transaction, closed: Channel) -> None:
    await channels.save(tx, replace(closed, zeroing_since=None))
    await credentials.forget(tx, closed.key)
    await recounts.for_channels(tx, recounts.Trigger.SETTINGS, [closed.key])


async def _refuse_stranding(tx: Transaction, channel: Channel) -> None:
    can_ship = _OTHER.customer == channel.customer, _OTHER.mode != Mode.SHADOW
    theirs = left_behind(channel, *can_ship) & _IS_IMPORTED
    name = func.coalesce(orders.c.number, orders.c.platform_order_id)
    unshipped = select(func.count(), func.min(name))
    unshipped = unshipped.where(theirs, orders.c.has_units_to_ship | _AWAITS_ANSWER)
    left = [(unshipped, "order", "with units to ship", "Ship or reject them")]
    for noun, table in (("shipment", shipments), ("rejection", rejections)):
        pending = (table.c.channel == channel.key) & (table.c.state == ShipmentState.PENDING)
        waiting = select(func.count(), func.min(table.c.key)).where(pending)
        left.append((waiting, noun, "pending", "Wait"))
    for query, noun, what, remedy in left:
        count, example = (await tx.execute(query)).one()
        if count:
            raise Conflict(
                f"Channel {channel.key} has {counted(count, noun)} {what}, such as {example}. "
                f"Its shop can be told nothing once it is closed. {remedy}, or give force=true."
            )


async def _free_stock(tx: Transaction, closed: Channel, now: datetime) -> None:
    """Free what its orders hold: no news of them will come. An imported one may still be sent."""
    theirs = select(orders.c.id).where(left_behind(closed), _IS_OPEN)
    await movements.release(tx, open_units.c.order_id.in_(theirs.where(~_IS_IMPORTED)), now, None)
    lapsing = update(open_units).where(open_units.c.order_id.in_(theirs))
    await tx.execute(lapsing.values(lapses_at=now + stock.RESERVATION_LASTS))


async def _expire_links(tx: Transaction, closed: Channel, now: datetime) -> None:
    """End the links that would open the channel again, perhaps for another account."""
    channel, customer, shop = (
        consents.c.request[name].as_string() for name in ("channel", "customer", "shop")
    )
    its = (channel == closed.key) | (customer == closed.customer) & (shop == closed.inbox_shop)
    await tx.execute(update(consents).where(its, ~consents.c.is_used).values(expires_at=now))


def left_behind(channel: Channel, *heir: ColumnElement[bool]) -> ColumnElement[bool]:
    """Match the channel's orders that no other open channel of its account has seen."""
    is_open = (_OTHER.key != channel.key) & (_OTHER.state != State.CLOSED)
    others = exists().where(_OTHER.key == orders.c.seen_by.any_(), is_open, *heir)
    return _seen_by(channel) & ~others


def _seen_by(channel: Channel) -> ColumnElement[bool]:
    # The index is by holder, and an order's holder may be a channel that was closed earlier.
    closed = select(_OTHER.key).where(_OTHER.state == State.CLOSED)
    holders = closed.where(_OTHER.platform == channel.platform).scalar_subquery()
    is_held = (orders.c.channel == channel.key) | (
        orders.c.channel == func.any(func.array(holders))
    )
    return is_held & orders.c.seen_by.contains([channel.key])
