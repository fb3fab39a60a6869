"""Asking a platform for one order while the caller waits."""

from datetime import UTC, datetime

from db.connections import channels, token_rejections
from db.connections.credentials import StoredTokens
from db.quotas.budgets import Quotas
from db.sales import order_rows, orders
from domain.channels import Channel
from domain.errors import (
    AccessRevoked,
    DatabaseUnavailable,
    PlatformUnavailable,
    SoonerError,
)
from domain.order_records import OrderRecord
from domain.orders import FoundBy, Sighting
from domain.platforms import Access, fetch_order
from domain.shipments.accepting import writing_channel
from domain.verdicts import Discovery
from web.context import Backend


async def refresh(sooner: Backend, key: str) -> OrderRecord:
    async with sooner.db.transaction() as tx:
        record = await order_rows.with_key(tx, key)
        channel = writing_channel(
            record, await channels.get_many(tx, {record.channel, *record.seen_by})
        )
        _check_running(channel)
        tokens = await StoredTokens.load(tx, sooner.db, sooner.cipher, channel.key)
    sighting = await _fetch(sooner, channel, tokens, record.platform_order_id)
    async with sooner.db.transaction() as tx:
        _check_running(channel := await channels.get(tx, channel.key, lock=True))
        found = Discovery.at_shop(channel, FoundBy.MANUAL, sooner.polling, datetime.now(UTC))
        stored = await orders.store(tx, channel, [sighting], found, sooner.polling)
    if sighting.problem and not sighting.cancels:
        raise _failed(f"Its copy could not be read ({sighting.problem}).")
    if stored.in_doubt:
        raise _failed("It changed just then. Ask again.")
    [record] = stored.records.values()
    return record


async def _fetch(sooner: Backend, channel: Channel, tokens: StoredTokens, id_: str) -> Sighting:
    platform = sooner.platforms[channel.platform]
    access = Access(channel, tokens, Quotas(sooner.db, platform.limits, "refresh"))
    try:
        sighting = await fetch_order(platform, access, id_)
    except DatabaseUnavailable:
        raise
    except SoonerError as error:
        if isinstance(error, AccessRevoked):
            await token_rejections.park(sooner.db, channel, tokens, error, sooner.polling)
        raise _failed(str(error)) from None
    if not sighting or sighting.platform_order_id != id_:
        raise _failed("The platform does not show it.")
    return sighting


def _check_running(channel: Channel) -> None:
    if why := channel.why_stopped:
        raise _failed(f"Channel {channel.key} is not read: {why}.")


def _failed(why: str) -> PlatformUnavailable:
    return PlatformUnavailable(f"The order could not be refreshed. {why}")
