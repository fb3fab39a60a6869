"""Notes of what the listings have yet to be recounted for."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from enum import StrEnum

from sqlalchemy import ColumnElement, exists, func, insert, literal, select

from db.database import Transaction
from db.statements import among, as_arrays, unnested
from db.tables import channels, inventory_channels
from db.tables import inventory_changes as rows
from domain.channels import InventorySync

OF_A_CHANNEL = rows.c.product.is_(None)

_NAMES = ("kind", "product", "channel", "at")
_NOTE = insert(rows).from_select(
    _NAMES, select(unnested(rows, *_NAMES)).where(exists().select_from(inventory_channels))
)
_SYNCED = select(inventory_channels.c.channel)


class Kind(StrEnum):
    FIGURE = "figure"
    # The platform has changed the number that the channel's listings of the product show.
    SALE = "sale"
    # The channel's portfolio or its inventory fields.
    SETTINGS = "settings"
    # That, and its shop is to be read again.
    CHECK = "check"
    # That, and what is known of its listings no longer holds.
    MOVED = "moved"


async def note_products(
    tx: Transaction, kind: Kind, products: Sequence[tuple[str, str | None]], at: datetime
) -> None:
    """Each with any channel that it concerns. The last are recounted first."""
    if notes := [{"kind": kind, "product": p, "channel": key, "at": at} for p, key in products]:
        await tx.execute(_NOTE, as_arrays(notes))


async def note_channels(tx: Transaction, kind: Kind, keys: Iterable[str]) -> None:
    """Nothing is written to their listings until it has been served."""
    await _note_channels(tx, kind, among(channels.c.key, keys))


async def note_shared_portfolio(tx: Transaction) -> None:
    await _note_channels(tx, Kind.SETTINGS, channels.c.shared_portfolio)


async def any_exist(tx: Transaction) -> bool:
    return bool(await tx.scalar(select(exists().select_from(rows))))


async def _note_channels(tx: Transaction, kind: Kind, which: ColumnElement[bool]) -> None:
    syncs = (channels.c.inventory_sync != InventorySync.OFF) | channels.c.key.in_(_SYNCED)
    noted = select(literal(kind.value), channels.c.key, func.now()).where(which, syncs)
    await tx.execute(insert(rows).from_select(["kind", "channel", "at"], noted))
