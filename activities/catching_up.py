"""Poll a channel at once, so that a stock update does not put back a unit that was just sold."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from datetime import UTC, datetime, timedelta

from db.calling import Call
from db.connections import channels
from db.database import Transaction
from db.polling import polls
from db.sales import storing
from domain.orders import FoundBy, Sighting
from domain.polling.polls import Backlog
from domain.sales.verdicts import Discovery
from domain.shops.reconciliation import MOST_PAGES
from marketplaces.paging import Pages

# For a channel whose orders have never been read. Its first poll will find any older ones.
_FIRST_REACH = timedelta(days=1)
# A shop's clock may differ from ours. A polled platform's client adds its own overlap.
_OVERLAP = timedelta(minutes=2)


async def catch_up(
    transaction: Callable[[], AbstractAsyncContextManager[Transaction]],
    call: Call,
    last_at: datetime | None,
) -> None:
    """Store the orders that have changed since the channel's last poll, or since `last_at`.

    It moves neither the cursor nor the slot, so it can run beside the channel's own poll.
    """
    key, source, polling = call.channel.key, call.platform.order_source, call.caller.polling
    async with transaction() as tx:
        read_at = await polls.read_through(tx, key)
    since = max(filter(None, (read_at, last_at)), default=call.channel.added_at - _FIRST_REACH)
    backlog = source.backlog if source else Backlog.PLACED_EARLIER
    async for sightings in _changed(call, since):
        if sightings:
            async with transaction() as tx:
                channel, now = await channels.get(tx, key, lock=True), datetime.now(UTC)
                tier = channel.tier(polling, now)
                found = Discovery.of_poll(
                    channel, FoundBy.INVENTORY, tier, now, backlog, is_first=not read_at
                )
                if channel.running:
                    await storing.store(tx, channel, sightings, found, polling)


async def _changed(call: Call, since: datetime) -> AsyncIterator[Sequence[Sighting]]:
    async with call as access:
        if source := call.platform.order_source:
            async for page in source.pages(access, since):
                yield page.sightings
            return
        cursor, pages = None, Pages("The shop's list of orders", MOST_PAGES)
        while True:
            scan = await call.shop.orders(access, since - _OVERLAP, cursor, and_open=False)
            yield scan.items
            if not pages.go_on(cursor := scan.cursor):
                return
