"""Listing rows: storing what a shop has, matching it to products, and showing it."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import (
    Boolean,
    ColumnElement,
    Integer,
    Select,
    bindparam,
    case,
    delete,
    func,
    literal_column,
    select,
    tuple_,
    update,
)

from db.connections import portfolio
from db.database import Transaction
from db.inventory import figures
from db.statements import among, as_arrays, batches, filters, insert_unnested, unnested
from db.tables import listings
from db.tables.of_inventory import DIFFERS, DUE, ON_SALE_SOLD_OUT, URGENCY
from domain.channels import Channel
from domain.inventory import levels, matching
from domain.inventory.records import SENTENCES, Found, ListingState, ListingView, Reason

_ITS = listings.c
IS_DUE = literal_column(f"({DUE})", Boolean)
IS_TO_SEND = _ITS.live & IS_DUE
IS_ON_SALE_SOLD_OUT = literal_column(f"({ON_SALE_SOLD_OUT})", Boolean)
HOW_URGENT = literal_column(URGENCY, Integer)
_DIFFERS = literal_column(DIFFERS, Boolean)

_BLOCK = func.coalesce(
    case((_ITS.ambiguous, Reason.AMBIGUOUS.value)),
    _ITS.obstacle,
    case((_DIFFERS, _ITS.refusal)),
    case(
        (~_ITS.takes_zero & (_ITS.should_show == 0) & (_ITS.shows > 0), Reason.ZERO_REFUSED.value)
    ),
)
REASON = func.coalesce(_BLOCK, case((_ITS.sells_past_zero, Reason.SELLS_PAST_ZERO.value)))
STATE = case(
    (_BLOCK.is_not(None), ListingState.BLOCKED.value),
    (_ITS.should_show.is_(None), ListingState.NO_FIGURE.value),
    (~IS_DUE, ListingState.SHOWN.value),
    (_ITS.live, ListingState.PENDING.value),
    else_=ListingState.SHADOW.value,
)

_COPIED = ("listing_id", "budget", "batch", "obstacle", "takes_zero", "sells_past_zero")
_NEW = insert_unnested(listings, "channel", "id", "found", "shows", "likelihood", *_COPIED)
_IS_LATER = _ITS.touched_at >= bindparam("began")
_STORE = _NEW.on_conflict_do_update(
    index_elements=listings.primary_key,
    set_={name: _NEW.excluded[name] for name in ("found", *_COPIED)}
    | {
        "shows": case((_IS_LATER, _ITS.shows), else_=_NEW.excluded.shows),
        "unsure": case((_IS_LATER, _ITS.unsure), else_=False),
        "likelihood": func.greatest(
            _NEW.excluded.likelihood, _ITS.likelihood * levels.KEPT_A_CHECK
        ),
        "refusal": None,
        "detail": None,
    },
)
_JUDGED = ("product", "ambiguous", "live", "should_show", "since")
_VERDICTS = unnested(listings, "id", *_JUDGED)
_JUDGE = (
    update(listings)
    .where(_ITS.channel == bindparam("key"), _ITS.id == _VERDICTS.c.id)
    .values({name: _VERDICTS.c[name] for name in _JUDGED})
)


async def store(
    tx: Transaction, channel: Channel, found: Sequence[Found], began: datetime, now: datetime
) -> None:
    """All that its shop has, by a reading that began then."""
    by_id = {each.id: each for each in found}
    likelihood = channel.orders_per_day(now) / max(1, len(by_id))
    await tx.execute(delete(listings).where(_ITS.channel == channel.key, ~among(_ITS.id, by_id)))
    for batch in batches(list(by_id.values()), 5000):
        rows = [
            {"channel": channel.key, "id": each.id, "found": each, "likelihood": likelihood}
            | {name: getattr(each, name) for name in ("shows", *_COPIED)}
            for each in batch
        ]
        await tx.execute(_STORE, as_arrays(rows) | {"began": began})
    await judge(tx, channel, now)


async def judge(tx: Transaction, channel: Channel, now: datetime) -> None:
    """Which product each of its listings is, and so what it should show."""
    names = ("id", "found", "shows", "unsure", *_JUDGED)
    its = select(*(_ITS[name] for name in names)).where(_ITS.channel == channel.key)
    rows = (await tx.execute(its)).all()
    found = [Found.model_validate(row.found) for row in rows]
    ours = await portfolio.naming(tx, channel.key, found, shared=channel.shared_portfolio)
    matches = matching.match(found, ours)
    units = await figures.available(tx, {each.product for each in matches.values()})
    limits = {"buffer": channel.inventory_buffer, "cap": channel.inventory_cap}
    changed = []
    for row in rows:
        match = matches.get(row.id)
        product = match and match.product
        should = levels.should_show(units[product], **limits) if product in units else None
        differs = should is not None and (row.unsure or should != row.shows)
        verdict = {
            "product": product,
            "ambiguous": bool(match and match.ambiguous),
            "live": channel.sends_inventory,
            "should_show": should,
            "since": ((row.live and row.since) or now) if differs else None,
        }
        if any(getattr(row, name) != value for name, value in verdict.items()):
            changed.append(verdict | {"id": row.id})
    if changed:
        await tx.execute(_JUDGE, as_arrays(changed) | {"key": channel.key})


async def forget(tx: Transaction, key: str) -> None:
    await tx.execute(delete(listings).where(_ITS.channel == key))


def shown(
    *also: ColumnElement[bool],
    state: ListingState | None = None,
    reason: Reason | None = None,
    **equal: object,
) -> Select[*tuple[Any, ...]]:
    """Those of some product, for `view`."""
    wanted = [_ITS.product.is_not(None), *filters(listings, equal), *also]
    wanted += [its == value for its, value in ((STATE, state), (REASON, reason)) if value]
    query = select(listings, STATE.label("state"), REASON.label("reason")).where(*wanted)
    return query.order_by(_ITS.channel, _ITS.id)


async def page(
    tx: Transaction, after: str, limit: int | None, *also: ColumnElement[bool], **wanted: Any
) -> list[tuple[str, ListingView]]:
    """Each with its cursor. A channel's key has no slash."""
    later = tuple_(_ITS.channel, _ITS.id) > after.partition("/")[::2]
    rows = await tx.execute(shown(later, *also, **wanted).limit(limit))
    return [(f"{row.channel}/{row.id}", view(row)) for row in rows]


def view(row: Any) -> ListingView:
    detail = row.detail if row.reason == row.refusal else None
    message = row.reason and " ".join(filter(None, (SENTENCES[Reason(row.reason)], detail)))
    told = {name: row.found[name] for name in ("variation_id", "sku", "title")}
    return ListingView(**row._mapping, **told, message=message)
