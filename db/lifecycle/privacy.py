"""Meet privacy requests. The caller has locked the shop's channels."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, delete, func, insert, select, text, update

from db.connections import channels, portfolio
from db.database import Transaction
from db.inventory import movements
from db.lifecycle import closing
from db.locks import Lock, lock
from db.outbox import events
from db.sales import erasures, order_rows
from db.shipping import rejections, shipments
from db.shops import reconciliations
from db.shops.inbox import SET_ASIDE
from db.statements import among, batches
from db.tables import consents, inbox, open_units, order_payloads, orders, privacy_requests
from db.tables import events as event_rows
from domain.connections.accounts import Account
from domain.connections.channels import Channel, State
from domain.errors import Conflict, NotFound
from domain.events import Announcement, EventType
from domain.intake.inbox import RowState, Webhook
from domain.intake.notices import Kind
from domain.sales.privacy import (
    WHOLE_SHOP,
    Demand,
    Export,
    PrivacyNews,
    PrivacyRequest,
    PrivacyRequestView,
    buyer_mark,
)
from domain.shops.products import ProductView

# eBay reports every account that is deleted, some 1,500 a day.
OF_A_STRANGER = (
    (privacy_requests.c.demand == Demand.ERASE_ACCOUNT)
    & (func.cardinality(privacy_requests.c.channels) == 0)
    & (func.cardinality(privacy_requests.c.platform_order_ids) == 0)
)
# A literal, so that a prepared statement can use the partial index.
_OF_A_SHOP = orders.c.scope != text("''")


async def meet(
    tx: Transaction,
    request: PrivacyRequest,
    delivery: Webhook,
    shops_channels: Sequence[Channel],
    now: datetime,
) -> bool:
    """Carry out the request. Return False for a shop's erasure that a new install has overtaken."""
    own = [channel for channel in shops_channels if delivery.concerns(channel)]
    if request.demand is Demand.ERASE_SHOP:
        own, overtaken = [c for c in own if c.installed_at <= delivery.triggered_at], bool(own)
        if overtaken and not own:
            return False
        others = [c for c in shops_channels if c not in own and c.state is not State.CLOSED]
        for channel in own:
            await _erase_channel(tx, channel, now)
        # The shop's orders are still another app's to hold, if that one is still connected.
        if others:
            await _blank_rows_of_app(tx, delivery)
        else:
            await _erase_shop(tx, delivery.platform, delivery.shop, now)
        await _record(tx, request, delivery, own, [], now)
        return True

    buyer = buyer_mark(request.buyer_id)
    theirs = _orders_of(delivery.platform, delivery.shop, buyer, request.platform_order_ids)
    if request.demand is Demand.ERASE_BUYER:
        # The request may come late, and the buyer may have ordered again since.
        earlier = orders.c.platform_order_created_at <= delivery.triggered_at
        theirs &= earlier | among(orders.c.platform_order_id, request.platform_order_ids)
    records = await order_rows.lock(tx, theirs)
    ids = sorted({*request.platform_order_ids, *(r.platform_order_id for r in records.values())})
    if request.demand is Demand.ERASE_BUYER:
        await _erase_buyer(tx, delivery, buyer, ids, records, now)
    await _record(tx, request, delivery, own, ids, now)
    return True


async def erase_account(
    tx: Transaction, account: Account, delivery: Webhook, own: Sequence[Channel], now: datetime
) -> None:
    """Erase an account, both as a buyer on any channel and as the seller of its own channels."""
    platform, marks = delivery.platform, [str(buyer_mark(alias)) for alias in account.aliases]
    await lock(tx, Lock.BUYERS, platform)
    held = (orders.c.platform == platform) & (orders.c.scope == "")
    records = await order_rows.lock(tx, held, among(orders.c.buyer, marks))
    ids = sorted(record.platform_order_id for record in records.values())
    await erasures.mark(tx, platform, "", [*marks, *map(Kind.ORDER.named, ids)], now)
    if records:
        await order_rows.save(tx, {id_: r.without_buyer(now) for id_, r in records.items()})
        await erasures.scrub(tx, platform, "", records)
    else:
        # Nearly all are strangers. Only a row that was set aside can still have its body.
        await erasures.blank_marked_rows(tx, _rows_of(platform, ""), SET_ASIDE)
    for channel in own:
        await _erase_channel(tx, channel, now)
        await _erase_seller(tx, channel.key, orders.c.channel == channel.key, now)
    request = PrivacyRequest(Demand.ERASE_ACCOUNT, account.id)
    await _record(tx, request, delivery, own, ids, now, account.name)


