"""Reading all of a channel's listings: when it opts in, each night, and when asked."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import delete, func, select, update
from sqlalchemy.dialects.postgresql import insert

from db.connections import channels as channel_rows
from db.database import Lock, Transaction, lock
from db.inventory import listings, refreshing
from db.statements import among, as_arrays, insert_unnested, upsert
from db.tables import channels, inventory_channels
from db.tables import listings as rows
from domain.channels import Channel
from domain.inventory import listing_rules
from domain.inventory.listing_rules import Listing
from domain.inventory.records import Found, Reason

_ITS = inventory_channels.c
# A list that lags would otherwise have a shop read without end.
_LEAST_APART = timedelta(minutes=15)
_COPIED = ("listing_id", "budget", "batch", "obstacle", "takes_zero", "sells_past_zero")
_STORE = upsert(rows, insert_unnested(rows, *rows.columns.keys()))


@dataclass(frozen=True, slots=True)
class Check:
    """The right to store a reading, until a later claim takes it away."""

    channel: Channel
    number: int
    began: datetime
    wanted: bool
    failures: int
    listings_before: int


async def enrol(tx: Transaction, key: str, now: datetime, *, anew: bool) -> None:
    """With `anew`, one that is under way is dropped, and a failing shop is tried at once."""
    new = insert(inventory_channels).values(channel=key, check_at=now)
    again = {"check_at": now, "check_wanted": True, "check_number": _ITS.check_number + 1}
    rested = {"check_failures": 0, "failures": 0, "rest_until": None}
    await tx.execute(
        new.on_conflict_do_update(index_elements=["channel"], set_=again | rested)
        if anew
        else new.on_conflict_do_nothing()
    )


async def forget(tx: Transaction, key: str) -> None:
    await tx.execute(delete(inventory_channels).where(_ITS.channel == key))


async def want_soon(tx: Transaction, keys: Collection[str], now: datetime) -> None:
    if keys:
        soon = func.least(_ITS.check_at, func.greatest(now, _ITS.checked_at + _LEAST_APART))
        theirs = update(inventory_channels).where(among(_ITS.channel, keys))
        await tx.execute(theirs.values(check_at=soon, check_wanted=True))


async def due(
    tx: Transaction, now: datetime, limit: int, *, only_wanted: bool = False
) -> list[str]:
    query = select(_ITS.channel).join(channels).where(_ITS.check_at <= now, channel_rows.RUNNING)
    query = query.where(_ITS.check_wanted) if only_wanted else query
    first = query.order_by(_ITS.check_wanted.desc(), _ITS.check_at).limit(limit)
    return list(await tx.scalars(first))


async def claim(tx: Transaction, key: str, now: datetime) -> Check | None:
    channel = await channel_rows.get(tx, key)
    if not (channel.running and channel.syncs_inventory):
        return None
    its = update(inventory_channels).where(_ITS.channel == key, _ITS.check_at <= now)
    taken = its.values(check_number=_ITS.check_number + 1).returning(inventory_channels)
    row = (await tx.execute(taken)).first()
    if row is None:
        return None
    before = await tx.scalar(select(func.count()).where(rows.c.channel == key)) or 0
    return Check(channel, row.check_number, now, row.check_wanted, row.check_failures, before)


async def store(tx: Transaction, check: Check, found: Sequence[Found], now: datetime) -> bool:
    """Store a part of a reading. Return False if a later check has taken over."""
    await lock(tx, Lock.LISTINGS, shared=True)
    if not await _set(tx, check, check_number=check.number):
        return False
    channel = await channel_rows.get(tx, check.channel.key)
    by_id = {each.id: each for each in found}
    known = {it.id: it for it in await listings.lock(tx, listings.named(channel.key, by_id))}
    # Until a listing has sales of its own, it is as likely to sell as its shop's others.
    likelihood = channel.orders_per_day(now) / max(check.listings_before, len(by_id), 1)
    read = [
        (
            listing_rules.read(
                known.get(id_) or Listing(channel.key, id_),
                each.shows,
                likelihood,
                check.began,
                now,
            ),
            each,
        )
        for id_, each in by_id.items()
    ]
    counted = await refreshing.recounted(
        tx, await refreshing.rematched(tx, read, {channel.key: channel}), now
    )
    if counted:
        copies = [
            {"found": each, "check_number": check.number, "sku": _matched_by(each.sku)}
            | {name: getattr(each, name) for name in _COPIED}
            for each in by_id.values()
        ]
        await tx.execute(_STORE, listings.as_columns(counted) | as_arrays(copies))
    return True


async def drop_unseen(tx: Transaction, check: Check, limit: int) -> int:
    """Delete some of the listings that the whole reading did not find, and return how many."""
    await lock(tx, Lock.LISTINGS, shared=True)
    if not await _set(tx, check, check_number=check.number):
        return 0
    its = rows.c.channel == check.channel.key
    unseen = select(rows.c.id).where(its, rows.c.check_number < check.number).limit(limit)
    return (
        await tx.execute(delete(rows).where(its, rows.c.id.in_(unseen.correlate(None))))
    ).rowcount


async def finish(tx: Transaction, check: Check, next_at: datetime, now: datetime) -> None:
    mended = {"check_failures": 0, "check_error": None, "check_refusal": None}
    await _set(tx, check, checked_at=now, check_at=next_at, check_wanted=False, **mended)


async def put_off(tx: Transaction, check: Check, until: datetime) -> None:
    await _set(tx, check, check_at=until)


async def fail(
    tx: Transaction,
    check: Check,
    error: str,
    refusal: Reason | None,
    failures: int,
    until: datetime,
) -> None:
    await _set(
        tx, check, check_at=until, check_failures=failures, check_error=error, check_refusal=refusal
    )


def _matched_by(sku: str | None) -> str | None:
    """No portfolio has a SKU that an index could not hold."""
    name = (sku or "").strip()
    return name if 0 < len(name) <= 200 and "\0" not in name else None


async def _set(tx: Transaction, check: Check, **values: Any) -> bool:
    claimed = (_ITS.channel == check.channel.key) & (_ITS.check_number == check.number)
    return bool(
        (await tx.execute(update(inventory_channels).where(claimed).values(values))).rowcount
    )
