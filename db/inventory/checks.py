"""Check a channel's listings by reading them all: when it opts in, each night, and on request.

Listings that match no product are stored too, so that a change to a portfolio takes no call and an
operator can map them. A reading that is cut short keeps the listings that it did not reach, except
those already found to be gone or replaced.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import delete, exists, func, select, update
from sqlalchemy.dialects.postgresql import insert

from db import jobs
from db.connections import channels as channel_rows
from db.database import Transaction
from db.inventory import listings, refreshing
from db.jobs import Claim, Job, JobKind
from db.locks import Lock, lock
from db.statements import among, as_arrays, insert_unnested, upsert
from db.tables import inventory_channels
from db.tables import jobs as job_rows
from db.tables import listings as rows
from domain.connections.channels import Channel
from domain.errors import EndlessList
from domain.failures import CallFailed, Failure
from domain.inventory import listing_rules
from domain.inventory.deciding import CALLS_FOR_A_CHECK
from domain.inventory.listing_rules import ListingRow
from domain.inventory.records import InventoryReason, ShopListing
from domain.values import LONG_AGO

_SHOP = inventory_channels.c
# Without this gap, a platform whose list lags would have its shop read endlessly.
_LEAST_APART = timedelta(minutes=15)
_CHANGED = "changed"
_COPIED = ("listing_id", "level_id", "budget", "batch", "obstacle", "takes_zero", "sells_past_zero")
_STORE = upsert(rows, insert_unnested(rows, *rows.columns.keys()))


@dataclass(frozen=True, slots=True)
class ListingCheck:
    """A listing check reads all of a shop's listings. Its claim allows them to be stored."""

    channel: Channel
    claim: Claim
    began: datetime
    listings_before: int


async def enrol(tx: Transaction, key: str, now: datetime, *, anew: bool) -> None:
    """Start syncing a channel. With `anew`, drop running jobs and retry a failing shop at once."""
    added = await tx.execute(
        insert(inventory_channels).values(channel=key).on_conflict_do_nothing()
    )
    if anew or added.rowcount:
        await jobs.request(tx, [Job(JobKind.CHECK_LISTINGS, key)], now, _CHANGED, restart=True)
        await jobs.request(tx, [Job(JobKind.SEND_LEVELS, key)], LONG_AGO, restart=True)


async def forget(tx: Transaction, key: str) -> None:
    await tx.execute(delete(inventory_channels).where(_SHOP.channel == key))
    for kind in (JobKind.CHECK_LISTINGS, JobKind.SEND_LEVELS):
        await jobs.forget(tx, kind, [key])


async def want_soon(tx: Transaction, keys: Collection[str], now: datetime) -> None:
    theirs = select(_SHOP.channel, _SHOP.checked_at).where(among(_SHOP.channel, keys))
    for key, checked_at in await tx.execute(theirs.order_by(_SHOP.channel)) if keys else ():
        soon = max(now, (checked_at or LONG_AGO) + _LEAST_APART)
        await jobs.request(tx, [Job(JobKind.CHECK_LISTINGS, key)], soon, _CHANGED)


async def latest(
    tx: Transaction, keys: Collection[str]
) -> dict[str, tuple[datetime | None, str | None]]:
    """Return, by channel, when its listings were last read and why a later try has failed."""
    error = select(job_rows.c.last_error).where(JobKind.CHECK_LISTINGS.of(_SHOP.channel))
    query = select(_SHOP.channel, _SHOP.checked_at, error.scalar_subquery())
    return {
        key: (at, why) for key, at, why in await tx.execute(query.where(among(_SHOP.channel, keys)))
    }


async def lock_shop(tx: Transaction, key: str) -> None:
    """Take the locks that allow one channel's listings to be written."""
    await lock(tx, Lock.LISTINGS, shared=True)
    await tx.execute(
        select(_SHOP.channel).where(_SHOP.channel == key).with_for_update(key_share=True)
    )


async def claim(tx: Transaction, key: str, now: datetime) -> ListingCheck | None:
    channel = await channel_rows.get(tx, key)
    if not channel.reaches_listings:
        return None
    if (claimed := await jobs.claim(tx, Job(JobKind.CHECK_LISTINGS, key), now)) is None:
        return None
    before = await tx.scalar(select(func.count()).where(rows.c.channel == key)) or 0
    return ListingCheck(channel, claimed, now, before)


async def store(
    tx: Transaction, check: ListingCheck, found: Sequence[ShopListing], now: datetime
) -> bool:
    """Store a part of a reading. Return False if a later check has taken over."""
    await lock_shop(tx, check.channel.key)
    if not await jobs.holds(tx, check.claim):
        return False
    channel = await channel_rows.get(tx, check.channel.key)
    by_id = {each.id: each for each in found}
    known = {it.id: it for it in await listings.lock(tx, listings.named(channel.key, by_id))}
    # Until a listing has sales of its own, it is as likely to sell as its shop's others.
    likelihood = channel.orders_per_day(now) / max(check.listings_before, len(by_id), 1)
    read = [
        (
            listing_rules.read(
                known.get(id_) or ListingRow(channel.key, id_),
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
            {"found": each, "check_number": check.claim.token, "sku": _matched_by(each.sku)}
            | {name: getattr(each, name) for name in _COPIED}
            for each in by_id.values()
        ]
        await tx.execute(_STORE, listings.as_columns(counted) | as_arrays(copies))
    return True


async def drop_unseen(tx: Transaction, check: ListingCheck, limit: int) -> int:
    """Delete some of the listings that the whole reading did not find, and return how many."""
    await lock_shop(tx, check.channel.key)
    if not await jobs.holds(tx, check.claim):
        return 0
    its = rows.c.channel == check.channel.key
    unseen = select(rows.c.id).where(its, rows.c.check_number < check.claim.token).limit(limit)
    return (
        await tx.execute(delete(rows).where(its, rows.c.id.in_(unseen.correlate(None))))
    ).rowcount


async def finish(
    tx: Transaction, check: ListingCheck, next_at: datetime | None, now: datetime
) -> datetime | None:
    """Return when the next check is due, which is soon if one was asked for meanwhile."""
    await _set(tx, check, checked_at=now, check_refusal=None)
    return await jobs.finish(tx, check.claim, next_at)


async def fail(
    tx: Transaction, check: ListingCheck, failure: CallFailed, failures: int, until: datetime
) -> None:
    await lock_shop(tx, check.channel.key)
    is_denied = failure.kind is Failure.DENIED
    await _set(tx, check, check_refusal=InventoryReason.PERMISSION_MISSING if is_denied else None)
    if isinstance(failure.cause, EndlessList):
        # No reading of this shop will finish. Each retry of an ended listing would ask for another.
        its = rows.c.channel == check.channel.key, rows.c.check_number < check.claim.token
        await tx.execute(delete(rows).where(*its, among(rows.c.refusal, CALLS_FOR_A_CHECK)))
        await _set(tx, check, checked_at=check.began)
    await jobs.fail(tx, check.claim, str(failure), until, failures)


def _matched_by(sku: str | None) -> str | None:
    """Return the SKU to match by, or None if an index could not hold it: no portfolio has those."""
    name = (sku or "").strip()
    return name if 0 < len(name) <= 200 and "\0" not in name else None


async def _set(tx: Transaction, check: ListingCheck, **values: Any) -> None:
    its = _SHOP.channel == check.channel.key, exists().where(check.claim.row)
    await tx.execute(update(inventory_channels).where(*its).values(values))
