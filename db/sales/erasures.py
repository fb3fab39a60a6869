"""Keep the markers that erasures leave, and that every later write honours.

An order that a shop's owner anonymises arrives as an ordinary change, and leaves no marker. Its
logged payload and earlier events keep the address until they are deleted for their age.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime

from sqlalchemy import (
    ColumnElement,
    case,
    delete,
    func,
    select,
    tuple_,
    update,
)
from sqlalchemy.dialects.postgresql import insert

from db.database import Transaction
from db.outbox import events
from db.sales.order_rows import Records
from db.shipping import rejections
from db.statements import among, among_rows
from db.tables import erasures, inbox, order_payloads
from domain.connections.channels import Channel, IdScope
from domain.intake.inbox import UNNAMED, Outcome, RowState
from domain.intake.notices import Kind
from domain.order_records import OrderRecord
from domain.orders import shown_without_buyer
from domain.sales.privacy import WHOLE_SHOP

_IS_DONE = inbox.c.state == RowState.DONE
_HAS_NO_USE = _IS_DONE | (inbox.c.state == RowState.IGNORED)
# A row that was not applied can no longer be, and says so.
BLANK_ROW = {
    "body": b"",
    "buyer": None,
    "state": RowState.DONE,
    "outcome": case((_IS_DONE, inbox.c.outcome), else_=Outcome.ERASED),
}
_MARK = insert(erasures).on_conflict_do_update(
    index_elements=erasures.primary_key,
    set_={"erased_at": func.greatest(erasures.c.erased_at, insert(erasures).excluded.erased_at)},
)


async def mark(
    tx: Transaction, platform: str, scope: str, subjects: Iterable[str], now: datetime
) -> None:
    rows = [
        {"subject": subject, "platform": platform, "scope": scope, "erased_at": now}
        for subject in sorted(set(subjects))
    ]
    if rows:
        await tx.execute(_MARK, rows)


async def scrub(tx: Transaction, platform: str, scope: str, marked: Records) -> None:
    """Erase these orders' buyers from everywhere but the orders' own rows."""
    await scrub_log_and_feed(tx, marked)
    await blank_marked_rows(tx, inbox.c.shop == scope, inbox.c.platform == platform)


async def covered(tx: Transaction, records: Records, now: datetime) -> list[int]:
    """Return the orders whose buyer must not be stored. A buyer's later order may keep details."""
    key = erasures.c.platform, erasures.c.scope, erasures.c.subject
    wanted = {
        (r.platform, r.scope, name) for r in records.values() for name in _subjects(r) if name
    }
    markers = await tx.execute(select(*key, erasures.c.erased_at).where(among_rows(key, wanted)))
    erased_at: dict[tuple[str, str], dict[str | None, datetime]] = defaultdict(dict)
    for platform, scope, subject, at in markers:
        erased_at[platform, scope][subject] = at
    found = []
    for id_, record in records.items() if erased_at else ():
        (itself, buyer, shop), order = _subjects(record), record.order
        its = erased_at[record.platform, record.scope]
        if itself in its or shop in its:
            found.append(id_)
        elif buyer in its and (order is None or order.placed_at <= its[buyer]):
            found.append(id_)
            # Other copies, before and after this, may have the address without saying whose it is.
            await mark(tx, record.platform, record.scope, [itself], now)
            await scrub(tx, record.platform, record.scope, {id_: record})
    return found


async def blank_marked_rows(tx: Transaction, *which: ColumnElement[bool]) -> None:
    """Blank the inbox rows that a marker covers. A pending one is left to be applied first."""
    subject = erasures.c.subject
    markers = select(subject).where(
        erasures.c.platform == inbox.c.platform, erasures.c.scope == inbox.c.shop
    )
    earlier = inbox.c.triggered_at <= erasures.c.erased_at
    named = markers.where(
        subject.in_([WHOLE_SHOP, inbox.c.resource, inbox.c.buyer]),
        # A buyer's later order may be one to ship, so its row keeps its body until it is applied.
        subject.is_distinct_from(inbox.c.buyer) | earlier | _HAS_NO_USE,
    )
    # A body that could not be read may be about anybody.
    no_sense = inbox.c.outcome.in_([Outcome.NOT_JSON, Outcome.UNKNOWN_TOPIC, Outcome.UNREADABLE])
    unread = no_sense & inbox.c.resource.startswith(UNNAMED)
    marked = named.exists() | (unread & markers.where(earlier).exists())
    settled = (inbox.c.state != RowState.PENDING) & (func.octet_length(inbox.c.body) > 0)
    await tx.execute(update(inbox).where(*which, settled, marked).values(BLANK_ROW))


async def lift_from_shops(tx: Transaction, connected: Sequence[Channel]) -> None:
    """Let a shop that installs the app again be read again. Its buyers' markers stay."""
    if shops := [(c.platform, c.order_scope) for c in connected if c.id_scope is IdScope.SHOP]:
        await tx.execute(
            delete(erasures).where(
                erasures.c.subject == WHOLE_SHOP,
                tuple_(erasures.c.platform, erasures.c.scope).in_(shops),
            )
        )


async def scrub_log_and_feed(tx: Transaction, records: Records) -> None:
    await tx.execute(delete(order_payloads).where(among(order_payloads.c.order_id, records)))
    await rejections.erase_notes(tx, records)
    about_them = events.about_orders(record.key for record in records.values())
    await events.rewrite(tx, about_them, lambda _, data: shown_without_buyer(data))


def _subjects(record: OrderRecord) -> tuple[str, str | None, str]:
    return Kind.ORDER.named(record.platform_order_id), record.buyer, WHOLE_SHOP
