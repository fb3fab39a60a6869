"""One step of comparing a channel with its shop: read a page, store it, and note the place."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

import structlog
from temporalio import activity

from activities.shops import Shop, Shops
from activities.slots import NoSlot, Slots
from db.connections import channels
from db.database import Database, Transaction
from db.sales import orders
from db.shops import products, reconciliations, refetches
from db.shops.reconciliations import Step
from domain import work
from domain.channels import Catalogue, Channel, moment_of_connection
from domain.errors import (
    AccessDenied,
    AccessRevoked,
    EndlessList,
    Misconfigured,
    PlatformUnavailable,
)
from domain.inbox import Unusable
from domain.notices import Kind, Refetch
from domain.orders import FoundBy, Sighting
from domain.products import ProductNews, ProductRemoval
from domain.reconciliation import Cause, Nightly, Run, Stage
from domain.run_notes import Note, RunTrouble
from domain.values import duration
from domain.work import ChannelRef, Progress
from scheduling.signals import Signals

log = structlog.get_logger()

_CHECKS_A_STEP = 20
_ORDERS_CHECKED_BY_ID = timedelta(days=60)
_DOING = {
    Stage.SUBSCRIPTIONS: "checking the shop's webhooks",
    Stage.ORDERS: "comparing orders",
    Stage.PRODUCTS: "comparing products",
    Stage.MISSING: "asking about the products that were not listed",
}


@dataclass(frozen=True, slots=True)
class _Reading:
    # The run as it will be once this is stored.
    run: Run
    orders: Sequence[Sighting] = ()
    products: Sequence[ProductNews] = ()
    denied: bool = False


@dataclass(frozen=True)
class ReconcileActivities:
    db: Database
    shops: Shops
    signals: Signals
    nightly: Nightly
    slots: Slots

    @activity.defn
    async def reconcile_step(self, of: ChannelRef) -> Progress:
        try:
            with ExitStack() as slot:
                return await self._step(of, slot)
        except NoSlot as full:
            return Progress(move=full.move)

    async def _step(self, of: ChannelRef, slot: ExitStack) -> Progress:
        async with self.db.transaction() as tx:
            step = await reconciliations.claim(tx, of.channel, self.nightly, datetime.now(UTC))
            if not isinstance(step, Step):
                return Progress.until(step, datetime.now(UTC))
            failing = step.channel.last_error is not None
            slot.enter_context(self.slots.one_of(step.channel.platform, failing=failing))
            shop = await self.shops.open(tx, step.channel, "reconcile")
        try:
            return await self._store(shop, step, await self._read(shop, step.run))
        except (AccessDenied, EndlessList) as error:
            return await self._store(shop, step, _Reading(step.run.denied(str(error)), denied=True))
        except AccessRevoked as error:
            ours = await self.shops.park(shop, error)
            parked = Progress(again_in_seconds=0, note=Note.parked(error))
            return await self._fail(step, ours) if ours else parked
        except (PlatformUnavailable, Misconfigured) as error:
            return await self._fail(step, error)

    async def _read(self, shop: Shop, run: Run) -> _Reading:
        source, access = shop.source, shop.access
        match run.stage:
            case Stage.SUBSCRIPTIONS:
                made = await source.subscribe(access)
                drift = {
                    "subscriptions_added": made.created,
                    "subscriptions_restored": made.restored,
                }
                return _Reading(run.noting(*made.problems, drift=drift).going_on())
            case Stage.ORDERS:
                # An order that has not changed since the last run was found by an earlier one.
                and_open = run.cause is not Cause.NIGHTLY
                sighted = await source.orders(
                    access, run.orders_since, run.cursor, and_open=and_open
                )
                return _Reading(run.past("orders", sighted), orders=sighted.items)
            case Stage.PRODUCTS if access.channel.catalogue is Catalogue.NONE:
                return _Reading(run.going_on())
            case Stage.PRODUCTS:
                listed = await source.products(access, run.cursor)
                return _Reading(run.past("products", listed), products=listed.items)
            case _:
                return await self._check_missing(shop, run)

    async def _check_missing(self, shop: Shop, run: Run) -> _Reading:
        """A search can lag and a list can shift, so absence from the scan is only a suspicion."""
        channel = shop.access.channel
        follows = channel.catalogue is not Catalogue.NONE
        async with self.db.transaction() as tx:
            since = run.started_at if follows else None
            ids = await products.unseen(tx, channel.key, since, run.cursor or "", _CHECKS_A_STEP)
        news = []
        for id_ in ids:
            try:
                gone = ProductRemoval(id_, datetime.now(UTC))
                news.append(await shop.source.product(shop.access, id_) if follows else gone)
            except Unusable as error:
                run = run.noting(f"A product could not be read ({error}).")
        run = run.noting(checked={"products_by_id": len(ids)})
        return _Reading(
            run.going_on(ids[-1] if len(ids) == _CHECKS_A_STEP else None), products=news
        )

    async def _store(self, shop: Shop, step: Step, reading: _Reading) -> Progress:
        async with self.db.transaction() as tx:
            if (channel := await reconciliations.still_claimed(tx, step)) is None:
                return Progress(again_in_seconds=0)
            drift, doubts = await self._repair(tx, channel, reading)
            run, now = reading.run.noting(drift=drift), datetime.now(UTC)
            compared = step.run.stage is Stage.ORDERS and run.stage is not Stage.ORDERS
            if compared and not reading.denied:
                await reconciliations.note_orders_compared(tx, channel.key, run.started_at)
                await _catch_up(tx, channel.key, now)
                unlisted = await _unlisted_orders(tx, shop, run)
                run, doubts = run.noting(checked={"orders_by_id": len(unlisted)}), doubts + unlisted
            await refetches.request(tx, [(channel.key, what) for what in doubts], now)
            more = await reconciliations.advance(tx, channel.key, run, self.nightly, now)
        if doubts:
            self.signals.wake_soon([work.refetch_job(channel.key)])
        if run.stage is None:
            log.info("reconcile.done", channel=channel.key, cause=run.cause, drift=run.drift)
        read = len(reading.orders) + len(reading.products)
        return Progress(read, 0 if more else None, note=_note(run))

    async def _repair(
        self, tx: Transaction, channel: Channel, reading: _Reading
    ) -> tuple[Counter[str], list[Refetch]]:
        drift: Counter[str] = Counter()
        doubts = []
        if reading.orders:
            stored = await self.shops.store_orders(tx, channel, reading.orders, FoundBy.RECONCILE)
            drift["orders_added"] = sum(not record.steps for record in stored.before.values())
            drift["orders_changed"] = len(stored.changed()) - drift["orders_added"]
            doubts += [Refetch(Kind.ORDER, id_) for id_ in stored.in_doubt]
            if reading.run.cause in (Cause.NIGHTLY, Cause.MANUAL):
                await _note_missed_webhooks(tx, channel, stored)
        results = await self.shops.store_products(tx, channel, reading.products)
        drift.update(merged.change.value for merged in results if merged.change)
        doubts += [
            Refetch(Kind.PRODUCT, news.platform_product_id)
            for news, merged in zip(reading.products, results, strict=True)
            if merged.in_doubt
        ]
        drift["products_in_doubt"] = sum(merged.in_doubt for merged in results)
        return drift, doubts

    async def _fail(self, step: Step, error: PlatformUnavailable | Misconfigured) -> Progress:
        log.warning("reconcile.failed", channel=step.channel.key, reason=str(error))
        asked = error.retry_after_seconds if isinstance(error, PlatformUnavailable) else 0
        async with self.db.transaction() as tx:
            if await reconciliations.still_claimed(tx, step) is None:
                return Progress(again_in_seconds=0)
            await reconciliations.shrink_pages(tx, step.channel.key, error)
            delay = await reconciliations.fail(
                tx, step, str(error), asked, self.nightly, datetime.now(UTC)
            )
        told = f"The stage {step.run.stage} failed, and is tried again in "
        note = Note(f"{told}{duration(delay.total_seconds())}: {error}", RunTrouble.FAILING)
        return Progress(again_in_seconds=delay.total_seconds(), note=note)


def _note(run: Run) -> Note:
    stands = f"At the stage {run.stage}: {_DOING[run.stage]}" if run.stage else "Finished"
    repaired = f"Differences repaired: {sum(run.drift.values()):,}."
    if run.refusal:
        return Note(f"{stands}. {repaired} It skipped {run.refusal}", RunTrouble.FAILING)
    return Note(f"{stands}. {repaired}")


async def _note_missed_webhooks(tx: Transaction, channel: Channel, stored: orders.Stored) -> None:
    """A channel that is not polled gets such orders only once a night."""
    since = moment_of_connection(max(channel.added_at, channel.installed_at))
    if channel.next_poll_at is None and any(
        record.order and record.order.placed_at >= since and not stored.before[id_].steps
        for id_, record in stored.records.items()
    ):
        channel = await channels.get(tx, channel.key)
        await channels.save(tx, replace(channel, webhooks_missed_at=datetime.now(UTC)))


async def _unlisted_orders(tx: Transaction, shop: Shop, run: Run) -> list[Refetch]:
    """Neither a deletion, a hold nor its release need count as a change to its order."""
    key, since = shop.access.channel.key, run.started_at - _ORDERS_CHECKED_BY_ID
    if shop.source.lists_open_orders:
        ids = await orders.open_and_unseen(tx, shop.access.channel, run.started_at, since)
    else:
        ids = await orders.on_hold(tx, key, since, run.started_at)
    return [Refetch(Kind.ORDER, id_) for id_ in ids]


async def _catch_up(tx: Transaction, key: str, now: datetime) -> None:
    """The stored orders are now up to date, so those that were held for that can be judged."""
    channel = await channels.get(tx, key)
    if channel.catching_up:
        channel = replace(channel, catching_up=False)
        await channels.save(tx, channel)
        await orders.judge_again(tx, channel, now)
