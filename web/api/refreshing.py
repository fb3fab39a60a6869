"""Fetch one order from its platform while the caller waits."""

from datetime import UTC, datetime

from db.calling import Call
from db.connections import channels
from db.sales import order_rows, storing
from domain.connections.channels import Channel
from domain.errors import (
    PlatformUnavailable,
)
from domain.failures import CallFailed
from domain.order_records import OrderRecord
from domain.orders import FoundBy, Sighting
from domain.platforms import fetch_order
from domain.sales.verdicts import Discovery
from domain.shipping.shippable import writing_channel
from web.context import Backend


async def refresh(sooner: Backend, key: str) -> OrderRecord:
    async with sooner.db.transaction() as tx:
        record = await order_rows.with_key(tx, key)
        channel = writing_channel(
            record, await channels.get_many(tx, {record.channel, *record.seen_by})
        )
        _check_running(channel)
        call = await sooner.caller.open(tx, channel, "refresh")
    sighting = await _fetch(call, record.platform_order_id)
    async with sooner.db.transaction() as tx:
        _check_running(channel := await channels.get(tx, channel.key, lock=True))
        found = Discovery.at_shop(channel, FoundBy.MANUAL, sooner.polling, datetime.now(UTC))
        stored = await storing.store(tx, channel, [sighting], found, sooner.polling)
    if sighting.problem and not sighting.cancels:
        raise _failed(f"Its copy could not be read ({sighting.problem}).")
    if stored.needs_refetch:
        raise _failed("It changed just then. Ask again.")
    [record] = stored.records.values()
    return record


async def _fetch(call: Call, id_: str) -> Sighting:
    try:
        async with call as access:
            sighting = await fetch_order(call.platform, access, id_)
    except CallFailed as failure:
        raise _failed(str(failure)) from None
    if not sighting or sighting.platform_order_id != id_:
        raise _failed("The platform does not show it.")
    return sighting


def _check_running(channel: Channel) -> None:
    if why := channel.why_stopped:
        raise _failed(f"Channel {channel.key} is not read: {why}.")


def _failed(why: str) -> PlatformUnavailable:
    return PlatformUnavailable(f"The order could not be refreshed. {why}")
