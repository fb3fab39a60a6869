"""Read the rows of a carrier's export, or of a marketplace's order report with its tracking."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum

from cli.imports.sheet import Columns, File, Row, Sheet, read_sheet
from domain.errors import InvalidInput
from domain.shipping.records import plain

ORDER_NAMES = ("order", "platform_order_id", "number")
OF_THE_PARCEL = ("carrier", "tracking_url", "shipped_at", "notify_buyer", "extra")
_OF_THE_LINE = ("line_id", "sku", "listing_id", "quantity")
# Carriers print a number in groups that are shorter than this.
_SHORTEST_OF_SEVERAL = 8
_HEADINGS = {
    "key": "shipment_key parcel parcel_id",
    "order": "order_key order_reference order_ref channel_reference",
    "platform_order_id": "order_id",
    "number": "order_number order_no order_name",
    "reference": """reference_1 reference_no reference_number ref customer_reference customer_ref
        your_reference shipper_reference package_reference_1 shipment_information_reference_1
        shipping_ref_1 shipping_reference_1 po_number""",
    "tracking_number": """tracking tracking_no tracking_id tracking_code tracking_numbers
        package_tracking_number tracking_pin tracking_reference consignment_number consignment_no
        parcel_number parcel_no waybill waybill_number awb shipment_information_lead_tracking_number
        shipment_tracking_number sendungsnummer""",
    "tracking_url": "tracking_link",
    "carrier": """courier carrier_name carrier_code shipping_carrier shipping_carrier_used
        tracking_company tracking_provider shipping_provider shipping_provider_name
        shipment_carrier""",
    "shipped_at": """ship_date shipped_date date_shipped shipped_on_date shipped_time shipment_date
        shipping_date despatch_date dispatch_date dispatched_on_date fulfilled_at
        shipment_information_collectiondate shipment_information_collection_date shipped""",
    "sku": "seller_sku item_sku custom_label lineitem_sku",
    "quantity": "qty quantity_shipped qty_shipped lineitem_quantity",
    "void": """voided void_indicator shipment_information_void_indicator package_void_indicator
        void_flag is_void is_voided label_voided deleted cancelled canceled void_date voided_at
        voided_date date_voided shipment_voided deleted_flag is_deleted""",
    "status": "label_status shipment_status package_status tracking_status",
    "refund": "refund_status label_refund_status",
}
_COLUMNS = Columns(
    known=(
        *("key", "channel", *ORDER_NAMES, "reference", "tracking_number"),
        *(*OF_THE_PARCEL, *_OF_THE_LINE, "void", "status", "refund"),
    ),
    required=("tracking_number",),
    may_be_empty=("tracking_number",),
    aliases={each: name for name, headings in _HEADINGS.items() for each in headings.split()},
    guarded=("void", "carrier", "sku", "line_id", "notify_buyer", "extra"),
    layouts={
        # Click & Drop has a channel and an order number of its own.
        "channel_reference": {"channel": "", "order_number": ""},
        "sales_record_number": {"item_number": "listing_id"},
        "lineitem_quantity": {"name": "number"},
    },
    gathered=("void", "status", "refund"),
    is_lenient=True,
)
# These headings mark the order reports of eBay, Shopify and TikTok Shop.
_OF_REPORTS = {"sales_record_number", "lineitem_quantity", "order_substatus"}
_YES = re.compile(r"y|yes|true|x|v|-?1|void(ed)?|cancell?ed|deleted|\d+[-./ ].*\d.*", re.IGNORECASE)
_NO = re.compile(r"n|no|false|0|-|active", re.IGNORECASE)
_VOID_STATUS = re.compile(r"(label )?(void|cancel|delet|refund|error).*", re.IGNORECASE)
_NOT_REFUNDED = re.compile(r"n/?a|no|none|-|not .*|rejected|denied", re.IGNORECASE)
_MAY_VOID = re.compile(r"(^|_)(void|delet)(?!.*(reason|by|user))")
_NUMBER = re.compile(r"[A-Za-z0-9][A-Za-z0-9 ./_-]*")
_UNTRACKED = re.compile(r"untracked|no tracking( number)?|not tracked", re.IGNORECASE)
_BLANK = re.compile(r"n/?a|#n/a|none|null|tba|tbc|tbd|pending|[-?0]+", re.IGNORECASE)


class NoNumber(StrEnum):
    """A row without a tracking number is either untracked post, or has not been shipped yet."""

    UNTRACKED = "untracked"
    SKIP = "skip"


@dataclass
class ParcelRows:
    sheet: Sheet
    # Each has one tracking number, or none for untracked post.
    rows: list[Row] = field(default_factory=list)
    # By tracking number, the row that voids it.
    voids: dict[str, Row] = field(default_factory=dict)
    # Faults, each with its row.
    refused: list[tuple[Row, InvalidInput]] = field(default_factory=list)
    unshipped: int = 0
    # The rows that void untracked post, by what they say of it. Each cancels one that is alike.
    voided_letters: Counter[str] = field(default_factory=Counter)


def read_parcel_rows(file: File, channel: str | None, no_number: NoNumber | None) -> ParcelRows:
    read = ParcelRows(sheet := read_sheet(file, _COLUMNS))
    if "void" not in file.headings:
        for heading in (each for each in sheet.ignored_columns if _MAY_VOID.search(each)):
            raise InvalidInput(
                f"The column {heading} may mark voided labels. Give --column void={heading}, "
                "or --column void= to ignore it."
            )
    # A reference is free text, so it names the order only if nothing else does.
    named_by = "reference" if sheet.headings.keys().isdisjoint(ORDER_NAMES) else None
    given_headings = {*sheet.headings.values(), *sheet.ignored_columns}
    is_report = not _OF_REPORTS.isdisjoint(given_headings)
    # Shopify's report has an order's own fields on its first row only, so a user may follow that.
    is_doubtful = "lineitem_quantity" in given_headings and not no_number
    begun = {r.cells.get("number") for r in sheet.rows if is_doubtful and number_of(r)}
    if sheet.headings.keys().isdisjoint(_OF_THE_LINE[:-1]) and "quantity" in sheet.headings:
        sheet.ignored_columns.append(sheet.headings["quantity"])
    for given in sheet.rows:
        cells = ({"channel": channel} if channel else {}) | given.cells
        if named_by in cells:
            cells["order"] = cells[str(named_by)]
        if _BLANK.fullmatch(cells.get("tracking_number", "")):
            del cells["tracking_number"]
        row = replace(given, cells=cells)
        is_unshipped = is_report and cells.get("number", "") not in begun
        if not (_is_no_parcel(row) or (is_report and given is sheet.rows[0] and _explains(row))):
            try:
                _add(read, row, no_number or (NoNumber.SKIP if is_unshipped else None))
            except InvalidInput as error:
                read.refused.append((row, error))
    read.rows = [row for row in read.rows if not _is_voided(row, read)]
    return read


def number_of(row: Row) -> str:
    return plain(row.cells.get("tracking_number", ""))


def _contents(row: Row) -> str:
    return str([row.cells.get(name) for name in ("key", "channel", *ORDER_NAMES, *_OF_THE_LINE)])


def _is_voided(row: Row, read: ParcelRows) -> bool:
    if number := number_of(row):
        return number in read.voids
    read.voided_letters[_contents(row)] -= 1
    return read.voided_letters[_contents(row)] >= 0


def _explains(row: Row) -> bool:
    """Match the row with which TikTok's report explains its columns."""
    return " " in row.cells.get("platform_order_id", "")


