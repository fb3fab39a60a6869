"""Notes of what the listings have yet to be recounted for."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from enum import StrEnum

from sqlalchemy import exists, func, insert, literal, select

from db.database import Transaction
from db.statements import among, as_arrays, batches, unnested
from db.tables import channels, inventory_channels, listings, stock_counts
from db.tables import inventory_changes as rows
from domain.connections.channels import InventorySync

OF_A_CHANNEL = rows.c.product.is_(None) & rows.c.sku.is_(None)

_AT_ONCE = 20_000
_ANY_SYNCS = exists().select_from(inventory_channels)
_NAMES = ("kind", "product", "channel", "at")
_NOTE = insert(rows).from_select(
    _NAMES, select(unnested(rows, *_NAMES)).where(_ANY_SYNCS | exists().select_from(stock_counts))
)
_NOTE_SKUS = insert(rows).from_select(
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
    # The channel's portfolio or its inventory fields.
    SETTINGS = "settings"
    # That, and its shop is to be read again.
    CHECK = "check"
    # That, and what is known of its listings no longer holds.
    MOVED = "moved"


async def for_products(
    tx: Transaction, noted: Sequence[tuple[Trigger, str, str | None]], at: datetime
) -> None:
    """Each has a product, and any channel that it concerns. The last are recounted first."""
    for some in batches(noted, _AT_ONCE):
        notes = [{"kind": kind, "product": p, "channel": key, "at": at} for kind, p, key in some]
        await tx.execute(_NOTE, as_arrays(notes))


async def for_skus(tx: Transaction, skus: Iterable[str], at: datetime) -> None:
    for some in batches(sorted(skus), _AT_ONCE):
        await tx.execute(
            _NOTE_SKUS, as_arrays([{"kind": Trigger.SKU, "sku": s, "at": at} for s in some])
        )


async def for_rises(tx: Transaction, seen: Sequence[tuple[str, str, int]], at: datetime) -> None:
    """A shop has told these numbers, each with its channel and listing. One may be a restock."""
    its = listings.c
    risen = select(
        literal(Trigger.EDIT.value), its.product, its.channel, literal(at, rows.c.at.type)
    )
    risen = risen.where(its.channel == _SEEN.c.channel, its.id == _SEEN.c.id, its.live)
    risen = risen.where(
        _SEEN.c.shows > func.greatest(its.shows, its.should_show), its.should_show >= 0
    )
    if told := [{"channel": key, "id": id_, "shows": shows} for key, id_, shows in seen]:
        await tx.execute(insert(rows).from_select(_NAMES, risen), as_arrays(told))


async def for_channels(tx: Transaction, kind: Trigger, keys: Iterable[str]) -> None:
    syncs = (channels.c.inventory_sync != InventorySync.OFF) | channels.c.key.in_(_SYNCED)
    noted = select(literal(kind.value), channels.c.key, func.now())
    noted = noted.where(among(channels.c.key, keys), syncs)
    await tx.execute(insert(rows).from_select(["kind", "channel", "at"], noted))


async def any_exist(tx: Transaction) -> bool:
    return bool(await tx.scalar(select(exists().select_from(rows))))
