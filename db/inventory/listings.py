"""Load listing rows for the rules, save what the rules return, and show the listings."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import (
    Boolean,
    ColumnElement,
    Integer,
    Select,
    Text,
    any_,
    case,
    delete,
    exists,
    func,
    literal,
    literal_column,
    select,
    tuple_,
)
from sqlalchemy.dialects.postgresql import ARRAY

from db.database import Transaction
from db.statements import among, filters, update_unnested
from db.tables import channels, listings
from db.tables.of_inventory import DIFFERS, DUE, ON_SALE_SOLD_OUT, URGENCY
from domain.connections.channels import State
from domain.connections.portfolio import Part
from domain.inventory.listing_rules import ListingRow
from domain.inventory.records import SENTENCES, InventoryReason, ListingState, ListingView
from domain.shops.products import VariantStock
from domain.values import platforms_words

_LISTING = listings.c
_ECHOED_WITHIN = timedelta(minutes=10)
IS_DUE = literal_column(f"({DUE})", Boolean)
IS_TO_SEND = _LISTING.live & IS_DUE
IS_ON_SALE_SOLD_OUT = literal_column(f"({ON_SALE_SOLD_OUT})", Boolean)
HOW_URGENT = literal_column(URGENCY, Integer)
_DIFFERS = literal_column(DIFFERS, Boolean)
_TWIN, _TWINS_CHANNEL = listings.alias("twin").c, channels.alias("twins_channel").c
# An open channel sets one of this channel's listings. That shows one account where no name does.
IS_TAKEN_OVER = channels.c.shop.is_(None) & exists().where(
    _LISTING.channel == channels.c.key,
    (_TWIN.product == _LISTING.product) & (_TWIN.id == _LISTING.id) & _TWIN.live,
    (_TWINS_CHANNEL.key == _TWIN.channel) & (_TWINS_CHANNEL.platform == channels.c.platform),
    _TWINS_CHANNEL.state != State.CLOSED,
)

_IS_UNMATCHED = _LISTING.product.is_(None)
_BLOCK = func.coalesce(
    case((_LISTING.ambiguous, InventoryReason.AMBIGUOUS.value)),
    _LISTING.obstacle,
    case((_DIFFERS, _LISTING.refusal)),
    case(
        (
            ~_LISTING.takes_zero & (_LISTING.should_show == 0) & (_LISTING.shows > 0),
            InventoryReason.ZERO_REFUSED.value,
        )
    ),
)
REASON = func.coalesce(
    _BLOCK, case((_LISTING.sells_past_zero, InventoryReason.SELLS_PAST_ZERO.value))
)
STATE = case(
    (_IS_UNMATCHED, ListingState.UNMATCHED.value),
    (_BLOCK.is_not(None), ListingState.BLOCKED.value),
    (_LISTING.should_show.is_(None), ListingState.NO_COUNT.value),
    (~IS_DUE, ListingState.SHOWN.value),
    (_LISTING.live, ListingState.PENDING.value),
    else_=ListingState.SHADOW.value,
)

# These are the columns of a `ListingRow`, in its order.
STATES = select(*(_LISTING[name] for name in ListingRow._fields))
_SAVE = update_unnested(listings, *ListingRow._fields)


def state_in(row: Sequence[Any]) -> ListingRow:
    """Return the listing of a row that begins with the columns of `STATES`."""
    return ListingRow._make(row[: len(ListingRow._fields)])


async def lock(tx: Transaction, *which: ColumnElement[bool]) -> list[ListingRow]:
    rows = await tx.execute(STATES.where(*which).with_for_update(key_share=True))
    return list(map(ListingRow._make, rows))


async def lock_those_free(tx: Transaction, query: Select[*tuple[Any, ...]]) -> list[ListingRow]:
    rows = await tx.execute(query.with_for_update(key_share=True, skip_locked=True))
    return list(map(ListingRow._make, rows))


def named(channel: str, ids: Iterable[str]) -> ColumnElement[bool]:
    return (_LISTING.channel == channel) & among(_LISTING.id, ids)


def drawing_on(products: Iterable[str]) -> ColumnElement[bool]:
    """Match the listings of these products, and of the packs and kits that contain them."""
    names, contains = literal(list(products), ARRAY(Text)), _LISTING["contains"]
    part = func.jsonb_object_keys(contains).column_valued()
    # Only `?|` can use the index. It tries every name on a row, so a hashed test comes first.
    is_kit: ColumnElement[bool] = exists().where(part == any_(names)) & contains.has_any(names)
    return (_LISTING.product == any_(names)) | is_kit


def as_columns(some: Sequence[ListingRow]) -> dict[str, Sequence[Any]]:
    columns = zip(*some, strict=True)
    return {f"all_{name}": each for name, each in zip(ListingRow._fields, columns, strict=True)}


async def save(tx: Transaction, changed: Iterable[ListingRow]) -> None:
    if some := list(changed):
        await tx.execute(_SAVE, as_columns(some))


async def just_set(
    tx: Transaction, level_ids: Iterable[str], now: datetime
) -> dict[tuple[str, str, int], VariantStock]:
    """Return what Sooner has lately set at these levels, by channel, level and quantity.

    A listing that sells at other locations too is left out, since its level is not its stock.
    """
    its = _LISTING
    query = select(its.channel, its.level_id, its.should_show, its.id).where(
        among(its.level_id, level_ids), its.live, its.touched_at > now - _ECHOED_WITHIN
    )
    rows = await tx.execute(query.where(~its.sells_past_zero, its.should_show.is_not(None)))
    found = {}
    for channel, level, units, id_ in rows:
        product, _, variant = id_.partition("/")
        found[channel, level, units] = VariantStock(product, variant, units)
    return found


async def forget(tx: Transaction, key: str) -> None:
    await tx.execute(delete(listings).where(_LISTING.channel == key))


def shown(
    *also: ColumnElement[bool],
    state: ListingState | None = None,
    reason: InventoryReason | None = None,
    products: Iterable[str] | None = None,
    matched: bool = True,
    **equal: object,
) -> Select[*tuple[Any, ...]]:
    """Build a query of listings, with the columns that `view` needs."""
    is_matched = matched and state is not ListingState.UNMATCHED
    wanted: list[ColumnElement[bool]] = [~_IS_UNMATCHED if is_matched else _IS_UNMATCHED]
    wanted += [] if products is None else [drawing_on(products)]
    wanted += [*filters(listings, equal), *also]
    wanted += [its == value for its, value in ((STATE, state), (REASON, reason)) if value]
    query = select(listings, STATE.label("state"), REASON.label("reason")).where(*wanted)
    return query.order_by(_LISTING.channel, _LISTING.id)


async def page(
    tx: Transaction, after: str, limit: int | None, *also: ColumnElement[bool], **wanted: Any
) -> list[tuple[str, ListingView]]:
    """Return listings with their cursors, `channel/id`. A channel's key has no slash."""
    later = tuple_(_LISTING.channel, _LISTING.id) > after.partition("/")[::2]
    rows = await tx.execute(shown(later, *also, **wanted).limit(limit))
    return [(f"{row.channel}/{row.id}", view(row)) for row in rows]


def view(row: Any) -> ListingView:
    stored, detail = (
        dict(row._mapping),
        platforms_words(row.detail) if row.reason == row.refusal else None,
    )
    message = row.reason and " ".join(
        filter(None, (SENTENCES[InventoryReason(row.reason)], detail))
    )
    found = {name: row.found[name] for name in ("variation_id", "sku", "title")}
    parts = [Part(product=p, quantity=n) for p, n in sorted((stored["contains"] or {}).items())]
    return ListingView(**stored | found | {"contains": parts, "message": message})
