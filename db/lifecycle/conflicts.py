"""Refuse a change to a channel that would clash with another channel, or with its own orders."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import select

from db.connections import channels
from db.database import Transaction
from db.tables import orders
from domain.connections.channels import Channel, State, other_address
from domain.errors import Conflict, SoonerError
from domain.sales.requests import WITH_US
from domain.values import LONG_AGO


async def refuse_doubles(tx: Transaction, connecting: list[Channel]) -> None:
    """Refuse a shop that is known under another address: its orders would be imported twice."""
    by_alias = {alias: channel for channel in connecting if (alias := other_address(channel.shop))}
    for double in await channels.of_shops(tx, by_alias):
        channel = by_alias[double.inbox_shop]
        overlaps = (channel.import_from or LONG_AGO) <= (double.last_order_at or LONG_AGO)
        if double.state is not State.CLOSED or (double.last_order_at and overlaps):
            with blaming(channel.key):
                raise Conflict(
                    f"Channel {double.key} has this shop as {double.shop}. Use that address, or "
                    "close that channel and give this one an import_from after its last order."
                )


async def refuse_second_writers(tx: Transaction, sending: list[Channel]) -> None:
    """Refuse two channels that send one shop's stock, since each would overwrite the other."""
    if not sending:
        return
    shops = [channel.shop for channel in sending if channel.shop]
    aliases = {alias for channel in sending for alias in channel.account.aliases}
    writers: dict[tuple[str, str], Channel] = {}
    for channel in (*await channels.concerned(tx, shops, aliases), *sending):
        for name in filter(None, (channel.shop, *channel.account.aliases)):
            if channel.sends_inventory:
                first = writers.setdefault((channel.platform, name), channel)
                if first.key != channel.key:
                    with blaming(next(c.key for c in sending if c.key in (first.key, channel.key))):
                        raise Conflict(
                            f"Channels {first.key} and {channel.key} are one shop. "
                            "Only one of them may have inventory_sync live."
                        )


async def refuse_shared_services(tx: Transaction, changed: list[Channel]) -> None:
    """Refuse a second channel where one is a fulfillment service: they would disagree on orders."""
    by_shop = {channel.shop: channel for channel in changed if channel.shop}
    for other in (*await channels.of_shops(tx, by_shop), *changed) if by_shop else ():
        channel = by_shop.get(other.inbox_shop, other)
        is_second = other.key != channel.key and State.CLOSED not in (other.state, channel.state)
        if is_second and (other.fulfillment_service or channel.fulfillment_service):
            with blaming(channel.key):
                raise Conflict(
                    f"Channel {other.key} is the same shop. A shop where you are a "
                    "fulfillment_service can have only one channel."
                )


async def refuse_leaving_requests(tx: Transaction, channel: Channel) -> None:
    """Refuse to give a service up while it has accepted requests, which nobody could ship."""
    its = orders.c.scope == channel.order_scope, orders.c.requests.is_not(None)
    query = select(orders.c.platform_order_id, orders.c.requests).where(*its)
    for id_, states in await tx.execute(query.where(orders.c.imported_at.is_not(None))):
        if any(state in WITH_US for state in states.values()):
            with blaming(channel.key):
                raise Conflict(
                    f"Order {id_} has an open request. Ship or reject what is requested before "
                    "you change fulfillment_service."
                )


@contextmanager
def blaming(key: str) -> Iterator[None]:
    try:
        yield
    except SoonerError as error:
        error.channel = key
        raise