async def erase_closed(
    tx: Transaction, channel: Channel, shops_channels: Sequence[Channel], now: datetime
) -> None:
    """Erase what a closed channel has brought, but for orders that an open one has seen too."""
    await _erase_products(tx, channel)
    await _erase_seller(tx, channel.key, closing.left_behind(channel), now)
    others = [c for c in shops_channels if c.key != channel.key and c.state is not State.CLOSED]
    if channel.shop and not others:
        await _erase_shop(tx, channel.platform, channel.shop, now)


async def page(
    tx: Transaction, *, after: int = 0, limit: int | None = None
) -> list[PrivacyRequestView]:
    id_ = privacy_requests.c.id
    query = select(privacy_requests).where(id_ > after, ~OF_A_STRANGER)
    rows = await tx.execute(query.order_by(id_).limit(limit))
    return [PrivacyRequestView(**row) for row in rows.mappings()]


async def export(tx: Transaction, request_id: int) -> Export:
    """Build the export on demand, so that there is no second copy for an erasure to miss."""
    found = await tx.execute(select(privacy_requests).where(privacy_requests.c.id == request_id))
    if (row := found.first()) is None:
        raise NotFound(f"There is no privacy request {request_id}.")
    if row.demand != Demand.EXPORT_BUYER:
        raise Conflict(f"Privacy request {request_id} is an erasure, and has no export.")
    records = await order_rows.lock(
        tx, _orders_of(row.platform, row.shop, row.buyer, row.platform_order_ids)
    )
    logged = select(order_payloads.c.body).where(among(order_payloads.c.order_id, records))
    about = among(inbox.c.resource, map(Kind.ORDER.named, row.platform_order_ids))
    if row.buyer:
        about |= inbox.c.buyer == row.buyer
    delivered = select(inbox.c.body).where(_rows_of(row.platform, row.shop), about)
    bodies = [*await tx.scalars(logged), *await tx.scalars(delivered.order_by(inbox.c.id))]
    return Export(
        request=PrivacyRequestView(**row._mapping),
        orders=[record.view() for record in records.values()],
        payloads=[body.decode(errors="replace") for body in dict.fromkeys(bodies) if body],
    )


async def _erase_buyer(
    tx: Transaction,
    delivery: Webhook,
    buyer: str | None,
    order_ids: Sequence[str],
    records: order_rows.Records,
    now: datetime,
) -> None:
    subjects = [*map(Kind.ORDER.named, order_ids), *filter(None, [buyer])]
    await erasures.mark(tx, delivery.platform, delivery.shop, subjects, delivery.triggered_at)
    await order_rows.save(tx, {id_: r.without_buyer(now) for id_, r in records.items()})
    await erasures.scrub(tx, delivery.platform, delivery.shop, records)


async def _erase_channel(tx: Transaction, channel: Channel, now: datetime) -> None:
    await closing.close(tx, channel.key, now)
    await portfolio.replace(tx, channel.key, [])
    await _erase_products(tx, channel)


async def _erase_products(tx: Transaction, channel: Channel) -> None:
    def blank(key: str, data: dict[str, Any]) -> ProductView:
        id_ = data["platform_product_id"]
        return ProductView(key=key, channel=channel.key, platform_product_id=id_)

    await reconciliations.record_orders_compared(tx, channel.key, None)
    about_products = event_rows.c.type.in_([EventType.PRODUCT_UPDATED, EventType.PRODUCT_REMOVED])
    await events.rewrite(tx, _events_of(channel) & about_products, blank)


async def _erase_shop(tx: Transaction, platform: str, shop: str, now: datetime) -> None:
    await erasures.mark(tx, platform, shop, [WHOLE_SHOP], now)
    await erasures.blank_marked_rows(tx, _rows_of(platform, shop))
    held = (orders.c.platform == platform) & (orders.c.scope == shop)
    await _erase_orders(tx, held & _OF_A_SHOP, now)


