"""Find the orders that the dashboard's search asks for."""

import time

from sqlalchemy import (
    ColumnElement,
    bindparam,
    func,
    literal_column,
    or_,
    select,
    update,
)

from db.database import Database, Transaction
from db.sales import order_rows
from db.sales.order_rows import Records
from db.statements import among
from db.tables import orders, shipments
from db.tables.of_orders import KEY
from db.tables.of_shipments import PLAIN_NUMBER
from domain.reporting import searching
from domain.shipping.records import plain

_TERMLESS = orders.c.terms.is_(None)
_GIVE_TERMS = update(orders).where(orders.c.id == bindparam("its_id"))
_AT_ONCE = 500


def fitting(typed: str) -> ColumnElement[bool]:
    """Match an order by its id, number or key, its buyer, or one of its parcels."""
    typed = searching.order_name(typed)
    bare = typed.rpartition(":")[2] if typed.startswith("order:") else typed.removeprefix("#")
    named = among(orders.c.platform_order_id, {typed, bare})
    if typed.startswith("order:"):
        return named & (typed == KEY)
    named |= among(orders.c.number, {bare, f"#{bare}"})
    if typed.startswith("#"):
        return named
    parcel = (literal_column(PLAIN_NUMBER) == plain(typed)) | (shipments.c.key == typed)
    # With an array, all three conditions are served by their indexes in one pass.
    shipped = func.array(select(shipments.c.order_id).where(parcel).scalar_subquery())
    of_buyer = (orders.c.terms.contains(terms) for terms in searching.ways_to_read(typed))
    return or_(named, orders.c.id == func.any(shipped), *of_buyer)


async def with_parcel(
    tx: Transaction, typed: str, *also: ColumnElement[bool], limit: int
) -> Records:
    """Return the orders that have this tracking number, from the user or at their platform."""
    if not (number := plain(typed)) or "\0" in number:
        return {}
    shipped = select(shipments.c.order_id).where(literal_column(PLAIN_NUMBER) == number)
    ids = set(await tx.scalars(shipped))
    return {
        id_: record
        for id_, record in (await order_rows.by_id(tx, fitting(typed), *also, limit=limit)).items()
        # A buyer's name or postcode fits too, and is no parcel.
        if id_ in ids
        or any(
            plain(p.tracking_number) == number
            for p in (record.order and record.order.shipments) or ()
        )
    }


async def count_termless(tx: Transaction) -> int:
    return await tx.scalar(select(func.count()).where(_TERMLESS)) or 0


async def give_terms(db: Database, seconds: float) -> None:
    """Add search terms to the orders that an earlier release stored, the latest first."""
    until = time.monotonic() + seconds
    latest = select(orders.c.id).where(_TERMLESS).order_by(orders.c.id.desc()).limit(_AT_ONCE)
    while time.monotonic() < until:
        async with db.transaction() as tx:
            ids = (await tx.scalars(latest.with_for_update(key_share=True, skip_locked=True))).all()
            if not ids:
                return
            records = await order_rows.by_id(tx, among(orders.c.id, ids))
            rows = [
                {"its_id": id_, "terms": searching.terms_of(r.order)} for id_, r in records.items()
            ]
            await tx.execute(_GIVE_TERMS, rows)