def _is_no_parcel(row: Row) -> bool:
    is_nameless = row.cells.keys().isdisjoint((*ORDER_NAMES, "tracking_number"))
    return is_nameless or (row.is_total and len(number_of(row)) < _SHORTEST_OF_SEVERAL)


def _add(read: ParcelRows, row: Row, no_number: NoNumber | None) -> None:
    row.check_length()
    is_void, typed = _is_void(row), row.id("tracking_number", digits=True)
    if typed and not _UNTRACKED.fullmatch(typed):
        boxes = list(_boxes(row, typed))
        read.voids |= {number_of(box): row for box in boxes if is_void}
        read.rows += boxes
    elif is_void:
        read.voided_letters[_contents(row)] += 1
    elif typed or no_number is NoNumber.UNTRACKED:
        cells = {name: cell for name, cell in row.cells.items() if name != "tracking_number"}
        read.rows.append(replace(row, cells=cells))
    elif no_number is NoNumber.SKIP:
        read.unshipped += 1
    else:
        raise row.fault(
            "tracking_number",
            "is empty. Fill it in, write `untracked`, or give --no-number untracked or skip",
        )


def _is_void(row: Row) -> bool:
    marks, statuses, refunds = (row.cells.get(name, "").splitlines() for name in _COLUMNS.gathered)
    is_refunded = not all(map(_NOT_REFUNDED.fullmatch, refunds))
    if is_refunded or any(map(_YES.fullmatch, marks)) or any(map(_VOID_STATUS.fullmatch, statuses)):
        return True
    for mark in (mark for mark in marks if not _NO.fullmatch(mark)):
        raise row.fault("void", f"{mark[:30]!r} is neither yes nor no")
    return False


def _boxes(row: Row, typed: str) -> Iterator[Row]:
    """Yield a row for each number in the cell. Only the first has the row's units."""
    numbers: list[str] = []
    for part in filter(str.strip, re.split(r"[,;|\n]", unicodedata.normalize("NFKC", typed))):
        is_several = min(map(len, part.split())) >= _SHORTEST_OF_SEVERAL
        numbers += part.split() if is_several else [part.strip()]
    if not numbers or not all(_NUMBER.fullmatch(n) and any(map(str.isdigit, n)) for n in numbers):
        raise row.fault("tracking_number", f"{typed[:60]!r} is not a tracking number")
    first, *further = numbers
    yield replace(row, cells=row.cells | {"tracking_number": first})
    its = {n: c for n, c in row.cells.items() if n not in (*_OF_THE_LINE, "key", "tracking_url")}
    for number in further:
        yield replace(row, cells=its | {"tracking_number": number, "extra": "true"})
