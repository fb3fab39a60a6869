"""Refetch what a platform's webhooks left uncertain, or an order's whole copy."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from temporalio import activity

from activities.deadlines import Deadline
from db import jobs
from db.calling import Call, Caller
from db.connections import channels
from db.database import Database
from db.jobs import Claim, JobKind
from db.sales import storing
from db.shops import products, reconciliations, refetches
from domain.connections.channels import Catalogue
from domain.connections.tokens import Access
from domain.failures import CallFailed, Failure
from domain.intake.notices import Kind, Refetch
from domain.orders import FoundBy, Sighting
from domain.platforms import fetch_order
from domain.retries import Retries
from domain.sales.verdicts import Discovery
from domain.shops.products import ProductNews
from domain.work import ChannelRef, Progress
from domain.work.run_status import RunStatus

_STEP_SECONDS = 10
_HOPELESS = {Failure.DENIED: "denied", Failure.UNUSABLE: "unreadable"}

# The ids are those of the products that use a stock item.
_Found = Sighting | ProductNews | Sequence[str] | None


@dataclass(frozen=True)
class RefetchActivities:
    db: Database
    caller: Caller
    retries: Retries

    @activity.defn
    async def refetch(self, of: ChannelRef) -> Progress:
        done, deadline, status = 0, Deadline(_STEP_SECONDS), None
        while not deadline.passed:
            now = datetime.now(UTC)
            async with self.db.transaction() as tx:
                channel = await channels.get(tx, of.channel, lock=True)
                if not channel.running:
                    # The channel is reconciled when it runs again.
                    await jobs.forget(tx, JobKind.REFETCH, [channel.key])
                claim = await refetches.claim_next(tx, channel.key, now)
                if not isinstance(claim, Claim):
                    return Progress.until(claim, now, done, status)
                call = await self.caller.open(tx, channel, "refetch")
                call.largest_page = await reconciliations.largest_page(tx, channel.key)
            try:
                async with call as access:
                    found = await _fetch(call, access, refetches.wanted_by(claim))
            except CallFailed as failure:
                status = RunStatus.of(failure)
                if not await self._fail(claim, failure):
                    return Progress(done, self.retries.first_retry_seconds, note=status)
            else:
                await self._store(call, claim, found)
                status = RunStatus(f"Orders and products fetched: {done + 1:,}.")
            done += 1
        return Progress(done, again_in_seconds=0, note=status)

    async def _store(self, call: Call, claim: Claim, found: _Found) -> None:
        polling, needs_refetch = self.caller.polling, False
        async with self.db.transaction() as tx:
            channel, now = await channels.get(tx, call.channel.key, lock=True), datetime.now(UTC)
            if not (channel.running and channel.catalogue is call.channel.catalogue):
                return
            if isinstance(found, Sighting):
                discovery = Discovery.at_shop(channel, FoundBy.PUSH, polling, now)
                needs_refetch = bool(
                    (await storing.store(tx, channel, [found], discovery, polling)).needs_refetch
                )
            elif isinstance(found, ProductNews):
                [merged] = await products.store(tx, [(channel, found)], now, fetched=True)
                needs_refetch = merged.needs_refetch
            elif found:
                wanted = [(channel.key, Refetch(Kind.PRODUCT, id_)) for id_ in found]
                await refetches.request(tx, wanted, now)
            if needs_refetch:
                await refetches.try_again(tx, claim, self.retries, now)
            else:
                await refetches.settle(tx, claim, "fetched" if found else "not_found", now)

    async def _fail(self, claim: Claim, failure: CallFailed) -> bool:
        """Return whether the channel's other refetches may go on."""
        key, now = claim.job.subject, datetime.now(UTC)
        async with self.db.transaction() as tx:
            await channels.get(tx, key, lock=True)
            if outcome := _HOPELESS.get(failure.kind):
                await refetches.settle(tx, claim, outcome, now)
                return True
            await refetches.try_again(tx, claim, self.retries, now)
            await reconciliations.shrink_pages(tx, key, failure)
            if failure.retry_after:
                await jobs.postpone(tx, JobKind.REFETCH, key, now + failure.retry_after)
        return failure.kind is Failure.DISABLED


async def _fetch(call: Call, access: Access, what: Refetch) -> _Found:
    if what.kind is Kind.ORDER:
        return await fetch_order(call.platform, access, what.platform_id)
    if what.kind is Kind.ORDER_PART:
        return await call.shop.order_having(access, what.platform_id)
    if call.channel.catalogue is Catalogue.NONE:
        return None
    if what.kind is Kind.PRODUCT:
        return await call.shop.product(access, what.platform_id)
    return await call.shop.products_using(access, what.platform_id)
