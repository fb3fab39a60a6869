"""Run the task queues. Start as many of these processes as the work needs."""

import asyncio
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Any

import structlog
from temporalio.client import Client
from temporalio.worker import Worker

from activities.checking_listings import ListingActivities
from activities.delivering import DeliverActivities
from activities.guard import ActivityGuard
from activities.inbox import InboxActivities
from activities.notifying import NotifyActivities
from activities.patrolling import PatrolActivities
from activities.polling import PollActivities
from activities.pruning import PruneActivities
from activities.reconciling import ReconcileActivities
from activities.recounting import RecountActivities
from activities.refetching import RefetchActivities
from activities.run_status import StatusInterceptor
from activities.sending_levels import LevelActivities
from activities.ship_line import ShipLineActivities
from activities.shipping import ShipActivities
from activities.sweeping import SweepActivities
from domain.intake.inbox import LANES
from domain.monitoring.restocks import Judge
from domain.outbox.endpoints import MAX_ENDPOINTS
from domain.polling.tiers import Tier
from domain.work import Swept, names
from runtime import evicting, process, relay, watchdog
from runtime.pausing import work_while_reachable
from runtime.queues import BUSY_POLLERS, USUAL_POLLERS, new_worker
from runtime.services import Services
from scheduling import schedules
from scheduling.client import connect_when_up
from scheduling.signals import Signals
from workflows import background
from workflows.channel_poll import ChannelPollWorkflow
from workflows.channel_tier import ChannelTierWorkflow
from workflows.prune import PruneWorkflow
from workflows.ship_order import ShipOrderWorkflow
from workflows.stock_patrol import StockPatrolWorkflow
from workflows.sweep import SweepWorkflow

log = structlog.get_logger()

# A patrol keeps its slot for its whole run, and mostly waits for the rate limiter.
PATROL_SLOTS = 200
WORKFLOWS = (
    *(ChannelTierWorkflow, ChannelPollWorkflow, ShipOrderWorkflow, StockPatrolWorkflow),
    *(SweepWorkflow, PruneWorkflow, *background.ALL),
)


def build_workers(services: Services, temporal: Client, signals: Signals) -> list[Worker]:
    """Return a worker for each task queue, which is the only way to reserve slots for its work."""
    platforms, polls = list(services.platforms), services.settings.concurrent_polls
    with_shops = [name for name in platforms if services.platforms[name].shop_source]
    queues = [
        # Each row is a queue, its number of activity slots, and the platforms with their own copy.
        # Such a platform still uses the common queue for its failing channels. Shops that begin
        # to hang all at once can fill their platform's queue, until their first tries have failed.
        (names.POLL_QUEUE, polls, platforms),
        (names.SHIP_QUEUE, 200, platforms),
        (names.BATCH_QUEUE, 20, with_shops),
        (names.LISTINGS_QUEUE, 20, []),
        (names.INBOX_QUEUE, LANES + len(Swept) + len(Tier), []),
        (names.INVENTORY_QUEUE, len(platforms) + 10, []),
        (names.DELIVERY_QUEUE, MAX_ENDPOINTS, []),
        (names.PATROL_QUEUE, PATROL_SLOTS, []),
        (names.BATCH_PATROL_QUEUE, PATROL_SLOTS, []),
    ]
    # Every worker can run anything, so a run continues on the queue that an old release chose.
    worker = partial(
        new_worker,
        temporal,
        workflows=WORKFLOWS,
        activities=_activities(services, temporal, signals),
        interceptors=[StatusInterceptor(signals.labels), ActivityGuard()],
        graceful_shutdown_timeout=timedelta(seconds=services.settings.stop_grace_seconds),
    )
    return [
        worker(
            names.platform_queue(queue, platform),
            BUSY_POLLERS if platform and queue != names.BATCH_QUEUE else USUAL_POLLERS,
            max_concurrent_activities=slots,
        )
        for queue, slots, theirs in queues
        for platform in ("", *theirs)
    ]


def _activities(services: Services, temporal: Client, signals: Signals) -> list[Callable[..., Any]]:
    settings, db, caller = services.settings, services.db, services.caller
    platforms, sources, polling = services.platforms, services.sources, settings.polling
    polls = PollActivities(db, caller, platforms, polling, signals.labels)
    shipping = ShipActivities(db, caller, platforms, settings.shipments)
    judge = Judge(settings.screen, settings.alerts)
    notifying = NotifyActivities(db, services.cipher, sources, services.notifier, settings.alerts)
    listings = ListingActivities(db, caller, signals, settings.reconcile, settings.inventory)
    return [
        *(polls.find_due_channels, polls.poll_channel),
        *(shipping.read_and_write, shipping.record_ending, shipping.write_to_platform),
        ShipLineActivities(db, signals).start_next_orders,
        InboxActivities(db, platforms, signals, polling, settings.inbox).drain_lane,
        RefetchActivities(db, caller, settings.inbox).refetch,
        ReconcileActivities(db, caller, signals, settings.reconcile).reconcile_step,
        RecountActivities(db, platforms, signals).recount,
        LevelActivities(db, caller, settings.inventory).send_levels,
        listings.check_listings,
        DeliverActivities(db, services.cipher, settings.delivery).deliver,
        PatrolActivities(db, sources, judge, temporal, signals).patrol,
        notifying.notify_target,
        SweepActivities(db, temporal, signals, polling, platforms, sources).wake_due_work,
        PruneActivities(db, settings.retention, polling).prune_batch,
    ]


async def work_until_cancelled(services: Services) -> None:
    settings = services.settings
    await services.db.raise_if_unusable()
    temporal = await connect_when_up(
        settings.temporal(), metrics_at=settings.worker_metrics_address
    )
    signals = await services.signals(temporal)
    build = partial(build_workers, services, temporal, signals)
    log.info("worker.started")
    try:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(watchdog.keep_checking(services))
            tasks.create_task(evicting.keep_evicting(services.db))
            tasks.create_task(relay.keep_relaying(services.db, services.listener, signals))
            tasks.create_task(
                schedules.keep_alive(
                    temporal,
                    services.schedules,
                    services.patrol_schedules,
                    search_attributes=settings.temporal_search_attributes,
                )
            )
            if not all(source.why_off for source in services.sources.values()):
                tasks.create_task(services.notifier.warm_up())
            tasks.create_task(work_while_reachable(services.db, build))
    finally:
        await signals.flush()
        log.info("worker.stopped")


def main() -> None:
    process.run(lambda services: process.until_stopped(work_until_cancelled(services)))


if __name__ == "__main__":
    main()
