"""Runs the task queues. Start as many of these as the work needs."""

import asyncio
import math
from collections.abc import Callable, Sequence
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
from activities.noting import Noting
from activities.patrolling import PatrolActivities
from activities.polling import PollActivities
from activities.pruning import PruneActivities
from activities.reconciling import ReconcileActivities
from activities.recounting import RecountActivities
from activities.refetching import RefetchActivities
from activities.sending_levels import LevelActivities
from activities.ship_line import ShipLineActivities
from activities.shipping import ShipActivities
from activities.shops import Shops
from activities.slots import Slots
from activities.sweeping import SweepActivities
from domain import work
from domain.endpoints import MAX_ENDPOINTS
from domain.inbox import LANES
from domain.restocks import Judge
from runtime import evicting, process, relay, watchdog
from runtime.queues import BUSY_POLLERS, USUAL_POLLERS, new_worker
from runtime.services import Services
from runtime.standing_aside import work_while_reachable
from scheduling import schedules
from scheduling.client import connect_when_up
from scheduling.signals import Signals
from workflows.channel_poll import ChannelPollWorkflow
from workflows.channel_tier import ChannelTierWorkflow
from workflows.check_listings import CheckListingsWorkflow
from workflows.deliver import DeliverWorkflow
from workflows.notify import NotifyWorkflow
from workflows.prune import PruneWorkflow
from workflows.reconcile import ReconcileWorkflow
from workflows.recount import RecountWorkflow
from workflows.refetch import RefetchWorkflow
from workflows.send_levels import SendLevelsWorkflow
from workflows.ship_line import ShipLineWorkflow
from workflows.ship_order import ShipOrderWorkflow
from workflows.stock_patrol import StockPatrolWorkflow
from workflows.sweep import SweepWorkflow
from workflows.webhook_inbox import WebhookInboxWorkflow

log = structlog.get_logger()

# For each platform. A reconciliation spends most of its time waiting for its shop.
BATCH_SLOTS = 20
# For a queue's work that calls no platform: ticks, pruning, and moving work to another queue.
SPARE_SLOTS = 10
# A patrol keeps its slot for its whole run, and mostly waits for its turn.
PATROL_SLOTS = 200
# For each platform, and as many again for the shops that are failing. It is more than a platform's
# line lets in, so that a write finds a free slot and skips the queue.
SHIP_SLOTS = 100


