"""Record pending recounts: the changes that the listings have yet to be recounted for.

They are the rows of `inventory_changes`.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime
from enum import StrEnum

from sqlalchemy import exists, func, insert, literal, select, true

from db.database import Transaction
from db.statements import among, as_arrays, batches, unnested
from db.tables import channels, inventory_channels, listings, stock_counts
from db.tables import inventory_changes as rows
from domain.connections.channels import InventorySync

OF_A_CHANNEL = rows.c.product.is_(None) & rows.c.sku.is_(None)

_AT_ONCE = 20_000
_ANY_SYNCS = exists().select_from(inventory_channels)
_NAMES = ("kind", "product", "channel", "at")
_INSERT = insert(rows).from_select(
    _NAMES, select(unnested(rows, *_NAMES)).where(_ANY_SYNCS | exists().select_from(stock_counts))
)
_INSERT_SKUS = insert(rows).from_select(
    ["kind", "sku", "at"], select(unnested(rows, "kind", "sku", "at")).where(_ANY_SYNCS)
)
_SYNCED = select(inventory_channels.c.channel)
_SEEN = unnested(listings, "channel", "id", "shows")


class Trigger(StrEnum):
    # What is available of a product has changed.
    COUNT = "figure"
    # A sale, or something else, has changed what the channel's listings of the product show.
    SALE = "sale"
    EDIT = "edit"
    # The shared portfolio has another item for a SKU.
    SKU = "sku"
    # The channel's portfolio or its inventory fields have changed.
    SETTINGS = "settings"
    # This is like SETTINGS, and the channel's shop is to be read again.
    CHECK = "check"
    # What is known of its listings no longer holds: it has another location, or syncs no more.
    RELOCATED = "moved"


async def for_products(
    tx: Transaction, wanted: Sequence[tuple[Trigger, str, str | None]], at: datetime
) -> None:
    """Request recounts, each of a product and any channel concerned. The last are done first."""
    for some in batches(wanted, _AT_ONCE):
        pending = [{"kind": kind, "product": p, "channel": key, "at": at} for kind, p, key in some]
        await tx.execute(_INSERT, as_arrays(pending))


async def for_skus(tx: Transaction, skus: Iterable[str], at: datetime) -> None:
    for some in batches(sorted(skus), _AT_ONCE):
        await tx.execute(
            _INSERT_SKUS, as_arrays([{"kind": Trigger.SKU, "sku": s, "at": at} for s in some])
        )


async def for_rises(tx: Transaction, seen: Sequence[tuple[str, str, int]], at: datetime) -> None:
    """Request recounts where a shop reports more than expected, which may be a restock."""
    its = listings.c
    risen = select(
        literal(Trigger.EDIT.value), its.product, its.channel, literal(at, rows.c.at.type)
    )
    risen = risen.where(its.channel == _SEEN.c.channel, its.id == _SEEN.c.id, its.live)
    risen = risen.where(
        _SEEN.c.shows > func.greatest(its.shows, its.should_show), its.should_show >= 0
    )
    if reported := [{"channel": key, "id": id_, "shows": shows} for key, id_, shows in seen]:
        await tx.execute(insert(rows).from_select(_NAMES, risen), as_arrays(reported))


async def for_channels(
    tx: Transaction, kind: Trigger, keys: Iterable[str], *, even_if_off: bool = False
) -> None:
    syncs = (channels.c.inventory_sync != InventorySync.OFF) | channels.c.key.in_(_SYNCED)
    wanted = select(literal(kind.value), channels.c.key, func.now())
    wanted = wanted.where(among(channels.c.key, keys), true() if even_if_off else syncs)
    await tx.execute(insert(rows).from_select(["kind", "channel", "at"], wanted))


async def any_exist(tx: Transaction) -> bool:
    return bool(await tx.scalar(select(exists().select_from(rows))))
