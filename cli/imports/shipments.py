"""Load a day's parcels from rows, of which each is a parcel or a line in one."""

import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import groupby

from pydantic import TypeAdapter, ValidationError

from cli.imports.parcel_rows import OF_THE_PARCEL, ORDER_NAMES, ParcelRows, number_of
from cli.imports.progress import with_progress
from cli.imports.sheet import Row
from cli.imports.times import DateOrder, is_exact, order_shown_by, read_time
from db.database import Transaction
from db.sales import order_names, submitting
from db.shipping import shipments
from db.statements import batches
from domain.errors import InvalidInput, ShipmentRefused
from domain.order_records import OrderRecord
from domain.platforms import Platforms
from domain.shipping.accepting import may_correct
from domain.shipping.records import Shipment, ShipmentLine, ShipmentSpec, ShipmentState, units_in
from domain.values import Key

_KEY = TypeAdapter(Key)
# Carriers use a number again after some months.
_VOIDABLE_FOR = timedelta(days=30)


@dataclass
class ShipmentLoad:
    changed: list[Shipment] = field(default_factory=list)
    unchanged: int = 0
    # The shipments that were withdrawn for a voided label, as they were before.
    withdrawn: list[Shipment] = field(default_factory=list)
    # Faults by row number.
    refused: dict[int, InvalidInput] = field(default_factory=dict)


@dataclass
class _Parcel:
    """A parcel here is what one tracking number takes to one order."""

    order_id: int
    record: OrderRecord
    known: Sequence[Shipment]
    rows: list[Row] = field(default_factory=list)
    key: str = ""


async def load_shipments(
    tx: Transaction,
    platforms: Platforms,
    read: ParcelRows,
    carrier: str | None,
    dates: DateOrder | None,
    now: datetime,
) -> ShipmentLoad:
    """Submit the parcels. Every row is checked, so that one run names all that are refused."""
    loaded = ShipmentLoad()
    dates = dates or order_shown_by(row.cells.get("shipped_at", "") for row in read.rows)
    parcels = await _parcels(tx, read, loaded)
    voided = [
        each
        for each in await shipments.with_numbers(tx, read.voids)
        if each.state is not ShipmentState.WITHDRAWN and each.created_at > now - _VOIDABLE_FOR
        if read.voids[each.number].cells.get("channel") in (None, each.channel)
    ]
    by_order = defaultdict(list)
    for parcel in parcels:
        by_order[parcel.order_id].append(parcel)
    for shipment in (each for each in voided if each.sent):
        if not _relabel(shipment, by_order[shipment.order_id], platforms):
            row = read.voids[shipment.number]
            loaded.refused[row.number] = row.fault(None, _VOIDED_TOO_LATE.format(shipment.key))
    # Sorted by order id, which is how every writer takes its locks. An order's voids come first.
    steps: list[Shipment | _Parcel] = [*(each for each in voided if not each.sent), *parcels]
    steps.sort(key=lambda step: step.order_id)
    for some in with_progress(list(batches(steps)), "Shipments"):
        for is_void, its in groupby(some, lambda step: isinstance(step, Shipment)):
            run = list(its)
            for shipment in (step for step in run if isinstance(step, Shipment)):
                await _withdraw(tx, shipment, read.voids[shipment.number], loaded, now)
            if not is_void:
                specs = dict(
                    _specs([s for s in run if isinstance(s, _Parcel)], carrier, dates, loaded)
                )
                await _put(tx, platforms, specs, loaded, now)
    return loaded


_VOIDED_TOO_LATE = (
    "is voided, but the platform has been told its number, as shipment {}. "
    "Load it with a row for the new label"
)


def _relabel(voided: Shipment, parcels: Iterable[_Parcel], platforms: Platforms) -> bool:
    """Have a new label of the order correct a voided one that was sent. Return if there is one."""
    for parcel in parcels:
        number = number_of(parcel.rows[0])
        if not number:
            continue
        if any(each.number == number for each in parcel.known):
            if any(s.number == number and s.created_at > voided.created_at for s in parcel.known):
                return True
        elif _may_replace(parcel, voided):
            # Where no correction is taken, the new number goes as a replacement.
            if may_correct(voided, platforms[voided.platform].shipper.most_corrections):
                # The parcel left when it did, whenever its label was printed again.
                parcel.key, parcel.rows = voided.key, [_undated(row) for row in parcel.rows]
            elif parcel.key == voided.key:
                parcel.key = _made_up_key(parcel, number)
            return True
    return False


