"""Begin and end write batches: one call's worth of a channel's listings, most urgent first."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, case, exists, func, select, tuple_, update

from db import jobs
from db.connections import channels as channel_rows
from db.database import Transaction
from db.inventory import checks, listings, refreshing
from db.inventory.listings import HOW_URGENT, IS_TAKEN_OVER, IS_TO_SEND
from db.jobs import Claim, Job, JobKind
from db.locks import Lock, lock
from db.recounts import OF_A_CHANNEL, Trigger
from db.statements import among
from db.tables import channels, inventory_changes, inventory_channels
from db.tables import jobs as job_rows
from db.tables import listings as rows
from domain.budgets import DailyLimit
from domain.connections.access import Permission
from domain.connections.channels import Channel
from domain.inventory import deciding, levels, listing_rules
from domain.inventory.deciding import DueListing
from domain.inventory.levels import Urgency
from domain.inventory.records import InventoryReason, InventorySettings, Result, ShopListing
from domain.platforms import InventoryWriter
from domain.values import LONG_AGO

_ITS, _SHOP, _JOB = rows.c, inventory_channels.c, job_rows.c
_SENDS = _JOB.kind == JobKind.SEND_LEVELS
_BY_URGENCY = (HOW_URGENT, _ITS.likelihood.desc())
# This many of the most urgent listings are enough to choose a round's channels.
_LOOKED_AT = 500
_RETRIED_AT_ONCE = 2000
_IS_RELOCATED = exists().where(
    OF_A_CHANNEL,
    inventory_changes.c.channel == _JOB.subject,
    inventory_changes.c.kind == Trigger.RELOCATED,
)
_IS_BEHIND = exists().select_from(inventory_changes).correlate(None).label("is_behind")


@dataclass(frozen=True, slots=True)
class Waiting:
    urgency: Urgency
    channel: str
    budget: str


@dataclass(frozen=True, slots=True)
class WriteBatch:
    """A write batch allows its listings to be written until `send_by`."""

    channel: Channel
    claim: Claim
    send_by: datetime
    batch: Sequence[DueListing]
    polled_at: datetime | None


@dataclass(frozen=True, slots=True)
class Setback:
    """A setback describes a call that failed, and says when its shop is tried again."""

    error: str
    retry_at: datetime
    # These listings may have caused the failure.
    ids: Collection[str]
    # Those listings are the cause, so the shop's others need not wait for them.
    alone: bool


async def next_up(
    tx: Transaction, allowed: Mapping[str, Urgency], busy: Collection[str], now: datetime
) -> list[Waiting]:
    """Return each waiting channel once. `allowed` has the lowest urgency that a budget admits."""
    free = select(_JOB.subject).where(_is_free(now), ~among(_JOB.subject, busy))
    heads: list[Any] = []
    for budget, least in allowed.items():
        its = (IS_TO_SEND, _ITS.budget == budget, int(least) >= HOW_URGENT, _ITS.channel.in_(free))
        query = select(HOW_URGENT, -_ITS.likelihood, _ITS.channel, _ITS.budget).where(*its)
        heads += await tx.execute(query.order_by(*_BY_URGENCY).limit(_LOOKED_AT))
    first: dict[str, Waiting] = {}
    for urgency, _, key, budget in sorted(heads):
        first.setdefault(key, Waiting(Urgency(urgency), key, budget))
    return list(first.values())


async def begin(
    tx: Transaction, up: Waiting, writer: InventoryWriter, syncing: InventorySettings, now: datetime
) -> WriteBatch | None:
    await lock(tx, Lock.LISTINGS, shared=True)
    its = select(_SHOP.polled_at, _IS_BEHIND).where(_SHOP.channel == up.channel)
    its = its.where(_JOB.subject == _SHOP.channel, _is_free(now))
    shop = (await tx.execute(its.with_for_update(key_share=True))).first()
    channel = await channel_rows.get(tx, up.channel)
    if shop is None:
        return None
    if channel.sends_inventory and (refusal := await _refusal_of(tx, channel)):
        await refuse_all(tx, channel.key, refusal, syncing, now)
        return None
    batch = await _batch(tx, up, writer.batch_sizes[up.budget])
    if (shop.is_behind or not channel.sends_inventory) and await _refresh(tx, channel, batch, now):
        return None
    if writer.revisions:
        batch = await _within_revisions(tx, batch, writer.revisions, now)
    if not batch:
        return None
    send_by = now + timedelta(seconds=writer.timeout_seconds + syncing.send_within_seconds)
    landed_by = send_by + timedelta(seconds=writer.timeout_seconds + syncing.settle_seconds)
    day = writer.revisions.day_started(now) if writer.revisions else None
    await listings.save(
        tx, (listing_rules.begun(due.listing, landed_by, day, now) for due in batch)
    )
    claim = await jobs.claim(tx, Job(JobKind.SEND_LEVELS, channel.key), now, until=send_by)
    return WriteBatch(channel, claim, send_by, batch, shop.polled_at) if claim else None


async def after_poll(
    tx: Transaction, write: WriteBatch, began: datetime, now: datetime
) -> dict[str, int]:
    """Record a poll of the batch's channel. Return, by id, what its listings should now show."""
    its = update(inventory_channels).where(_SHOP.channel == write.channel.key)
    await tx.execute(its.values(polled_at=func.greatest(_SHOP.polled_at, began)))
    counted = await refreshing.recounted(tx, [due.listing for due in write.batch], now)
    return {it.id: it.should_show for it in counted if it.should_show is not None}