def build_workers(services: Services, temporal: Client, signals: Signals) -> list[Worker]:
    settings, db = services.settings, services.db
    labels = signals.labels
    platforms = list(services.platforms)
    of_shops = [name for name in platforms if services.platforms[name].shop_source]
    # Half of a platform's slots are on the common queue, and half on its own.
    poll_share, batch_share = math.ceil(settings.concurrent_polls / 2), BATCH_SLOTS // 2
    poll_slots, batch_slots = (
        Slots(work.POLL_QUEUE, poll_share),
        Slots(work.BATCH_QUEUE, batch_share),
    )
    polling = PollActivities(
        db, services.cipher, services.platforms, settings.polling, poll_slots, labels
    )
    pruning = PruneActivities(db, settings.retention, settings.polling)
    shops = Shops(db, services.cipher, services.platforms, settings.polling)
    inbox = InboxActivities(db, services.platforms, signals, settings.polling, settings.inbox)
    refetching = RefetchActivities(db, shops, settings.inbox, poll_slots)
    reconciling = ReconcileActivities(db, shops, signals, settings.reconcile, batch_slots)
    sweeping = SweepActivities(
        db, temporal, signals, settings.polling, services.platforms, services.sources
    )
    delivering = DeliverActivities(db, services.cipher, settings.delivery)
    shipping = ShipActivities(
        db, services.cipher, services.platforms, settings.polling, settings.shipments
    )
    calling: list[Callable[..., Any]] = [shipping.look_and_decide, shipping.write_to_platform]
    recounting = RecountActivities(db, services.platforms, signals)
    levels = LevelActivities(
        db, services.cipher, services.platforms, settings.polling, settings.inventory
    )
    listings = ListingActivities(
        db,
        services.cipher,
        services.platforms,
        signals,
        settings.polling,
        settings.reconcile,
        settings.inventory,
    )
    judge = Judge(settings.screen, settings.alerts)
    patrolling = PatrolActivities(db, services.sources, judge, temporal, signals)
    notifying = NotifyActivities(
        db, services.cipher, services.sources, services.notifier, settings.alerts
    )

    def queue(
        name: str,
        slots: int,
        workflows: Sequence[type],
        activities: Sequence[Callable[..., Any]],
        pollers: int = USUAL_POLLERS,
    ) -> Worker:
        return new_worker(
            temporal,
            name,
            pollers,
            workflows=workflows,
            activities=activities,
            max_concurrent_activities=slots,
            interceptors=[Noting(labels), ActivityGuard()],
            graceful_shutdown_timeout=timedelta(seconds=settings.stop_grace_seconds),
        )

    # Each queue has slots of its own, so slow batch work can never take those of the rest.
    return [
        queue(
            work.POLL_QUEUE,
            poll_share * len(platforms) + SPARE_SLOTS,
            [ChannelTierWorkflow, ChannelPollWorkflow, RefetchWorkflow],
            [polling.find_due_channels, polling.poll_channel, refetching.refetch],
            pollers=BUSY_POLLERS,
        ),
        queue(
            work.INBOX_QUEUE,
            LANES + len(work.Swept),
            [WebhookInboxWorkflow, SweepWorkflow],
            [inbox.drain_lane, sweeping.wake_due_work],
        ),
        queue(
            work.PATROL_QUEUE,
            PATROL_SLOTS,
            [StockPatrolWorkflow, NotifyWorkflow],
            [patrolling.patrol, notifying.notify_target],
        ),
        queue(work.BATCH_PATROL_QUEUE, PATROL_SLOTS, [StockPatrolWorkflow], [patrolling.patrol]),
        queue(
            work.BATCH_QUEUE,
            batch_share * len(of_shops) + SPARE_SLOTS,
            [ReconcileWorkflow, PruneWorkflow],
            [reconciling.reconcile_step, pruning.prune_batch],
        ),
        queue(work.DELIVERY_QUEUE, MAX_ENDPOINTS, [DeliverWorkflow], [delivering.deliver]),
        queue(
            work.INVENTORY_QUEUE,
            len(platforms) + SPARE_SLOTS,
            [RecountWorkflow, SendLevelsWorkflow],
            [recounting.recount, levels.send_levels],
        ),
        queue(work.LISTINGS_QUEUE, BATCH_SLOTS, [CheckListingsWorkflow], [listings.check_listings]),
        queue(
            work.SHIP_QUEUE,
            SHIP_SLOTS,
            [ShipLineWorkflow],
            [*calling, ShipLineActivities(db, signals).start_next_orders],
        ),
        *(
            queue(
                work.platform_queue(work.SHIP_QUEUE, name),
                SHIP_SLOTS,
                [ShipOrderWorkflow],
                [*calling, shipping.record_ending],
                pollers=BUSY_POLLERS,
            )
            for name in platforms
        ),
        *(
            queue(
                work.platform_queue(work.POLL_QUEUE, name),
                poll_share,
                [],
                [polling.poll_channel, refetching.refetch],
            )
            for name in platforms
        ),
        *(
            queue(
                work.platform_queue(work.BATCH_QUEUE, name),
                batch_share,
                [],
                [reconciling.reconcile_step],
            )
            for name in of_shops
        ),
    ]


async def work_until_cancelled(services: Services) -> None:
    settings = services.settings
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
            tasks.create_task(relay.keep_relaying(services.db, services.bell, signals))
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