def _may_replace(parcel: _Parcel, voided: Shipment) -> bool:
    """Return whether it is the voided label's parcel, and not one for the rest of the order."""
    if parcel.key in {each.key for each in parcel.known}:
        return parcel.key == voided.key
    with suppress(InvalidInput):
        if units := units_in(filter(None, (_line(row, parcel.record) for row in parcel.rows))):
            return units == voided.lines
        return not parcel.record.units.left
    return False


def _undated(row: Row) -> Row:
    return replace(row, cells={name: c for name, c in row.cells.items() if name != "shipped_at"})


async def _withdraw(
    tx: Transaction, shipment: Shipment, row: Row, loaded: ShipmentLoad, now: datetime
) -> None:
    try:
        loaded.withdrawn.append(await submitting.withdraw(tx, shipment.key, now, voided=True))
    except ShipmentRefused:
        loaded.refused[row.number] = row.fault(None, _VOIDED_TOO_LATE.format(shipment.key))


def _specs(
    parcels: Iterable[_Parcel], carrier: str | None, dates: DateOrder | None, loaded: ShipmentLoad
) -> Iterator[tuple[str, tuple[Row, ShipmentSpec]]]:
    for parcel in parcels:
        try:
            yield parcel.key, (parcel.rows[0], _spec(parcel, carrier, dates))
        except InvalidInput as error:
            loaded.refused[parcel.rows[0].number] = error


async def _put(
    tx: Transaction,
    platforms: Platforms,
    specs: dict[str, tuple[Row, ShipmentSpec]],
    loaded: ShipmentLoad,
    now: datetime,
) -> None:
    by_key = {key: spec for key, (_, spec) in specs.items()}
    done = await submitting.put(tx, platforms, by_key, now, from_file=True)
    loaded.changed += [each for key, each in done.accepted.items() if key not in done.unchanged]
    loaded.unchanged += len(done.unchanged)
    for key, refusal in done.refused.items():
        row = specs[key][0]
        loaded.refused[row.number] = row.fault(None, f"{refusal} ({refusal.reason})")


class _VaguelyDated(ShipmentSpec):
    """This shipment's time has no zone. Read as UTC, it could seem to precede an earlier count."""

    @property
    def left_at(self) -> None:
        return None


async def _parcels(tx: Transaction, read: ParcelRows, loaded: ShipmentLoad) -> list[_Parcel]:
    """Group the rows into parcels. A parcel that has a refused row is left out whole."""
    parcels: dict[tuple[int, str], _Parcel] = {}
    refused, letters = list(read.refused), Counter[tuple[int, str]]()
    for some in batches(read.rows):
        cells = (row.cells.get(column, "") for row in some for column in ORDER_NAMES)
        found = await order_names.find(
            tx, {n for cell in cells for n in (cell, *_several(cell)) if n}
        )
        known = await shipments.of_orders(tx, {id_ for each in found.values() for id_ in each})
        for row in some:
            try:
                _given_key(row)
                for id_, record in _orders_of(row, found):
                    new = _Parcel(id_, record, list(known[id_].values()))
                    label = _label(row) or _label_of_letter(row, id_, letters)
                    parcels.setdefault((id_, label), new).rows.append(row)
            except InvalidInput as error:
                refused.append((row, error))
    loaded.refused |= {row.number: error for row, error in refused}
    broken = {_label(row): row.number for row, _ in refused if _label(row)}
    given = Counter(_given_key(parcel.rows[0]) for parcel in parcels.values())
    whole = []
    for (_, label), parcel in parcels.items():
        row = parcel.rows[0]
        if number := broken.get(label):
            loaded.refused[row.number] = row.fault(None, f"is of the same parcel as row {number}")
            continue
        # An id that several boxes or orders share is no key.
        key = _given_key(row)
        key = key if given[key] == 1 else None
        parcel.key = key or _made_up_key(parcel, label)
        if not key and any(
            s.key == parcel.key and s.number != number_of(row) for s in parcel.known
        ):
            # This is from an earlier file, and its number has been corrected since.
            loaded.unchanged += 1
        else:
            whole.append(parcel)
    return whole


def _label(row: Row) -> str:
    return number_of(row) or row.cells.get("key", "")


def _several(cell: str) -> list[str]:
    """Split a cell that may name the several orders of one parcel."""
    return [] if cell.startswith("order:") else re.split(r"\s*[,;+&|/]\s*|\s+(?:and\s+)?", cell)


