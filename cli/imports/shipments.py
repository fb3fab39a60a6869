"""Load a carrier's end-of-day file, which has a row for each parcel or for each line in one."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from cli.imports.progress import with_progress
from cli.imports.sheet import Columns, Row, Sheet, read_sheet
from cli.imports.times import DateOrder, is_exact, order_shown_by, read_time
from db.database import Transaction
from db.sales import order_names, submitting
from db.shipping import shipments
from db.statements import batches
from domain.errors import InvalidInput
from domain.order_records import OrderRecord
from domain.platforms import Platforms
from domain.shipping.records import Shipment, ShipmentLine, ShipmentSpec, plain
from domain.values import Key

_ORDER_NAMES = ("order", "platform_order_id", "number")
_OF_THE_PARCEL = ("carrier", "tracking_number", "tracking_url", "shipped_at", "notify_buyer")
_COLUMNS = Columns(
    known=("key", "channel", *_ORDER_NAMES, *_OF_THE_PARCEL, "line_id", "sku", "quantity"),
    required=("tracking_number",),
    may_be_empty=("tracking_number",),
    aliases={
        **dict.fromkeys(("parcel", "parcel_id", "shipment", "shipment_id", "shipment_key"), "key"),
        **dict.fromkeys(("order_key", "order_reference", "reference"), "order"),
        "order_id": "platform_order_id",
        **dict.fromkeys(("order_number", "order_no"), "number"),
        **dict.fromkeys(
            ("tracking", "tracking_no", "tracking_id", "tracking_code"), "tracking_number"
        ),
        "tracking_link": "tracking_url",
        "courier": "carrier",
        **dict.fromkeys(("ship_date", "shipped", "shipped_date", "date_shipped"), "shipped_at"),
        "qty": "quantity",
    },
)
_KEY = TypeAdapter(Key)


@dataclass
class ShipmentLoad:
    changed: list[Shipment] = field(default_factory=list)
    unchanged: int = 0
    # Faults by row number.
    refused: dict[int, InvalidInput] = field(default_factory=dict)


def read_shipments(path: Path, encoding: str) -> Sheet:
    return read_sheet(path, _COLUMNS, encoding)


async def load_shipments(
    tx: Transaction,
    platforms: Platforms,
    rows: Sequence[Row],
    carrier: str | None,
    dates: DateOrder | None,
    now: datetime,
) -> ShipmentLoad:
    """Submit the parcels. Every row is checked, so that one run names all that are refused."""
    loaded = ShipmentLoad()
    dates = dates or order_shown_by(row.cells.get("shipped_at", "") for row in rows)
    parcels = await _parcels(tx, rows, loaded)
    # Sorted by order id, which is how every writer takes its locks.
    for keys in with_progress(
        list(batches(sorted(parcels, key=lambda k: parcels[k][0][1]))), "Shipments"
    ):
        specs = {}
        for key in keys:
            try:
                specs[key] = _spec(parcels[key], carrier, dates)
            except InvalidInput as error:
                loaded.refused[parcels[key][0][0].number] = error
        done = await submitting.put(tx, platforms, specs, now)
        loaded.changed += [each for key, each in done.accepted.items() if key not in done.unchanged]
        loaded.unchanged += len(done.unchanged)
        for key, refusal in done.refused.items():
            row = parcels[key][0][0]
            loaded.refused[row.number] = row.fault(None, f"{refusal} ({refusal.reason})")
    return loaded


class _VaguelyDated(ShipmentSpec):
    """This shipment's time has no zone. Read as UTC, it could seem to precede an earlier count."""

    @property
    def left_at(self) -> None:
        return None


# A row, with the id and the record of the order that it names.
_Named = tuple[Row, int, OrderRecord]


async def _parcels(
    tx: Transaction, rows: Sequence[Row], loaded: ShipmentLoad
) -> dict[str, list[_Named]]:
    """Group the rows by parcel key. A parcel that has a refused row is left out whole."""
    parcels: dict[str, list[_Named]] = defaultdict(list)
    broken: dict[str, int] = {}
    for some in batches(rows):
        names = (row.cells.get(column) for row in some for column in _ORDER_NAMES)
        found = await order_names.find(tx, filter(None, names))
        known = await shipments.of_orders(tx, {id_ for each in found.values() for id_ in each})
        for row in some:
            try:
                if "tracking_number" not in row.cells:
                    raise row.fault("tracking_number", "is empty")
                id_, record = _order_of(row, found)
                parcels[_key(row, id_, known[id_].values())].append((row, id_, record))
            except InvalidInput as error:
                loaded.refused[row.number] = error
                broken[_label(row)] = row.number
    whole = {}
    for key, named in parcels.items():
        if number := next(filter(None, (broken.get(_label(row)) for row, _, _ in named)), None):
            row = named[0][0]
            loaded.refused[row.number] = row.fault(None, f"is of the same parcel as row {number}")
        else:
            whole[key] = named
    return whole