async def end(
    tx: Transaction,
    write: WriteBatch,
    results: Mapping[str, Result],
    failure: Setback | None,
    syncing: InventorySettings,
    now: datetime,
) -> bool:
    """Store results. Listings without one stay unconfirmed. Return False if the claim was lost."""
    key, before = write.channel.key, {due.found.id: due.listing for due in write.batch}
    await checks.lock_shop(tx, key)
    if not await (
        jobs.fail(tx, write.claim, failure.error, failure.retry_at)
        if failure
        else jobs.finish(tx, write.claim, LONG_AGO)
    ):
        return False
    ended = []
    for it in await listings.lock(tx, listings.named(key, before)):
        if result := results.get(it.id):
            it = listing_rules.ended(it, before[it.id], result, syncing, now)
        if failure and it.id in failure.ids and it.should_show == before[it.id].should_show:
            it = listing_rules.failed(it, failure.error, syncing, now, alone=failure.alone)
        ended.append(it)
    await listings.save(tx, ended)
    if any(result.refusal in deciding.CALLS_FOR_A_CHECK for result in results.values()):
        await checks.want_soon(tx, [key], now)
    return True


async def refuse_all(
    tx: Transaction, key: str, refusal: InventoryReason, syncing: InventorySettings, now: datetime
) -> None:
    """Mark the channel's due listings as refused. If there are many, later batches do the rest."""
    due = listings.STATES.where(_ITS.channel == key, IS_TO_SEND).limit(_RETRIED_AT_ONCE)
    theirs = await listings.lock_those_free(tx, due)
    await listings.save(
        tx, (listing_rules.refused_with_its_shop(it, refusal, syncing, now) for it in theirs)
    )


async def take_up_again(tx: Transaction, budgets: Collection[str], now: datetime) -> None:
    """Retry the listings whose refusal has run out, or whose lost write would have landed."""
    await lock(tx, Lock.LISTINGS, shared=True)
    due = listings.STATES.where(_ITS.again_at <= now, among(_ITS.budget, budgets))
    theirs = await listings.lock_those_free(tx, due.limit(_RETRIED_AT_ONCE))
    await listings.save(tx, (listing_rules.retried(it, now) for it in theirs))


async def next_due(tx: Transaction, budgets: Collection[str], now: datetime) -> datetime | None:
    """Return when a listing that waits for a time, or for its shop, can next be tried."""
    theirs = among(_ITS.budget, budgets)
    waiting = exists().where(_ITS.channel == _JOB.subject, theirs, IS_TO_SEND)
    backed_off = select(func.min(_JOB.due_at)).where(_SENDS, _JOB.due_at > now, waiting)
    again = select(func.min(_ITS.again_at)).where(theirs, _ITS.again_at.is_not(None))
    at: datetime | None = await tx.scalar(
        select(func.least(backed_off.scalar_subquery(), again.scalar_subquery()))
    )
    return at


