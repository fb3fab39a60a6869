"""Asking a platform for what its webhooks left open, or for an order's whole copy."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import structlog
from temporalio import activity

from activities.shifts import Shift
from activities.shops import Shop, Shops
from activities.slots import NoSlot, Slots
from db.connections import channels
from db.database import Database, Transaction
from db.shops import reconciliations, refetches
from db.shops.refetches import Wanted
from domain.channels import Catalogue, Channel
from domain.errors import (
    AccessDenied,
    AccessRevoked,
    Misconfigured,
    OverBudget,
    PlatformUnavailable,
)
from domain.inbox import Unusable
from domain.notices import Kind, Refetch
from domain.orders import FoundBy, Sighting
from domain.platforms import fetch_order
from domain.polls import asked_pause
from domain.products import ProductNews
from domain.retries import Retries
from domain.run_notes import Note, RunTrouble
from domain.work import ChannelRef, Progress

log = structlog.get_logger()

_SHIFT_SECONDS = 10

# For a stock item, the products that use it. For a part of an order, that order.
_Found = Sighting | ProductNews | Sequence[str] | None


@dataclass(frozen=True)
class RefetchActivities:
    db: Database
    shops: Shops
    retries: Retries
    slots: Slots

    @activity.defn
    async def refetch(self, of: ChannelRef) -> Progress:
        try:
            with ExitStack() as slot:
                return await self._refetch(of, slot)
        except NoSlot as full:
            return Progress(move=full.move)

    async def _refetch(self, of: ChannelRef, slot: ExitStack) -> Progress:
        done, shift, note = 0, Shift(_SHIFT_SECONDS), None
        while not shift.over:
            now = datetime.now(UTC)
            async with self.db.transaction() as tx:
                channel = await channels.get(tx, of.channel, lock=True)
                if not channel.running:
                    # It is reconciled when it runs again.
                    await refetches.forget(tx, channel.key)
                wanted = await refetches.first(tx, channel.key)
                if wanted is None or wanted.due_at > now:
                    return Progress.until(wanted.due_at if wanted else None, now, done, note)
                if not done:
                    failing = wanted.tries > 0 or channel.last_error is not None
                    slot.enter_context(self.slots.one_of(channel.platform, failing=failing))
                shop = await self.shops.open(tx, channel, "refetch")
            goes_on, trouble = await self._serve(shop, wanted)
            if not goes_on:
                return Progress(done, self.retries.first_retry_seconds, note=trouble)
            done += 1
            note = trouble or Note(f"Orders and products fetched: {done:,}.")
        return Progress(done, again_in_seconds=0, note=note)

    async def _serve(self, shop: Shop, wanted: Wanted) -> tuple[bool, Note | None]:
        """Whether the shop is worth asking for more, and any trouble."""
        try:
            found = await _fetch(shop, wanted.what)
        except AccessRevoked as error:
            if ours := await self.shops.park(shop, error):
                await self._fail(wanted, ours)
                return False, Note.failing(ours)
            return True, Note.parked(error)
        except (AccessDenied, Unusable) as error:
            await self._fail(wanted, error)
            return True, Note(f"One could not be fetched: {error}", RunTrouble.FAILING)
        except (PlatformUnavailable, OverBudget, Misconfigured) as error:
            await self._fail(wanted, error)
            return False, Note.failing(error)
        async with self.db.transaction() as tx:
            channel = await channels.get(tx, wanted.channel, lock=True)
            if channel.running and channel.catalogue is shop.access.channel.catalogue:
                await self._store(tx, channel, wanted, found)
        return True, None

    async def _store(
        self, tx: Transaction, channel: Channel, wanted: Wanted, found: _Found
    ) -> None:
        now = datetime.now(UTC)
        in_doubt = False
        if isinstance(found, Sighting):
            stored = await self.shops.store_orders(tx, channel, [found], FoundBy.PUSH)
            in_doubt = bool(stored.in_doubt)
        elif isinstance(found, ProductNews):
            [merged] = await self.shops.store_products(tx, channel, [found])
            in_doubt = merged.in_doubt
        elif found:
            kind = Kind.PRODUCT if wanted.what.kind.in_catalogue else Kind.ORDER
            await refetches.request(tx, [(channel.key, Refetch(kind, id_)) for id_ in found], now)
        if in_doubt:
            await refetches.try_again(tx, wanted, self.retries, now)
        else:
            await refetches.settle(tx, wanted, "fetched" if found else "not_found", now)

    async def _fail(self, wanted: Wanted, error: Exception) -> None:
        log.warning("refetch.failed", channel=wanted.channel, reason=str(error))
        now = datetime.now(UTC)
        async with self.db.transaction() as tx:
            await channels.get(tx, wanted.channel, lock=True)
            if isinstance(error, AccessDenied | Unusable):
                outcome = "denied" if isinstance(error, AccessDenied) else "unreadable"
                await refetches.settle(tx, wanted, outcome, now)
                return
            await refetches.try_again(tx, wanted, self.retries, now)
            await reconciliations.shrink_pages(tx, wanted.channel, error)
            if isinstance(error, PlatformUnavailable | OverBudget) and error.retry_after_seconds:
                pause = timedelta(seconds=asked_pause(error.retry_after_seconds))
                await refetches.hold(tx, wanted.channel, pause, now)


async def _fetch(shop: Shop, what: Refetch) -> _Found:
    if what.kind is Kind.ORDER:
        return await fetch_order(shop.platform, shop.access, what.platform_id)
    if what.kind is Kind.ORDER_PART:
        return await shop.source.orders_having(shop.access, what.platform_id)
    if shop.access.channel.catalogue is Catalogue.NONE:
        return None
    if what.kind is Kind.PRODUCT:
        return await shop.source.product(shop.access, what.platform_id)
    return await shop.source.products_using(shop.access, what.platform_id)
