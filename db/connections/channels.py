"""Read and write channel rows.

Whatever judges a channel's orders locks the channel first. That puts polls, portfolio changes and
mode changes in one order, so that none of them works from rules that another has just replaced.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import fields
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Select, any_, bindparam, case, select, update
from sqlalchemy.dialects.postgresql import insert

from db.database import Transaction
from db.outbox import events
from db.statements import among, as_arrays, filters, update_unnested
from db.tables import channels
from db.tables import credentials as credential_rows
from domain.connections.access import AccessProblem, Permission
from domain.connections.accounts import Push
from domain.connections.channels import Catalogue, Channel, IdScope, InventorySync, Mode, State
from domain.errors import NotFound
from domain.events import Announcement, EventType
from domain.intake.inbox import Addressee
from domain.orders import Unpaid
from domain.polling.tiers import Polling, Tier

POLLED = channels.c.next_poll_at.is_not(None)

_FIELDS = [field.name for field in fields(Channel)]
_OWNERS = select(channels.c.key, channels.c.customer, channels.c.platform).where(
    channels.c.key == any_(bindparam("keys"))
)
_SAVE = update(channels).where(channels.c.key == bindparam("saved_key"))
_DEMAND = ("order_weight", "last_order_at", "next_poll_at")
_SAVE_DEMAND = update_unnested(channels, "key", *_DEMAND)

# This is `Channel.running` in SQL.
RUNNING = (channels.c.state == State.CONNECTED) & (channels.c.mode != Mode.PAUSED)
ZEROING = channels.c.zeroing_since.is_not(None)
REACHES_LISTINGS = RUNNING | ZEROING

_ADDRESSEES = (
    select(channels.c.platform, channels.c.key, channels.c.shop, credential_rows.c.current)
    .outerjoin(credential_rows, (credential_rows.c.channel == channels.c.key) & ~ZEROING)
    .where(channels.c.key == any_(bindparam("keys")))
)


def from_row(row: Any) -> Channel:
    columns = row._mapping
    values = {name: columns[name] for name in _FIELDS}
    values.update(mode=Mode(row.mode), state=State(row.state), catalogue=Catalogue(row.catalogue))
    values["ship_unpaid"] = tuple(map(Unpaid, row.ship_unpaid))
    values["excluded_skus"] = tuple(row.excluded_skus)
    values["inventory_sync"] = InventorySync(row.inventory_sync)
    values["push"] = row.push and Push(row.push)
    values["permissions"] = (
        None if row.permissions is None else tuple(map(Permission, row.permissions))
    )
    values["required_permissions"] = tuple(map(Permission, row.required_permissions))
    values["access_problems"] = tuple(map(AccessProblem.model_validate, row.access_problems))
    # Format version 1 stored no scope. Then, only a platform without shops had platform-wide ids.
    values["id_scope"] = IdScope(row.id_scope or (IdScope.SHOP if row.shop else IdScope.PLATFORM))
    return Channel(**values)


def in_tier(tier: Tier, polling: Polling, now: datetime) -> ColumnElement[bool]:
    active = (channels.c.last_order_at > polling.active_if_ordered_after(now)) | (
        channels.c.connected_at > polling.active_if_connected_after(now)
    )
    # For a channel that never had an order `active` is NULL, and so is NOT of it.
    return active.is_(True) if tier is Tier.ACTIVE else active.is_not(True)


def tier_of(polling: Polling, now: datetime) -> ColumnElement[str]:
    return case((in_tier(Tier.ACTIVE, polling, now), Tier.ACTIVE), else_=Tier.QUIET)


async def get(tx: Transaction, key: str, *, lock: bool = False) -> Channel:
    if found := await get_many(tx, [key], lock=lock):
        return found[key]
    raise NotFound(f"There is no channel {key!r}.")


async def get_many(
    tx: Transaction, keys: Iterable[str], *, lock: bool = False
) -> dict[str, Channel]:
    query = select(channels).where(among(channels.c.key, keys)).order_by(channels.c.key)
    rows = await tx.execute(query.with_for_update(key_share=True) if lock else query)
    return {row.key: from_row(row) for row in rows}


async def owners(tx: Transaction, keys: Iterable[str]) -> dict[str, tuple[str, str]]:
    """Return each channel's customer and platform, by key."""
    rows = await tx.execute(_OWNERS, {"keys": list(keys)})
    return {key: (customer, platform) for key, customer, platform in rows}


async def addressees(
    tx: Transaction, unseal: Callable[[bytes], Any], keys: Iterable[str]
) -> dict[tuple[str, str], Addressee]:
    """Return, by platform and key, those of the channels that exist."""
    return {
        (platform, key): Addressee(key, shop or "", sealed and unseal(sealed))
        for platform, key, shop, sealed in await tx.execute(_ADDRESSEES, {"keys": list(keys)})
    }