async def _erase_seller(
    tx: Transaction, key: str, held: ColumnElement[bool], now: datetime
) -> None:
    channel, nameless = await channels.get(tx, key), {"account_id": None, "account_name": None}
    await channels.save(tx, replace(channel, account_id=None, account_name=None), awaited=None)
    await _erase_orders(tx, held, now)
    await tx.execute(update(consents).where(consents.c.channel == key).values(shop_names=None))
    about_it = _events_of(channel) & event_rows.c.type.startswith("channel.")
    await events.rewrite(tx, about_it, lambda _, data: data | nameless)


async def _erase_orders(tx: Transaction, held: ColumnElement[bool], now: datetime) -> None:
    never_taken = orders.c.imported_at.is_(None) & orders.c.imported_elsewhere_at.is_(None)
    theirs = open_units.c.order_id.in_(select(orders.c.id).where(held, never_taken))
    await movements.release(tx, theirs, now, None)
    await tx.execute(delete(orders).where(held, never_taken))
    for batch in batches((await tx.scalars(select(orders.c.id).where(held))).all()):
        await _strip_orders(tx, batch, now)


async def _strip_orders(tx: Transaction, ids: Sequence[int], now: datetime) -> None:
    records = await order_rows.lock(tx, among(orders.c.id, ids))
    bare = {id_: record.bare(now) for id_, record in records.items()}
    views = {record.key: record.view() for record in bare.values()}
    await order_rows.save(tx, bare)
    await movements.record(tx, records, bare, {}, now)
    await tx.execute(delete(order_payloads).where(among(order_payloads.c.order_id, ids)))
    await events.rewrite(tx, events.about_orders(views), lambda key, _: views[key])
    await shipments.erase(tx, ids)
    await rejections.erase_notes(tx, ids)


async def _blank_rows_of_app(tx: Transaction, delivery: Webhook) -> None:
    settled = inbox.c.state != RowState.PENDING
    theirs = _rows_of(delivery.platform, delivery.shop) & (inbox.c.app == delivery.app)
    await tx.execute(update(inbox).where(theirs, settled).values(erasures.BLANK_ROW))


async def _record(
    tx: Transaction,
    request: PrivacyRequest,
    delivery: Webhook,
    concerned: Sequence[Channel],
    order_ids: Sequence[str],
    now: datetime,
    name: str | None = None,
) -> None:
    keys = [channel.key for channel in concerned]
    stored = await tx.execute(
        insert(privacy_requests)
        .values(
            key=f"privacy:{delivery.platform}:{delivery.shop}:{delivery.delivery_id}",
            demand=request.demand,
            platform=delivery.platform,
            shop=delivery.shop,
            channels=keys,
            buyer=buyer_mark(request.buyer_id),
            platform_order_ids=order_ids,
            received_at=delivery.received_at,
        )
        .returning(privacy_requests)
    )
    hashed = name and hashlib.sha256(name.encode()).hexdigest()
    news = PrivacyNews(**stored.mappings().one(), buyer_id=request.buyer_id, name_sha256=hashed)
    wants_export = request.demand is Demand.EXPORT_BUYER
    type_ = EventType.DATA_REQUESTED if wants_export else EventType.ERASURE_REQUESTED
    await events.append(tx, [Announcement(type_, news.key, next(iter(keys), ""), news)], now)


def _orders_of(
    platform: str, scope: str, buyer: str | None, order_ids: Sequence[str]
) -> ColumnElement[bool]:
    named = among(orders.c.platform_order_id, order_ids)
    theirs = named | (orders.c.buyer == buyer) if buyer else named
    return (orders.c.platform == platform) & (orders.c.scope == scope) & theirs


def _events_of(channel: Channel) -> ColumnElement[bool]:
    return (event_rows.c.channel == channel.key) & events.NOT_ABOUT_ORDERS


def _rows_of(platform: str, shop: str) -> ColumnElement[bool]:
    return (inbox.c.shop == shop) & (inbox.c.platform == platform)