def _orders_of(row: Row, found: dict[str, dict[int, OrderRecord]]) -> list[tuple[int, OrderRecord]]:
    given = {column: name for column in ORDER_NAMES if (name := row.id(column, digits=True))}
    for column, cell in given.items() if len(given) == 1 else ():
        names = [name for name in _several(cell) if name]
        if not found[cell] and len(names) > 1:
            its = (replace(row, cells=row.cells | {column: name}) for name in names)
            return [_order_of(each, found) for each in its]
    return [_order_of(row, found)]


def _order_of(row: Row, found: dict[str, dict[int, OrderRecord]]) -> tuple[int, OrderRecord]:
    """Return the one order that fits every name which the row gives, or raise."""
    given = {column: name for column in ORDER_NAMES if (name := row.id(column, digits=True))}
    if not given:
        raise row.fault(None, "names no order. Fill that in, or give --column order=HEADING")
    column, name = next(iter(given.items()))
    channel = row.cells.get("channel")
    fits = [
        (id_, record)
        for id_, record in found[name].items()
        if channel in (None, record.channel, *record.seen_by)
        and all(_is_called(record, *pair) for pair in given.items())
    ]
    if not fits and len(given) > 1:
        names = " and ".join(f"{column} {name!r}" for column, name in given.items())
        raise row.fault(None, f"no order has {names}. To ignore one, give --column {column}=")
    if not fits:
        raise row.fault(
            column, f"there is no order {name!r}" + f" on channel {channel}" * bool(channel)
        )
    # A number such as 1001 is every shop's, so one that fits today may be another shop's order.
    if channel is None and fits[0][1].scope and name != fits[0][1].key:
        raise row.fault(
            "channel", f"is needed, since any shop can have an order {name!r}. Or give --channel"
        )
    if len(fits) > 1:
        raise row.fault(column, f"{name!r} is one order's id and another's number. Give its key")
    return fits[0]


def _is_called(record: OrderRecord, column: str, name: str) -> bool:
    number = record.order and record.order.number
    by_number = (number or record.platform_order_id).removeprefix("#") == name.removeprefix("#")
    if column == "number":
        return by_number
    return name in (record.key, record.platform_order_id) or by_number


def _given_key(row: Row) -> str | None:
    try:
        return (key := row.id("key", digits=True)) and _KEY.validate_python(key)
    except ValidationError as error:
        raise row.fault("key", InvalidInput.of(error).problem) from None


def _label_of_letter(row: Row, order_id: int, seen: Counter[tuple[int, str]]) -> str:
    """Make each untracked row a parcel of its own, which is known again if the file has grown."""
    cells = str(
        [row.cells.get(n) for n in ("line_id", "sku", "listing_id", "quantity", "shipped_at")]
    )
    seen[order_id, cells] += 1
    return f"{cells} {seen[order_id, cells]}"


def _made_up_key(parcel: _Parcel, label: str) -> str:
    if not (number := number_of(parcel.rows[0])):
        return f"untracked-{zlib.crc32(label.encode()):08x}-{parcel.order_id}"
    # A key outlasts an erasure, so it has only a checksum. Stored keys may have the number itself.
    spelt = f"{re.sub(r'[^A-Z0-9]', '', number)[:100]}-{parcel.order_id}"
    same = (each.key for each in parcel.known if each.number == number or each.key == spelt)
    return next(same, f"parcel-{zlib.crc32(number.encode()):08x}-{parcel.order_id}")


def _spec(parcel: _Parcel, carrier: str | None, dates: DateOrder | None) -> ShipmentSpec:
    (row, *rest), record = parcel.rows, parcel.record
    given: dict[str, object] = {"carrier": carrier} if carrier else {}
    given |= {name: row.cells[name] for name in OF_THE_PARCEL if name in row.cells}
    given["tracking_number"] = row.cells.get("tracking_number")
    for other in rest:
        if any(other.cells.get(name) not in (None, given.get(name)) for name in OF_THE_PARCEL):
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
    lines = [_line(each, record) for each in parcel.rows]
    # An order report has a row for the whole order above those for its lines.
    lines = lines[1:] if lines[0] is None and len(lines) > 2 and all(lines[1:]) else lines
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
    listing = None if line_id or sku else row.id("listing_id", digits=True)
    if line_id is None and (sku or listing):
        lines = record.order.lines if record.order else ()
        fits = [
            line.line_id
            for line in lines
            if (
                sku in (line.sku, record.products.get(line.line_id))
                if sku
                else listing == line.listing_id
            )
        ]
        if len(fits) != 1:
            raise row.fault(
                "sku" if sku else "listing_id",
                f"{len(fits) or 'none'} of the order's lines have {sku or listing!r}. Give line_id",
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
