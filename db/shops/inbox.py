"""Receive, list and replay inbox rows. `db.intake` applies them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import fields
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, func, literal_column, select, text, update

from db.database import Transaction
from db.statements import among, as_arrays, filters, insert_unnested
from db.tables import channels, inbox, reconciliations
from domain.connections.channels import Mode, State
from domain.errors import Conflict, NotFound
from domain.intake.inbox import InboxRow, InboxRowWithBody, RowState, Webhook
from domain.intake.notices import Kind

# Literals, so that prepared statements can use the partial indexes.
PENDING = inbox.c.state == text("'pending'")
SET_ASIDE = inbox.c.state.not_in([literal_column("'pending'"), literal_column("'done'")])

_TRUSTED_FOR = timedelta(hours=1)
_TAKEN_IN = [*(field.name for field in fields(Webhook)), "lane"]
_TAKE_IN = insert_unnested(inbox, *_TAKEN_IN).on_conflict_do_nothing().returning(inbox.c.lane)
SHOWN = [inbox.c[name] for name in InboxRow.model_fields]


async def take_in(tx: Transaction, deliveries: Sequence[Webhook]) -> Counter[int]:
    """Insert the webhooks, skipping duplicates, and count the new rows by lane."""
    rows = [{name: getattr(delivery, name) for name in _TAKEN_IN} for delivery in deliveries]
    return Counter(await tx.scalars(_TAKE_IN, as_arrays(rows)))


async def page(
    tx: Transaction,
    *,
    state: RowState | None,
    after: int = 0,
    limit: int | None = None,
    **equal: object,
) -> list[InboxRow]:
    wanted = filters(inbox, equal)
    query = select(*SHOWN).where(inbox.c.id > after, *wanted, *([in_state(state)] if state else []))
    rows = await tx.execute(query.order_by(inbox.c.id).limit(limit))
    return [InboxRow(**row) for row in rows.mappings()]


async def get(tx: Transaction, row_id: int) -> InboxRowWithBody:
    rows = await tx.execute(select(inbox).where(inbox.c.id == row_id))
    if (row := rows.mappings().first()) is None:
        raise NotFound(f"There is no inbox row {row_id}.")
    return InboxRowWithBody(**{**row, "body": row["body"].decode(errors="replace")})


async def unapplied(tx: Transaction, resource: str, shop: str | None) -> list[InboxRow]:
    about = [inbox.c.resource == resource, *([] if shop is None else [inbox.c.shop == shop])]
    open_ = PENDING | in_state(RowState.WAITING) | in_state(RowState.DEAD)
    query = select(*SHOWN).where(*about, open_).order_by(inbox.c.id)
    return [InboxRow(**row) for row in (await tx.execute(query)).mappings()]


async def replay(tx: Transaction, ids: Sequence[int] | None, shop: str | None) -> Counter[int]:
    """Replay these rows, or else all dead ones. The version guards make that harmless."""
    of_shop = [func.lower(inbox.c.shop) == shop.lower()] if shop else []
    if ids is None:
        return await _make_pending(tx, in_state(RowState.DEAD), *of_shop)
    named = among(inbox.c.id, ids)
    found = await tx.execute(select(inbox.c.id, inbox.c.state).where(named, *of_shop))
    states = {row.id: row.state for row in found}
    for id_ in ids:
        if id_ not in states:
            raise NotFound(f"There is no inbox row {id_}.")
        if states[id_] == RowState.DONE:
            raise Conflict(f"Inbox row {id_} is done, so there is nothing to replay.")
    return await _make_pending(tx, SET_ASIDE, named)


async def dismiss(tx: Transaction, row_id: int) -> None:
    """Keep a dead row that needs no fix, and stop reporting it as a problem."""
    dead = update(inbox).where(inbox.c.id == row_id, in_state(RowState.DEAD))
    if not (await tx.execute(dead.values(state=RowState.IGNORED))).rowcount:
        raise Conflict(f"Inbox row {row_id} is {(await get(tx, row_id)).state}, and not dead.")


async def release(tx: Transaction, shops: Iterable[str] | None = None) -> Counter[int]:
    """Replay the waiting rows that a channel can now take, by the rule of `why_waiting`."""
    taker = select(channels.c.key).where(
        channels.c.shop == inbox.c.shop,
        channels.c.platform == inbox.c.platform,
        channels.c.state != State.CLOSED,
        channels.c.mode != Mode.PAUSED,
        inbox.c.app.is_(None) | (inbox.c.app == func.coalesce(channels.c.app, "")),
    )
    # An order that has waited long may have been shipped since, so its shop is asked first.
    compared = select(reconciliations.c.channel).where(
        reconciliations.c.channel == channels.c.key,
        reconciliations.c.orders_compared_at > inbox.c.received_at,
    )
    is_order = inbox.c.resource.startswith(Kind.ORDER.named(""))
    trusted = ~is_order | (inbox.c.received_at > func.now() - _TRUSTED_FOR)
    taker = taker.where(trusted | compared.correlate(channels, inbox).exists())
    of_shops = [] if shops is None else [among(inbox.c.shop, shops)]
    return await _make_pending(tx, in_state(RowState.WAITING), taker.exists(), *of_shops)


async def backlog(tx: Transaction) -> tuple[int, datetime | None]:
    """Return how many rows are pending, and when the oldest came."""
    rows = await tx.execute(select(func.count(), func.min(inbox.c.received_at)).where(PENDING))
    count, oldest = rows.one()
    return count, oldest


async def set_aside(tx: Transaction) -> Counter[str]:
    query = select(inbox.c.state, func.count()).where(SET_ASIDE).group_by(inbox.c.state)
    return Counter({state: count for state, count in await tx.execute(query)})  # noqa: C416


def in_state(state: RowState) -> ColumnElement[bool]:
    return inbox.c.state == text(f"'{state}'")


async def _make_pending(tx: Transaction, *which: ColumnElement[bool]) -> Counter[int]:
    fresh = {"state": RowState.PENDING, "outcome": None, "tries": 0, "settled_at": None}
    return Counter(
        await tx.scalars(update(inbox).where(*which).values(fresh).returning(inbox.c.lane))
    )