async def has_work(tx: Transaction, budgets: Collection[str], now: datetime) -> bool:
    theirs = among(_ITS.budget, budgets)
    some = exists().where(theirs, IS_TO_SEND) | exists().where(theirs, _ITS.again_at <= now)
    return bool(await tx.scalar(select(some)))


def _is_free(now: datetime) -> ColumnElement[bool]:
    return _SENDS & (_JOB.due_at <= now) & ~_IS_RELOCATED


async def _refusal_of(tx: Transaction, channel: Channel) -> InventoryReason | None:
    if not channel.reaches_listings:
        return InventoryReason.CHANNEL_STOPPED
    # An account may become known only after its second channel has gone live.
    if aliases := channel.account.aliases:
        twins = await channel_rows.concerned(tx, (), aliases)
        if any(_rank(each) < _rank(channel) for each in twins if each.sends_inventory):
            return InventoryReason.SECOND_WRITER
    if channel.zeroing_since and await tx.scalar(
        select(IS_TAKEN_OVER).where(channels.c.key == channel.key)
    ):
        return InventoryReason.SECOND_WRITER
    return InventoryReason.PERMISSION_MISSING if channel.lacks(Permission.INVENTORY) else None


def _rank(writer: Channel) -> tuple[bool, datetime, str]:
    return writer.zeroing_since is not None, writer.connected_at, writer.key


async def _batch(tx: Transaction, up: Waiting, size: int) -> list[DueListing]:
    """Return the most urgent listing, and others that fit its call and have failed as often."""
    its = (_ITS.channel == up.channel) & (_ITS.budget == up.budget) & IS_TO_SEND
    order = (HOW_URGENT, _ITS.failures, _ITS.likelihood.desc())
    head = select(_ITS.batch, _ITS.failures).where(its).order_by(*order).limit(1)
    # As a join, the head could be looked up again for each of the shop's listings.
    is_alike = tuple_(_ITS.batch, _ITS.failures) == head.correlate(None).scalar_subquery()
    alike = listings.STATES.add_columns(_ITS.found).where(its, is_alike)
    # Twice as many are read, since a batch that has failed may be cut to half of them.
    first = alike.order_by(*order).limit(2 * size)
    found = (await tx.execute(first.with_for_update(key_share=True, of=rows))).all()
    taken = found[: deciding.batch_size(len(found), found[0].failures, size)] if found else []
    return [
        DueListing(ShopListing.model_validate(row.found), listings.state_in(row)) for row in taken
    ]


async def _refresh(
    tx: Transaction, channel: Channel, batch: Sequence[DueListing], now: datetime
) -> bool:
    """Bring a batch up to date ahead of the recount. Return whether that changed any of it.

    So no write follows an old portfolio or an old count, and none waits for another's recount.
    """
    goods = [(due.listing, due.found) for due in batch]
    after = await refreshing.recounted(
        tx, await refreshing.rematched(tx, goods, {channel.key: channel}), now
    )
    changed = [it for it, due in zip(after, batch, strict=True) if it != due.listing]
    await listings.save(tx, changed)
    return bool(changed)


async def _within_revisions(
    tx: Transaction, batch: Sequence[DueListing], limit: DailyLimit, now: datetime
) -> list[DueListing]:
    """Refuse what is over a listing's daily revisions. To be safe, variations count together."""
    if not batch:
        return []
    ids = among(_ITS.listing_id, (due.found.listing_id for due in batch))
    today = func.sum(case((_ITS.revised_on == limit.day_started(now), _ITS.revisions), else_=0))
    counted = select(_ITS.listing_id, today).where(_ITS.channel == batch[0].listing.channel, ids)
    made = dict((await tx.execute(counted.group_by(_ITS.listing_id))).all())
    allowed, spent = [], []
    for due in batch:
        if levels.may_revise(limit, made[due.found.listing_id], due.listing.urgency):
            made[due.found.listing_id] += 1
            allowed.append(due)
        else:
            spent.append(
                listing_rules.refused(
                    due.listing, InventoryReason.REVISIONS_SPENT, limit.day_ends(now)
                )
            )
    await listings.save(tx, spent)
    return allowed