async def of_shops(tx: Transaction, shops: Iterable[str]) -> list[Channel]:
    query = select(channels).where(among(channels.c.shop, shops))
    return [from_row(row) for row in await tx.execute(query)]


async def concerned(
    tx: Transaction, shops: Iterable[str], aliases: Collection[str]
) -> list[Channel]:
    return [from_row(row) for row in await tx.execute(_concerned(shops, aliases))]


async def lock_concerned(
    tx: Transaction, shops: Iterable[str], aliases: Collection[str] = ()
) -> list[Channel]:
    """Lock the channels of these shops, and of any account with one of these ids or names."""
    query = _concerned(shops, aliases).with_for_update(key_share=True)
    return [from_row(row) for row in await tx.execute(query)]


async def lock_those_free(
    tx: Transaction, shops: Iterable[str], aliases: Collection[str] = ()
) -> set[str]:
    """Lock like `lock_concerned` without waiting. Return the busy channels' shops and aliases."""
    query = _concerned(shops, aliases).with_only_columns(channels.c.key)
    free = list(await tx.scalars(query.with_for_update(key_share=True, skip_locked=True)))
    names = (channels.c.shop, channels.c.account_id, channels.c.account_name)
    busy = await tx.execute(query.with_only_columns(*names).where(~among(channels.c.key, free)))
    return {name for row in busy for name in row if name}


def _concerned(shops: Iterable[str], aliases: Collection[str]) -> Select[Any]:
    concerned = among(channels.c.shop, shops)
    if aliases:
        concerned |= among(channels.c.account_id, aliases) | among(channels.c.account_name, aliases)
    return select(channels).where(concerned).order_by(channels.c.key)


async def page(
    tx: Transaction, *, after: str = "", limit: int | None = None, **equal: object
) -> list[Channel]:
    wanted = filters(channels, equal)
    query = select(channels).where(channels.c.key > after, *wanted)
    return [from_row(row) for row in await tx.execute(query.order_by(channels.c.key).limit(limit))]


async def create_missing(tx: Transaction, new: Sequence[Channel]) -> set[str]:
    """Insert the channels that do not exist yet, and return their keys."""
    statement = insert(channels).on_conflict_do_nothing().returning(channels.c.key)
    return set(await tx.scalars(statement, [_values(channel) for channel in new]))


async def save(tx: Transaction, *changed: Channel, **bookkeeping: object) -> None:
    """Write channels that this transaction has locked."""
    rows = [_values(channel) | bookkeeping for channel in changed]
    for row in rows:
        row["saved_key"] = row.pop("key")
    if rows:
        await tx.execute(_SAVE, rows)


async def save_demand(tx: Transaction, changed: Sequence[Channel]) -> None:
    """Write only what new orders change in these locked channels."""
    if rows := [{name: getattr(each, name) for name in ("key", *_DEMAND)} for each in changed]:
        await tx.execute(_SAVE_DEMAND, as_arrays(rows))


async def overtake_polls(tx: Transaction, locked: Collection[str]) -> None:
    """End the claims of running polls, so that they move neither the cursor nor the due time."""
    if locked:
        its = among(channels.c.key, locked)
        await tx.execute(update(channels).where(its).values(claim=channels.c.claim + 1))


async def disable(
    tx: Transaction, locked: Channel, reason: str, polling: Polling, now: datetime
) -> None:
    if locked.state is State.CONNECTED:
        disabled = locked.stopped(State.NEEDS_ATTENTION, reason)
        await save(tx, disabled, requested_by=None)
        await events.append(
            tx, [news(EventType.CHANNEL_NEEDS_ATTENTION, disabled, polling, now)], now
        )


async def uninstall(
    tx: Transaction, channel: Channel, at: datetime, polling: Polling, now: datetime
) -> bool:
    """Stop a locked channel whose app was removed at `at`, unless it was installed again since."""
    if at < channel.installed_at or channel.state in (State.UNINSTALLED, State.CLOSED):
        return False
    gone = channel.stopped(State.UNINSTALLED, "The shop uninstalled the app.")
    await save(tx, gone, requested_by=None)
    await events.append(tx, [news(EventType.CHANNEL_UNINSTALLED, gone, polling, now)], now)
    return True


def news(type_: EventType, channel: Channel, polling: Polling, now: datetime) -> Announcement:
    return Announcement(type_, f"channel:{channel.key}", channel.key, channel.view(polling, now))


def _values(channel: Channel) -> dict[str, Any]:
    return {name: getattr(channel, name) for name in _FIELDS}
