"""Store every copy of a product: version guard, row and event, in the caller's transaction.

The caller has locked the channels, which is all that keeps two writers of a product apart.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime

from sqlalchemy import Text, cast, delete, select, tuple_

from db import recounts
from db.database import Transaction
from db.outbox import events
from db.statements import (
    among_rows,
    as_arrays,
    filters,
    insert_unnested,
    unnested,
    upsert,
)
from db.tables import channels, products
from db.yielding import politely
from domain.connections.channels import Channel
from domain.events import Announcement, EventType
from domain.shops.product_records import Change, Merged, ProductRecord, merge
from domain.shops.products import ProductNews, ProductView

_KEY = (products.c.channel, products.c.platform_product_id)
_LIVE = products.c.gone_at.is_(None)
# Pydantic reads text faster than it would a parsed document.
_RECORD = cast(products.c.record, Text)
_LOAD = select(*_KEY, _RECORD).where(
    tuple_(*_KEY).in_(select(unnested(products, "channel", "platform_product_id")))
)
_SAVE = upsert(products, insert_unnested(products, *products.columns.keys()))
_UNKNOWN = ProductRecord()


async def store(
    tx: Transaction, given: Sequence[tuple[Channel, ProductNews]], now: datetime, *, fetched: bool
) -> list[Merged]:
    """Merge each piece of news into its channel's product, and return what came of each."""
    if not given:
        return []
    offered = [(channel.key, news) for channel, news in given]
    synced = {channel.key for channel, _ in given if channel.sends_inventory}
    keys = [{"channel": c, "platform_product_id": news.platform_product_id} for c, news in offered]
    records = {
        (channel, id_): ProductRecord.model_validate_json(record)
        async for channel, id_, record in politely(await tx.execute(_LOAD, as_arrays(keys)))
    }
    results, announcements = [], []
    async for channel, news in politely(offered):
        key = channel, news.platform_product_id
        merged = merge(records.get(key, _UNKNOWN), news, now, fetched=fetched)
        records[key] = merged.record
        results.append(merged)
        if merged.change:
            removed = merged.change is Change.REMOVED
            type_ = EventType.PRODUCT_REMOVED if removed else EventType.PRODUCT_UPDATED
            view = merged.record.view(*key)
            announcements.append(Announcement(type_, view.key, channel, view))
    rows = [
        {
            "channel": channel,
            "platform_product_id": id_,
            "record": record,
            "seen_at": record.seen_at,
            "gone_at": None if record.live else now,
        }
        for (channel, id_), record in records.items()
    ]
    await tx.execute(_SAVE, as_arrays(rows))
    await events.append(tx, announcements, now)
    await recounts.for_rises(tx, _numbers(announcements, synced), now)
    return results


def _numbers(changed: Sequence[Announcement], synced: set[str]) -> list[tuple[str, str, int]]:
    """Return each variant's quantity, under both of the ids that its listing may have."""
    return [
        (each.channel, f"{view.platform_product_id}/{variation}", variant.quantity)
        for each in changed
        if each.channel in synced and isinstance(view := each.data, ProductView)
        for variant in view.variants
        if variant.quantity and variant.quantity < 2**31
        for variation in (variant.platform_variant_id, "")
    ]


async def page(
    tx: Transaction, *, after: tuple[str, str], limit: int, **equal: object
) -> list[ProductView]:
    wanted = filters(products, equal)
    query = select(*_KEY, _RECORD).where(_LIVE, tuple_(*_KEY) > after, *wanted)
    return [
        ProductRecord.model_validate_json(record).view(channel, id_)
        for channel, id_, record in await tx.execute(query.order_by(*_KEY).limit(limit))
    ]


async def virtual(
    tx: Transaction, wanted: Iterable[tuple[str, str | None]]
) -> dict[str, set[tuple[str, str]]]:
    """Of these shops' products, return by shop the product and variant ids that are not shipped."""
    found: dict[str, set[tuple[str, str]]] = defaultdict(set)
    if not (pairs := {(shop, id_) for shop, id_ in wanted if id_ and "\0" not in id_}):
        return found
    key = channels.c.shop, products.c.platform_product_id
    query = select(*key, _RECORD).join_from(products, channels).where(among_rows(key, pairs))
    for shop, product_id, record in await tx.execute(query):
        copies = ProductRecord.model_validate_json(record).variants
        found[shop] |= {(product_id, c.variant.platform_variant_id) for c in copies if c.virtual}
    return found


async def unseen(
    tx: Transaction, channel: str, since: datetime | None, after: str, limit: int
) -> list[str]:
    """Return the live products that have not been seen since then, or all if no time is given."""
    id_ = products.c.platform_product_id
    query = select(id_).where(products.c.channel == channel, _LIVE, id_ > after)
    if since:
        query = query.where(products.c.seen_at < since)
    return list(await tx.scalars(query.order_by(id_).limit(limit)))


async def forget(tx: Transaction, channel: str) -> None:
    await tx.execute(delete(products).where(products.c.channel == channel))
