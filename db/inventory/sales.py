"""Keeping count of what imported orders take, in the transaction that stores them."""

from collections.abc import Mapping
from datetime import datetime

from sqlalchemy import delete

from db.database import Transaction
from db.inventory import changes
from db.statements import among, as_arrays, insert_unnested
from db.tables import units_sold
from domain.inventory.levels import units_taken
from domain.order_records import OrderRecord
from domain.orders import Status

_ADD = insert_unnested(units_sold, *units_sold.columns.keys())


async def note(
    tx: Transaction,
    before: Mapping[int, OrderRecord],
    changed: Mapping[int, OrderRecord],
    now: datetime,
) -> None:
    sold, recounted, moved = [], [], set()
    for id_, record in changed.items():
        was = before[id_]
        if not (products := {*was.products.values(), *record.products.values()}):
            continue
        taken = units_taken(record)
        if differs := (taken is not None and taken != units_taken(was)):
            recounted += [id_] * was.imported
            its = {"order_id": id_, "imported_at": record.imported_at}
            sold += [its | {"product": p, "units": n} for p, n in (taken or {}).items()]
        is_called_off = record.status is Status.CANCELLED and was.status is not Status.CANCELLED
        # To undo what a platform took for a held or unpaid order would sell its units twice.
        is_decided = record.imported or record.status.closed
        if differs or is_called_off or (is_decided and len(record.seen_by) > len(was.seen_by)):
            moved |= {(product, key) for product in products for key in record.seen_by}
    if recounted:
        await tx.execute(delete(units_sold).where(among(units_sold.c.order_id, recounted)))
    if sold:
        await tx.execute(_ADD, as_arrays(sold))
    await changes.note_products(tx, changes.Kind.SALE, sorted(moved), now)
