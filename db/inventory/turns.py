"""A channel's turn at writing: one call's worth of its listings, the most urgent first.

Each is put in doubt before the call, and is set again later unless the turn ends with a clear
result. So no crash, lost reply or late write leaves it at the wrong number.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import (
    ColumnElement,
    bindparam,
    case,
    exists,
    func,
    select,
    tuple_,
    update,
)

from db.connections import channels as channel_rows
from db.database import Lock, Transaction, lock
from db.inventory import checks
from db.inventory.changes import OF_A_CHANNEL
from db.inventory.listings import HOW_URGENT, IS_TO_SEND
from db.statements import among, as_arrays, unnested
from db.tables import inventory_changes, inventory_channels, listings
from domain.channels import Channel, Permission
from domain.inventory import deciding, levels
from domain.inventory.deciding import Due
from domain.inventory.levels import Urgency
from domain.inventory.records import Found, Reason, Result, Syncing
from domain.platforms import InventoryWriter

_ITS, _SHOP = listings.c, inventory_channels.c
_IN_TURN = (HOW_URGENT, _ITS.likelihood.desc())
# Enough of the head of the line to name a round's channels.
_LOOKED_AT = 500
_UNCOUNTED = exists().where(OF_A_CHANNEL, inventory_changes.c.channel == _SHOP.channel)

_ENDS = unnested(listings, "id", "shows", "unsure", "sales", "refusal", "detail", "again_at")
_STILL_UNSURE = _ENDS.c.unsure | (_ITS.sales != _ENDS.c.sales)
_IS_RIGHT = (_ENDS.c.shows == _ITS.should_show) & ~_STILL_UNSURE
_END = (
    update(listings)
    .where(_ITS.channel == bindparam("key"), _ITS.id == _ENDS.c.id)
    .values(
        **{name: _ENDS.c[name] for name in ("shows", "refusal", "detail", "again_at")},
        unsure=_STILL_UNSURE,
        since=case((~_IS_RIGHT.is_(True), func.coalesce(_ITS.since, bindparam("now")))),
        shown_at=case((_ENDS.c.shows == _ITS.should_show, bindparam("now")), else_=_ITS.shown_at),
        touched_at=bindparam("now"),
    )
)


@dataclass(frozen=True, slots=True)
class Next:
    urgency: Urgency
    channel: str
    budget: str


@dataclass(frozen=True, slots=True)
class Turn:
    """The right to write, until `send_by`."""

    channel: Channel
    number: int
    failures: int
    send_by: datetime
    batch: Sequence[Due]


async def next_up(
    tx: Transaction, allowed: Mapping[str, Urgency], busy: Collection[str], now: datetime
) -> list[Next]:
    """Each channel once. `allowed` has the least urgent change that each budget has room for."""
    is_free = (func.coalesce(_SHOP.rest_until, now) <= now) & ~_UNCOUNTED
    free = select(_SHOP.channel).where(is_free, ~among(_SHOP.channel, busy))
    heads: list[Any] = []
    for budget, least in allowed.items():
        its = (IS_TO_SEND, _ITS.budget == budget, int(least) >= HOW_URGENT, _ITS.channel.in_(free))
        query = select(HOW_URGENT, -_ITS.likelihood, _ITS.channel, _ITS.budget).where(*its)
        heads += await tx.execute(query.order_by(*_IN_TURN).limit(_LOOKED_AT))
    first: dict[str, Next] = {}
    for urgency, _, key, budget in sorted(heads):
        first.setdefault(key, Next(Urgency(urgency), key, budget))
    return list(first.values())


async def begin(
    tx: Transaction, up: Next, writer: InventoryWriter, syncing: Syncing, now: datetime
) -> Turn | None:
    await lock(tx, Lock.LISTINGS, shared=True)
    its = (_SHOP.channel == up.channel, func.coalesce(_SHOP.rest_until, now) <= now, ~_UNCOUNTED)
    shop = (
        await tx.execute(select(inventory_channels).where(*its).with_for_update(key_share=True))
    ).first()
    channel = await channel_rows.get(tx, up.channel)
    if shop is None or not channel.sends_inventory:
        return None
    if refusal := await _refusal_of(tx, channel):
        await refuse_all(tx, channel.key, refusal, syncing, now)
        return None
    if not (batch := await _batch(tx, up, writer, now)):
        return None
    send_by = now + timedelta(seconds=writer.timeout_seconds + syncing.send_within_seconds)
    landed_by = send_by + timedelta(seconds=writer.timeout_seconds + syncing.settle_seconds)
    doubted: dict[str, Any] = {
        "shows": func.greatest(_ITS.shows, _ITS.should_show),
        "unsure": True,
        "again_at": func.greatest(_ITS.again_at, landed_by),
        "touched_at": now,
    }
    if writer.revisions:
        day = writer.revisions.day_started(now)
        doubted |= {"revised_on": day, "revisions": _revisions(day) + 1}
    taken = (_ITS.channel == channel.key) & among(_ITS.id, (due.found.id for due in batch))
    await tx.execute(update(listings).where(taken).values(doubted))
    await _set(tx, channel.key, turn=shop.turn + 1, rest_until=send_by)
    return Turn(channel, shop.turn + 1, shop.failures, send_by, batch)


async def end(
    tx: Transaction,
    turn: Turn,
    results: Mapping[str, Result],
    syncing: Syncing,
    now: datetime,
    **shop: object,
) -> bool:
    """A listing without a result stays in doubt. False if a later turn has begun."""
    await lock(tx, Lock.LISTINGS, shared=True)
    key = turn.channel.key
    if not await _set(tx, key, _SHOP.turn == turn.number, **shop):
        return False
    ends = [
        _ending(due, results[due.found.id], syncing, now)
        for due in turn.batch
        if due.found.id in results
    ]
    if ends:
        await tx.execute(_END, as_arrays(ends) | {"key": key, "now": now})
    if any(result.refusal in deciding.CALLS_FOR_A_CHECK for result in results.values()):
        await checks.want_soon(tx, [key], now)
    return True


async def refuse_all(
    tx: Transaction, key: str, refusal: Reason, syncing: Syncing, now: datetime
) -> None:
    until = now + deciding.retry_delay(refusal, syncing)
    await _refuse(tx, (_ITS.channel == key) & IS_TO_SEND, refusal, until)


async def take_up_again(tx: Transaction, budgets: Collection[str], now: datetime) -> None:
    """Those whose refusal has run out, and those in which a lost write would have landed by now."""
    await lock(tx, Lock.LISTINGS, shared=True)
    key = listings.primary_key
    due = select(*key).where(_ITS.again_at <= now, among(_ITS.budget, budgets)).limit(5000)
    theirs = tuple_(*key).in_(due.with_for_update(key_share=True, skip_locked=True).correlate(None))
    lifted = {"again_at": None, "refusal": None, "detail": None, "unsure": True}
    await tx.execute(
        update(listings).where(theirs).values(since=func.coalesce(_ITS.since, now), **lifted)
    )


async def next_due(tx: Transaction, budgets: Collection[str], now: datetime) -> datetime | None:
    """When a listing that is waiting for a time, or for its shop, can next be tried."""
    theirs = among(_ITS.budget, budgets)
    waiting = exists().where(_ITS.channel == _SHOP.channel, theirs, IS_TO_SEND)
    rested = select(func.min(_SHOP.rest_until)).where(_SHOP.rest_until > now, waiting)
    again = select(func.min(_ITS.again_at)).where(theirs, _ITS.again_at.is_not(None))
    at: datetime | None = await tx.scalar(
        select(func.least(rested.scalar_subquery(), again.scalar_subquery()))
    )
    return at


async def has_work(tx: Transaction, budgets: Collection[str], now: datetime) -> bool:
    theirs = among(_ITS.budget, budgets)
    some = exists().where(theirs, IS_TO_SEND) | exists().where(theirs, _ITS.again_at <= now)
    return bool(await tx.scalar(select(some)))


async def _refusal_of(tx: Transaction, channel: Channel) -> Reason | None:
    if channel.why_stopped:
        return Reason.CHANNEL_STOPPED
    # An account may become known only after its second channel has gone live.
    if aliases := channel.account.aliases:
        twins = await channel_rows.concerned(tx, (), aliases)
        writers = [(each.connected_at, each.key) for each in twins if each.sends_inventory]
        if any(other < (channel.connected_at, channel.key) for other in writers):
            return Reason.SECOND_WRITER
    is_allowed = channel.permissions is None or Permission.INVENTORY in channel.permissions
    return None if is_allowed else Reason.PERMISSION_MISSING


async def _batch(tx: Transaction, up: Next, writer: InventoryWriter, now: datetime) -> list[Due]:
    """The most urgent, and whatever else its call has room for."""
    its = (_ITS.channel == up.channel) & (_ITS.budget == up.budget) & IS_TO_SEND
    head = select(_ITS.batch).where(its).order_by(*_IN_TURN).limit(1).correlate(None)
    query = select(listings).where(its, _ITS.batch == head.scalar_subquery()).order_by(*_IN_TURN)
    rows = (await tx.execute(query.limit(writer.batch_sizes[up.budget]))).all()
    batch = [
        Due(Found.model_validate(r.found), r.should_show, r.shows, r.unsure, r.sales, r.again_at)
        for r in rows
    ]
    if not (limit := writer.revisions):
        return batch
    # Whether variations count apart is not known, so they are counted together.
    theirs = (_ITS.channel == up.channel) & among(_ITS.listing_id, (r.listing_id for r in rows))
    counted = select(_ITS.listing_id, func.sum(_revisions(limit.day_started(now)))).where(theirs)
    made = dict((await tx.execute(counted.group_by(_ITS.listing_id))).all())
    allowed = []
    for due in batch:
        if levels.may_revise(limit, made[due.found.listing_id], due.urgency):
            made[due.found.listing_id] += 1
            allowed.append(due)
        else:
            spent = (_ITS.channel == up.channel) & (_ITS.id == due.found.id)
            await _refuse(tx, spent, Reason.REVISIONS_SPENT, limit.day_ends(now))
    return allowed


def _revisions(day: datetime) -> ColumnElement[int]:
    return case((_ITS.revised_on == day, _ITS.revisions), else_=0)


def _ending(due: Due, result: Result, syncing: Syncing, now: datetime) -> dict[str, Any]:
    """An earlier turn's write may still be on its way, so its `again_at` stands."""
    retry_at = result.refusal and now + deciding.retry_delay(result.refusal, syncing)
    is_known = result.shows is not None
    return {
        "id": due.found.id,
        "shows": result.shows if is_known else due.shows,
        "unsure": due.unsure and not is_known,
        "sales": due.sales,
        "refusal": result.refusal,
        "detail": result.detail,
        "again_at": max(filter(None, (due.again_at, retry_at)), default=None),
    }


async def _refuse(
    tx: Transaction, which: ColumnElement[bool], refusal: Reason, until: datetime
) -> None:
    refused = {"refusal": refusal, "detail": None, "again_at": func.greatest(_ITS.again_at, until)}
    await tx.execute(update(listings).where(which).values(refused))


async def _set(tx: Transaction, key: str, *only_if: ColumnElement[bool], **values: object) -> bool:
    its = update(inventory_channels).where(_SHOP.channel == key, *only_if)
    return bool((await tx.execute(its.values(values))).rowcount)