def _label(row: Row) -> str:
    return row.cells.get("key") or plain(row.cells.get("tracking_number", ""))


def _order_of(row: Row, found: dict[str, dict[int, OrderRecord]]) -> tuple[int, OrderRecord]:
    """Return the one order that fits every name which the row gives, or raise."""
    given = {column: name for column in _ORDER_NAMES if (name := row.id(column, digits=True))}
    if not given:
        raise row.fault(None, "names no order. Fill in order, platform_order_id or number")
    column, name = next(iter(given.items()))
    channel = row.cells.get("channel")
    fits = [
        (id_, record)
        for id_, record in found[name].items()
        if channel in (None, record.channel, *record.seen_by)
        and all(_is_called(record, *pair) for pair in given.items())
    ]
    if not fits:
        raise row.fault(
            column, f"there is no order {name!r}" + f" on channel {channel}" * bool(channel)
        )
    # A number such as 1001 is every shop's, so one that fits today may be another shop's order.
    if channel is None and fits[0][1].scope and name != fits[0][1].key:
        raise row.fault("channel", f"is needed, since any shop can have an order {name!r}")
    if len(fits) > 1:
        raise row.fault(column, f"{name!r} is one order's id and another's number. Give its key")
    return fits[0]


def _is_called(record: OrderRecord, column: str, name: str) -> bool:
    number = record.order and record.order.number
    by_number = (number or record.platform_order_id).removeprefix("#") == name.removeprefix("#")
    if column == "number":
        return by_number
    return name in (record.key, record.platform_order_id) or by_number


def _key(row: Row, order_id: int, known: Iterable[Shipment]) -> str:
    """Return the parcel's key. If the row has none, go by its order and its tracking number."""
    number = plain(row.id("tracking_number", digits=True) or "")
    if (key := row.id("key", digits=True)) is None:
        same = (each.key for each in known if each.number == number)
        return next(same, f"{re.sub(r'[^A-Z0-9]', '', number)[:100]}-{order_id}")
    try:
        return _KEY.validate_python(key)
    except ValidationError as error:
        raise row.fault("key", InvalidInput.of(error).problem) from None


def _spec(named: list[_Named], carrier: str | None, dates: DateOrder | None) -> ShipmentSpec:
    (row, id_, record), *rest = named
    given: dict[str, object] = {"carrier": carrier} if carrier else {}
    given |= {name: row.cells[name] for name in _OF_THE_PARCEL if name in row.cells}
    for other, its_id, _ in rest:
        if its_id != id_ or any(
            other.cells.get(n) not in (None, given.get(n)) for n in _OF_THE_PARCEL
        ):
            raise other.fault(
                None, f"is of the same parcel as row {row.number}, and differs from it"
            )
    if "carrier" not in given:
        raise row.fault("carrier", "is empty. Fill it in, or give --carrier")
    try:
        if "shipped_at" in given:
            given["shipped_at"] = read_time(row.cells["shipped_at"], dates)
    except ValueError as error:
        raise row.fault("shipped_at", str(error)) from None
    lines = [_line(each, record) for each, _, _ in named]
    if any(lines) and not all(lines):
        raise row.fault(None, "some rows of this parcel name a line, and some do not")
    try:
        is_vague = "shipped_at" in given and not is_exact(row.cells["shipped_at"], dates)
        return (_VaguelyDated if is_vague else ShipmentSpec).model_validate(
            given | {"order": record.key, "lines": lines if any(lines) else None}
        )
    except ValidationError as error:
        fault = InvalidInput.of(error)
        raise row.fault(fault.field, fault.problem) from None


def _line(row: Row, record: OrderRecord) -> ShipmentLine | None:
    """Return the row's line, if any. A lone quantity is ignored: carriers count boxes with it."""
    line_id, sku = row.id("line_id", digits=True), row.id("sku")
    if line_id is None and sku:
        lines = record.order.lines if record.order else ()
        fits = [
            line.line_id for line in lines if sku in (line.sku, record.products.get(line.line_id))
        ]
        if len(fits) != 1:
            raise row.fault(
                "sku", f"{len(fits) or 'none'} of the order's lines have {sku!r}. Give line_id"
            )
        [line_id] = fits
    if line_id is None:
        return None
    try:
        return ShipmentLine.model_validate(
            {"line_id": line_id, "quantity": row.cells.get("quantity")}
        )
    except ValidationError:
        raise row.fault("quantity", "must be a whole number of 1 or more") from None
