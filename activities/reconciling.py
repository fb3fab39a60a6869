"""Run one step of comparing a channel with its shop: read a page, store it, and save the cursor."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

import structlog
from temporalio import activity

from activities import probing
from db import recounts
from db.calling import Caller
from db.connections import channels
from db.database import Database, Transaction
from db.sales import orders, storing
from db.shops import products, reconciliations, refetches
from db.shops.reconciliations import RunStep
from domain.connections.channels import Catalogue, Channel, moment_of_connection
from domain.connections.tokens import Access
from domain.failures import CallFailed, Failure
from domain.intake.inbox import Unusable
from domain.intake.notices import Kind, Refetch
from domain.orders import FoundBy, Sighting
from domain.platforms import ShopSource
from domain.sales.verdicts import Discovery
from domain.shops.products import ProductNews, ProductRemoval
from domain.shops.reconciliation import Cause, Nightly, Run, Stage, Subscribed
from domain.values import duration
from domain.work import ChannelRef, Progress, wakeups
from domain.work.run_status import RunStatus, RunTrouble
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
    # The run as it will be once this reading is stored.
    run: Run
    orders: Sequence[Sighting] = ()
    products: Sequence[ProductNews] = ()
    denied: bool = False
    subscribed: Subscribed | None = None


@dataclass(frozen=True)
class ReconcileActivities:
    db: Database
    caller: Caller
    signals: Signals
    nightly: Nightly

    @activity.defn
    async def reconcile_step(self, of: ChannelRef) -> Progress:
        async with self.db.transaction() as tx:
            step = await reconciliations.claim(tx, of.channel, self.nightly, datetime.now(UTC))
            if not isinstance(step, RunStep):
                return Progress.until(step, datetime.now(UTC))
            call = await self.caller.open(tx, step.channel, "reconcile")
            call.largest_page = await reconciliations.largest_page(tx, of.channel)
        try:
            async with call as access:
                reading = await self._read(call.shop, access, step.run)
        except CallFailed as failure:
            if failure.kind not in (Failure.DENIED, Failure.UNUSABLE):
                return await self._fail(step, failure)
            reading = _Reading(step.run.denied(str(failure)), denied=True)
        return await self._store(call.shop, step, reading)

    async def _read(self, source: ShopSource, access: Access, run: Run) -> _Reading:
        match run.stage:
            case Stage.SUBSCRIPTIONS:
                made = await source.subscribe(access)
                drift = {
                    "subscriptions_added": made.created,
                    "subscriptions_restored": made.restored,
                }
                run = run.adding(*made.problems, drift=drift).going_on()
                return _Reading(run, subscribed=made)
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
                return await self._check_missing(source, access, run)

    async def _check_missing(self, source: ShopSource, access: Access, run: Run) -> _Reading:
        """Look up unlisted products by id, since a search can lag and a list's pages can shift."""
        channel = access.channel
        follows = channel.catalogue is not Catalogue.NONE
        async with self.db.transaction() as tx:
            since = run.started_at if follows else None
            ids = await products.unseen(tx, channel.key, since, run.cursor or "", _CHECKS_A_STEP)
        news = []
        for id_ in ids:
            try:
                gone = ProductRemoval(id_, datetime.now(UTC))
                news.append(await source.product(access, id_) if follows else gone)
            except Unusable as error:
                run = run.adding(f"A product could not be read ({error}).")
        run = run.adding(checked={"products_by_id": len(ids)})
        return _Reading(
            run.going_on(ids[-1] if len(ids) == _CHECKS_A_STEP else None), products=news
        )

    async def _store(self, source: ShopSource, step: RunStep, reading: _Reading) -> Progress:
        async with self.db.transaction() as tx:
            if (channel := await reconciliations.still_claimed(tx, step)) is None:
                return Progress(again_in_seconds=0)
            if reading.subscribed:
                channel = await _record_services(tx, channel, reading.subscribed)
            drift, wanted = await self._repair(tx, channel, reading)
            run, now = reading.run.adding(drift=drift), datetime.now(UTC)
            compared = step.run.stage is Stage.ORDERS and run.stage is not Stage.ORDERS
            if compared and not reading.denied:
                await reconciliations.record_orders_compared(tx, channel.key, run.started_at)
                await _catch_up(tx, channel.key, now)
                unlisted = await _unlisted_orders(tx, source, channel, run)
                run, wanted = run.adding(checked={"orders_by_id": len(unlisted)}), wanted + unlisted
            await refetches.request(tx, [(channel.key, what) for what in wanted], now)
            more = await reconciliations.advance(tx, step, run, self.nightly, now)
        if wanted:
            self.signals.wake_soon([wakeups.refetch(channel.ref)])
        if run.stage is None:
            log.info("reconcile.done", channel=channel.key, cause=run.cause, drift=run.drift)
            await probing.probe(self.caller, channel.key)
        read = len(reading.orders) + len(reading.products)
        return Progress(read, 0 if more else None, note=_run_status(run))

    async def _repair(
        self, tx: Transaction, channel: Channel, reading: _Reading
    ) -> tuple[Counter[str], list[Refetch]]:
        drift: Counter[str] = Counter()
        wanted, polling, now = [], self.caller.polling, datetime.now(UTC)
        if reading.orders:
            discovery = Discovery.at_shop(channel, FoundBy.RECONCILE, polling, now)
            stored = await storing.store(tx, channel, reading.orders, discovery, polling)
            drift["orders_added"] = sum(not record.steps for record in stored.before.values())
            drift["orders_changed"] = len(stored.changed()) - drift["orders_added"]
            wanted += [Refetch(Kind.ORDER, id_) for id_ in stored.needs_refetch]
            if reading.run.cause in (Cause.NIGHTLY, Cause.MANUAL):
                await _record_missed_webhooks(tx, channel, stored)
        results = await products.store(
            tx, [(channel, p) for p in reading.products], now, fetched=True
        )
        drift.update(merged.change.value for merged in results if merged.change)
        wanted += [
            Refetch(Kind.PRODUCT, news.platform_product_id)
            for news, merged in zip(reading.products, results, strict=True)
            if merged.needs_refetch
        ]
        drift["products_in_doubt"] = sum(merged.needs_refetch for merged in results)
        return drift, wanted

    async def _fail(self, step: RunStep, failure: CallFailed) -> Progress:
        async with self.db.transaction() as tx:
            if await reconciliations.still_claimed(tx, step) is None:
                return Progress(again_in_seconds=0, note=RunStatus.of(failure))
            delay = await reconciliations.fail(tx, step, failure, self.nightly, datetime.now(UTC))
        seconds = delay.total_seconds()
        text = f"The stage {step.run.stage} failed, and is tried again in {duration(seconds)}"
        status = RunStatus(f"{text}: {failure}", RunTrouble.FAILING)
        return Progress(again_in_seconds=seconds, note=status)


