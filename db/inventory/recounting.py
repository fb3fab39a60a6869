"""Work through the pending recounts, and update what each listing should show."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Select, case, delete, exists, func, insert, select, update

from db.connections import channels as channel_rows
from db.database import Transaction, plan_afresh
from db.inventory import checks, listings, refreshing, stock
from db.locks import Lock, lock
from db.recounts import OF_A_CHANNEL, Trigger
from db.statements import among, as_arrays, in_seconds, insert_unnested
from db.tables import inventory_changes as changes
from db.tables import inventory_waits
from db.tables import listings as rows
from domain.connections.channels import State
from domain.inventory import listing_rules
from domain.inventory.records import ShopListing

# Every write waits while a step runs, so each is short.
_CHANGES_A_STEP = 2000
_RECOUNTED_A_STEP = 2000
_MATCHED_A_STEP = 1000
_CHANNELS_A_STEP = 10

_WAIT = insert_unnested(inventory_waits, "product", "at", "sell_out")
_WITH_GOODS = listings.STATES.add_columns(rows.c.found)


async def step(tx: Transaction, now: datetime) -> int:
    """Do some pending recounts and count them. The latest go first, so no sale waits for a load."""
    await lock(tx, Lock.LISTINGS)
    await plan_afresh(tx)
    latest = select(changes).order_by(changes.c.id.desc())
    served: list[Any] = []
    for which, most, serve in (
        (changes.c.product.is_not(None), _CHANGES_A_STEP, _serve_products),
        (changes.c.sku.is_not(None), _CHANGES_A_STEP, _serve_skus),
        (OF_A_CHANNEL, _CHANNELS_A_STEP, _serve_channels),
    ):
        if pending := (await tx.execute(latest.where(which).limit(most))).all():
            served += await serve(tx, pending, now)
    await tx.execute(delete(changes).where(among(changes.c.id, (each.id for each in served))))
    return len(served)


async def finish_measurements(tx: Transaction) -> None:
    """Record how long each change took, once its listings are sent. Drop one that reached none."""
    waits = inventory_waits.c
    its = rows.c.product == waits.product
    # The CASE hides the index of due listings. After a load the planner still takes that for
    # empty, and would read all of it for each wait.
    awaited = exists().where(its, case((listings.IS_TO_SEND, rows.c.since)) <= waits.at)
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


async def _serve_products(tx: Transaction, pending: Sequence[Any], now: datetime) -> list[Any]:
    """Recount as many products as fit in a step, and return the pending recounts that are done."""
    names = [each.product for each in pending]
    products = await _as_many_as_fit(tx, names, listings.drawing_on, _RECOUNTED_A_STEP)
    taken = [each for each in pending if each.product in products]
    began = {each.product: each.at for each in sorted(taken, key=lambda n: n.at, reverse=True)}
    moves = defaultdict(set)
    for each in taken:
        moves[each.channel, each.product].add(each.kind)
    found = await tx.execute(
        listings.STATES.add_columns(rows.c.takes_zero).where(listings.drawing_on(products))
    )
    stored = [(listings.state_in(row), row.takes_zero) for row in found]
    counted = await refreshing.recounted(tx, [it for it, _ in stored], now, began)
    changed, ended = [], set()
    waits: dict[tuple[str | None, datetime], bool] = defaultdict(bool)
    for (was, takes_zero), it in zip(stored, counted, strict=True):
        if it.should_show != was.should_show and it.live and it.since:
            waits[it.product, refreshing.since_of(it, began, now)] |= it.should_show == 0
        if kinds := moves.get((it.channel, it.product)):
            it = listing_rules.changed_at_shop(it, now, by_sale=Trigger.SALE in kinds)
            # Where a listing cannot be set to 0, selling its last unit ends it.
            ended |= {it.channel} if it.should_show == 0 and not takes_zero else set()
        changed += [it] * (it != was)
    await listings.save(tx, changed)
    await checks.want_soon(tx, ended, now)
    if opened := [{"product": p, "at": at, "sell_out": out} for (p, at), out in waits.items()]:
        await tx.execute(_WAIT, as_arrays(opened))
    await stock.announce_oversold(tx, products, now)
    return taken


async def _serve_skus(tx: Transaction, pending: Sequence[Any], now: datetime) -> list[Any]:
    def having(skus: Sequence[str]) -> ColumnElement[bool]:
        return among(rows.c.sku, skus)

    skus = await _as_many_as_fit(tx, [each.sku for each in pending], having, _MATCHED_A_STEP)
    await _rematch(tx, _WITH_GOODS.where(having(list(skus))), now)
    return [each for each in pending if each.sku in skus]


async def _serve_channels(tx: Transaction, pending: Sequence[Any], now: datetime) -> list[Any]:
    """Rematch channels' listings. A large shop is continued by a new pending recount."""
    served, room = [], _MATCHED_A_STEP
    for key, channel in (
        await channel_rows.get_many(tx, {each.channel for each in pending})
    ).items():
        if room <= 0:
            break
        served += (its := [each for each in pending if each.channel == key])
        kinds = {each.kind for each in its}
        # With its sync off, a channel keeps the listings that somebody has asked to have read.
        is_switched_off = Trigger.RELOCATED in kinds and Trigger.CHECK not in kinds
        has_ended = not channel.syncs_inventory and (
            is_switched_off or channel.state is State.CLOSED
        )
        if Trigger.RELOCATED in kinds or has_ended:
            await listings.forget(tx, key)
        if has_ended:
            await checks.forget(tx, key)
            continue
        await checks.enrol(tx, key, now, anew=kinds != {Trigger.SETTINGS})
        later = (rows.c.channel == key) & (rows.c.id > min(each.after or "" for each in its))
        ids = await _rematch(tx, _WITH_GOODS.where(later).order_by(rows.c.id).limit(room), now)
        if (room := room - len(ids)) <= 0:
            remainder = {"kind": Trigger.SETTINGS, "channel": key, "after": ids[-1], "at": now}
            await tx.execute(insert(changes).values(remainder))
    return served


async def _rematch(tx: Transaction, query: Select[*tuple[Any, ...]], now: datetime) -> list[str]:
    """Rematch and recount the query's listings, and return their ids."""
    some = [
        (listings.state_in(row), ShopListing.model_validate(row.found))
        for row in await tx.execute(query)
    ]
    theirs = await channel_rows.get_many(tx, {it.channel for it, _ in some})
    after = await refreshing.recounted(tx, await refreshing.rematched(tx, some, theirs), now)
    await listings.save(tx, (it for it, (was, _) in zip(after, some, strict=True) if it != was))
    return [it.id for it in after]


async def _as_many_as_fit(
    tx: Transaction,
    names: Sequence[str],
    theirs: Callable[[Sequence[str]], ColumnElement[bool]],
    room: int,
) -> set[str]:
    """Return the first few of these, whose listings a step has room for. That is at least one."""
    names = list(dict.fromkeys(names))
    while len(names) > 1:
        found = select(rows.c.id).where(theirs(names)).limit(room + 1).subquery()
        if (await tx.scalar(select(func.count()).select_from(found)) or 0) <= room:
            break
        names = names[: len(names) // 2]
    return set(names)
