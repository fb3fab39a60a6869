"""Reading all of a channel's listings: when it opts in, each night, and when asked."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import delete, func, select, update
from sqlalchemy.dialects.postgresql import insert

from db.connections import channels as channel_rows
from db.database import Lock, Transaction, lock
from db.inventory import listings
from db.statements import among
from db.tables import channels, inventory_channels
from domain.channels import Channel
from domain.inventory.records import Found, Reason

_ITS = inventory_channels.c
# A list that lags would otherwise have a shop read without end.
_LEAST_APART = timedelta(minutes=15)


@dataclass(frozen=True, slots=True)
class Check:
    """The right to store a reading, until a later claim takes it away."""

    channel: Channel
    number: int
    began: datetime
    wanted: bool
    failures: int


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
    return row and Check(channel, row.check_number, now, row.check_wanted, row.check_failures)


async def finish(
    tx: Transaction, check: Check, found: Sequence[Found], next_at: datetime, now: datetime
) -> None:
    await lock(tx, Lock.LISTINGS, shared=True)
    mended = {"check_failures": 0, "check_error": None, "check_refusal": None}
    if await _set(tx, check, checked_at=now, check_at=next_at, check_wanted=False, **mended):
        channel = await channel_rows.get(tx, check.channel.key)
        await listings.store(tx, channel, found, check.began, now)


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


async def _set(tx: Transaction, check: Check, **values: Any) -> bool:
    claimed = (_ITS.channel == check.channel.key) & (_ITS.check_number == check.number)
    return bool(
        (await tx.execute(update(inventory_channels).where(claimed).values(values))).rowcount
    )
