"""Bringing what listings should show up to date with the changes that were noted."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import delete, exists, func, select, text, tuple_, update

from db.connections import channels as channel_rows
from db.database import Lock, Transaction, lock, plan_afresh
from db.inventory import checks, figures, listings
from db.inventory.changes import OF_A_CHANNEL, Kind
from db.statements import among, in_seconds
from db.tables import channels, inventory_waits
from db.tables import inventory_changes as notes
from db.tables import listings as rows
from db.tables.of_inventory import DUE
from domain.inventory import levels

# Every write waits while a step runs, so each is short.
_NOTES_A_STEP = 2000
_LISTINGS_A_STEP = 3000
_CHANNELS_A_STEP = 10

# Left to itself, PostgreSQL pairs each product with every channel that has the same cap.
_SET = text(f"""
    WITH theirs AS MATERIALIZED (
        SELECT channel, id, product, inventory_cap AS cap, inventory_buffer AS buffer
        FROM listings JOIN channels ON channels.key = listings.channel
        WHERE product = ANY(CAST(:products AS text[]))
    ),
    changed AS (
        UPDATE listings SET
            should_show = new.should,
            refusal = NULL,
            since = CASE
                WHEN new.should IS NULL OR (shows = new.should AND NOT unsure) THEN NULL
                WHEN new.should = 0 THEN new.at
                ELSE COALESCE(since, new.at)
            END
        FROM theirs, unnest(
            CAST(:products AS text[]), CAST(:caps AS int[]), CAST(:buffers AS int[]),
            CAST(:shoulds AS int[]), CAST(:ats AS timestamptz[])
        ) AS new (product, cap, buffer, should, at)
        WHERE (listings.channel, listings.id) = (theirs.channel, theirs.id)
            AND (theirs.product, theirs.cap, theirs.buffer) = (new.product, new.cap, new.buffer)
            AND should_show IS DISTINCT FROM new.should
        RETURNING listings.product, new.at, should_show, live AND {DUE} AS is_awaited
    )
    INSERT INTO inventory_waits (product, at, sell_out)
    SELECT product, at, bool_or(should_show = 0) FROM changed WHERE is_awaited GROUP BY product, at
""")


async def step(tx: Transaction, now: datetime) -> int:
    """The latest first, so that a sale does not wait behind a load. Returns the notes served."""
    await lock(tx, Lock.LISTINGS)
    await plan_afresh(tx)
    latest = select(notes).order_by(notes.c.id.desc())
    of_products = (await tx.execute(latest.where(~OF_A_CHANNEL).limit(_NOTES_A_STEP))).all()
    of_channels = (await tx.execute(latest.where(OF_A_CHANNEL).limit(_CHANNELS_A_STEP))).all()
    served = [*await _serve_products(tx, of_products, now), *of_channels]
    await _serve_channels(tx, of_channels, now)
    await tx.execute(delete(notes).where(among(notes.c.id, (note.id for note in served))))
    return len(served)


async def close_waits(tx: Transaction) -> None:
    """Of the changes that no listing is still to be sent. One that reached none has no wait."""
    waits = inventory_waits.c
    its = rows.c.product == waits.product
    awaited = exists().where(its, listings.IS_TO_SEND, rows.c.since <= waits.at)
    over = (
        select(waits.id)
        .where(waits.seconds.is_(None), ~awaited)
        .with_for_update(skip_locked=True, of=inventory_waits)
    )
    if not (ids := (await tx.scalars(over)).all()):
        return
    last = (
        select(func.max(rows.c.shown_at)).where(its, rows.c.shown_at >= waits.at).scalar_subquery()
    )
    ended = among(waits.id, ids)
    await tx.execute(
        update(inventory_waits).where(ended).values(seconds=in_seconds(last - waits.at))
    )
    await tx.execute(delete(inventory_waits).where(ended, waits.seconds.is_(None)))


async def _serve_products(tx: Transaction, noted: Sequence[Any], now: datetime) -> list[Any]:
    """Returns the notes that it had room for."""
    taken, room = [], _LISTINGS_A_STEP
    sizes = await _sizes(tx, list(dict.fromkeys(note.product for note in noted)))
    began: dict[str, datetime] = {}
    for note in noted:
        if note.product in began or (room > 0 and note.product in sizes):
            room -= 0 if note.product in began else sizes[note.product]
            began[note.product] = min(note.at, began.get(note.product, note.at))
            taken.append(note)
    sales = [(note.channel, note.product) for note in taken if note.kind == Kind.SALE]
    await _set_numbers(tx, {product: at for product, at in began.items() if sizes[product]})
    if sales:
        await _doubt(tx, sales, now)
    return taken


async def _sizes(tx: Transaction, products: Sequence[str]) -> dict[str, int]:
    """The listings of each, for as many of the first as a step can take, or a few more."""
    sizes: dict[str, int] = {}
    while products and sum(sizes.values()) < _LISTINGS_A_STEP:
        some, products = products[: 1 + len(sizes)], products[1 + len(sizes) :]
        counted = select(rows.c.product, func.count()).where(among(rows.c.product, some))
        sizes |= dict.fromkeys(some, 0) | dict(
            (await tx.execute(counted.group_by(rows.c.product))).all()
        )
    return sizes


async def _set_numbers(tx: Transaction, began: dict[str, datetime]) -> None:
    """Channels mostly share their cap and buffer, so the rule is asked once for each such pair."""
    if not began:
        return
    units = await figures.available(tx, began)
    terms = select(rows.c.product, channels.c.inventory_cap, channels.c.inventory_buffer).distinct()
    arrays = defaultdict(list)
    for product, cap, buffer in await tx.execute(
        terms.join_from(rows, channels).where(among(rows.c.product, began))
    ):
        should = (
            levels.should_show(units[product], buffer=buffer, cap=cap) if product in units else None
        )
        its = {
            "products": product,
            "caps": cap,
            "buffers": buffer,
            "shoulds": should,
            "ats": began[product],
        }
        for name, value in its.items():
            arrays[name].append(value)
    await tx.execute(_SET, dict(arrays))


async def _doubt(tx: Transaction, sales: list[tuple[str, str]], now: datetime) -> None:
    sold = update(rows).where(tuple_(rows.c.channel, rows.c.product).in_(sales))
    doubted = sold.values(
        unsure=True,
        sales=rows.c.sales + 1,
        touched_at=now,
        since=func.coalesce(rows.c.since, now),
        likelihood=rows.c.likelihood + levels.SALE_WEIGHT,
    )
    # Where a listing cannot be set to 0, selling its last unit ends it. Only a check would tell.
    may_have_ended = ~rows.c.takes_zero & (rows.c.should_show == 0)
    found = await tx.execute(doubted.returning(rows.c.channel, may_have_ended))
    await checks.want_soon(tx, {key for key, ended in found if ended}, now)


async def _serve_channels(tx: Transaction, noted: Sequence[Any], now: datetime) -> None:
    for key, channel in (await channel_rows.get_many(tx, {note.channel for note in noted})).items():
        kinds = {note.kind for note in noted if note.channel == key}
        if Kind.MOVED in kinds or not channel.syncs_inventory:
            await listings.forget(tx, key)
        if channel.syncs_inventory:
            await checks.enrol(tx, key, now, anew=kinds != {Kind.SETTINGS})
            await listings.judge(tx, channel, now)
        else:
            await checks.forget(tx, key)
