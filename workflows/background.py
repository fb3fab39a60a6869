"""These workflows repeat one activity until the database has no more work that is due."""

from temporalio import workflow

from workflows.draining import Draining

with workflow.unsafe.imports_passed_through():
    from activities.checking_listings import ListingActivities
    from activities.delivering import DeliverActivities
    from activities.inbox import InboxActivities
    from activities.notifying import NotifyActivities
    from activities.reconciling import ReconcileActivities
    from activities.recounting import RecountActivities
    from activities.refetching import RefetchActivities
    from activities.sending_levels import LevelActivities
    from activities.ship_line import ShipLineActivities
    from domain import work
    from domain.work import names

# Temporal starts a workflow's runs a second apart, too slow for the next event or sell-out.
_LINGER_SECONDS = 5


@workflow.defn(name=names.INBOX_WORKFLOW)
class WebhookInboxWorkflow(Draining):
    """Apply one lane of the inbox on each wake-up, and stay open."""

    persists, linger_seconds = True, None

    @workflow.run
    async def run(self, of: work.Lane) -> int:
        return await self.drain(InboxActivities.drain_lane, of, "Apply pending webhooks")


@workflow.defn(name=names.REFETCH_WORKFLOW)
class RefetchWorkflow(Draining):
    """Fetch by id the orders and products that one channel's webhooks left uncertain."""

    @workflow.run
    async def run(self, of: work.ChannelRef) -> int:
        return await self.drain(RefetchActivities.refetch, of, "Fetch by id")


@workflow.defn(name=names.RECONCILE_WORKFLOW)
class ReconcileWorkflow(Draining):
    """Compare one channel with its shop, a page at a time, and repair what differs."""

    @workflow.run
    async def run(self, of: work.ChannelRef) -> int:
        return await self.drain(ReconcileActivities.reconcile_step, of, "Compare one page")


@workflow.defn(name=names.CHECK_LISTINGS_WORKFLOW)
class CheckListingsWorkflow(Draining):
    """Read all of one channel's listings, to find new ones and those that were edited."""

    @workflow.run
    async def run(self, of: work.ChannelRef) -> int:
        return await self.drain(ListingActivities.check_listings, of, "Read every listing")


@workflow.defn(name=names.RECOUNT_WORKFLOW)
class RecountWorkflow(Draining):
    """Work out what each listing should show. No platform is called, so none can delay this."""

    persists, linger_seconds = True, _LINGER_SECONDS

    @workflow.run
    async def run(self, of: work.InventoryRef) -> int:
        return await self.drain(RecountActivities.recount, of, "Recount what has changed")


@workflow.defn(name=names.SEND_LEVELS_WORKFLOW)
class SendLevelsWorkflow(Draining):
    """Update all of a platform's shops in one run: they share a quota, and sell-outs go first."""

    persists, linger_seconds = True, _LINGER_SECONDS

    @workflow.run
    async def run(self, of: work.InventoryRef) -> int:
        return await self.drain(LevelActivities.send_levels, of, "Send what differs")


@workflow.defn(name=names.SHIP_LINE_WORKFLOW)
class ShipLineWorkflow(Draining):
    """Start one platform's waiting orders a few at a time, the nearest `ship_by` first."""

    persists, priority = True, names.HURRIED_PRIORITY

    @workflow.run
    async def run(self, of: work.PlatformRef) -> int:
        return await self.drain(ShipLineActivities.start_next_orders, of, "Start the next orders")


@workflow.defn(name=names.DELIVER_WORKFLOW)
class DeliverWorkflow(Draining):
    """Deliver events. Each endpoint has its own run, so a slow or dead one delays no other."""

    persists, linger_seconds = True, _LINGER_SECONDS

    @workflow.run
    async def run(self, of: work.EndpointRef) -> int:
        return await self.drain(DeliverActivities.deliver, of, "Send what is due")


@workflow.defn(name=names.NOTIFY_WORKFLOW)
class NotifyWorkflow(Draining):
    """Send notifications. Each target has its own run, so a slow or dead one delays no other."""

    linger_seconds = 2

    @workflow.run
    async def run(self, of: work.TargetRef) -> int:
        return await self.drain(NotifyActivities.notify_target, of, "Send what is due")


ALL = Draining.__subclasses__()