def _run_status(run: Run) -> RunStatus:
    stage = f"At the stage {run.stage}: {_DOING[run.stage]}" if run.stage else "Finished"
    repaired = f"Differences repaired: {sum(run.drift.values()):,}."
    if run.refusal:
        return RunStatus(f"{stage}. {repaired} It skipped {run.refusal}", RunTrouble.FAILING)
    return RunStatus(f"{stage}. {repaired}")


async def _record_services(tx: Transaction, before: Channel, found: Subscribed) -> Channel:
    channel = replace(before, routes_to_services=found.routes_to_services)
    if found.service_location not in (None, before.service_location):
        since = before.service_from or moment_of_connection(datetime.now(UTC))
        channel = replace(channel, service_location=found.service_location, service_from=since)
        await recounts.for_channels(tx, recounts.Trigger.RELOCATED, [channel.key])
    if channel != before:
        await channels.save(tx, channel)
    return channel


async def _record_missed_webhooks(
    tx: Transaction, channel: Channel, stored: storing.Stored
) -> None:
    """Record missed webhooks, since an unpolled channel gets such orders only once a night."""
    since = moment_of_connection(max(channel.added_at, channel.installed_at))
    if channel.next_poll_at is None and any(
        record.order and record.order.placed_at >= since and not stored.before[id_].steps
        for id_, record in stored.records.items()
    ):
        channel = await channels.get(tx, channel.key)
        await channels.save(tx, replace(channel, webhooks_missed_at=datetime.now(UTC)))


async def _unlisted_orders(
    tx: Transaction, source: ShopSource, channel: Channel, run: Run
) -> list[Refetch]:
    """Return orders to check by id: a deletion, hold or release may not count as a change."""
    since = run.started_at - _ORDERS_CHECKED_BY_ID
    if source.lists_open_orders:
        ids = await orders.open_and_unseen(tx, channel, run.started_at, since)
    else:
        ids = await orders.on_hold(tx, channel.key, since, run.started_at)
    return [Refetch(Kind.ORDER, id_) for id_ in ids]


async def _catch_up(tx: Transaction, key: str, now: datetime) -> None:
    """Judge the orders that were held back until the stored orders were up to date."""
    channel = await channels.get(tx, key)
    if channel.catching_up:
        channel = replace(channel, catching_up=False)
        await channels.save(tx, channel)
        await orders.judge_again(tx, channel, now)
