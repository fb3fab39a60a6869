"""Read the rows of a carrier's export, or of a marketplace's order report with its tracking."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum

from cli.imports.sheet import Columns, File, Row, Sheet, read_sheet
from domain.errors import InvalidInput
from domain.shipping.records import plain

ORDER_NAMES = ("order", "platform_order_id", "number")
OF_THE_PARCEL = ("carrier", "tracking_url", "shipped_at", "notify_buyer", "extra")
_OF_THE_LINE = ("line_id", "sku", "listing_id", "quantity")
_HEADINGS = {
    "key": "shipment_key parcel parcel_id shipment shipment_id",
    "order": "order_key order_reference order_ref channel_reference",
    "platform_order_id": "order_id",
    "number": "order_number order_no order_name",
    "reference": """reference_1 reference_no reference_number ref customer_reference customer_ref
        your_reference shipper_reference package_reference_1 shipment_information_reference_1
        po_number""",
    "tracking_number": """tracking tracking_no tracking_id tracking_code tracking_numbers
        package_tracking_number tracking_pin tracking_reference consignment_number consignment_no
        parcel_number parcel_no waybill waybill_number awb shipment_information_lead_tracking_number
        sendungsnummer""",
    "tracking_url": "tracking_link",
    "carrier": """courier carrier_name carrier_code shipping_carrier shipping_carrier_used
        tracking_company tracking_provider shipping_provider shipping_provider_name""",
    "shipped_at": """ship_date shipped_date date_shipped shipped_on_date shipped_time shipment_date
        shipping_date despatch_date dispatch_date dispatched_on_date fulfilled_at
        shipment_information_collectiondate shipped""",
    "sku": "seller_sku item_sku custom_label lineitem_sku",
    "quantity": "qty quantity_shipped qty_shipped lineitem_quantity",
    "void": """voided void_indicator shipment_information_void_indicator package_void_indicator
        void_flag is_void is_voided label_voided deleted cancelled canceled void_date voided_at
        voided_date date_voided""",
    "status": "label_status shipment_status refund_status",
}
_COLUMNS = Columns(
    known=(
        *("key", "channel", *ORDER_NAMES, "reference", "tracking_number"),
        *(*OF_THE_PARCEL, *_OF_THE_LINE, "void", "status"),
    ),
    required=("tracking_number",),
    may_be_empty=("tracking_number",),
    aliases={each: name for name, headings in _HEADINGS.items() for each in headings.split()},
    guarded=("void", "carrier", "sku", "line_id", "notify_buyer", "extra"),
    # The order reports of eBay, Shopify and TikTok Shop.
    layouts={
        "sales_record_number": {"item_number": "listing_id"},
        "lineitem_quantity": {"name": "number"},
        "order_substatus": {},
    },
    is_lenient=True,
)
_YES = re.compile(r"y|yes|true|x|v|-?1|void(ed)?|cancell?ed|deleted|\d+[-./ ].*\d.*", re.IGNORECASE)
_NO = re.compile(r"n|no|false|0|-|active", re.IGNORECASE)
_VOID_STATUS = re.compile(
    r"(label )?(void|cancel|delet|refund(ed| requested| pending)).*", re.IGNORECASE
)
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


def read_parcel_rows(file: File, channel: str | None, no_number: NoNumber | None) -> ParcelRows:
    read = ParcelRows(sheet := read_sheet(file, _COLUMNS))
    if "void" not in sheet.headings and "void" not in file.headings:
        for heading in (each for each in sheet.ignored_columns if "void" in each):
            raise InvalidInput(
                f"The column {heading} may mark voided labels. Give --column void={heading}, "
                "or --column void= to ignore it."
            )
    # A reference is free text, so it names the order only if nothing else does.
    named_by = "reference" if sheet.headings.keys().isdisjoint(ORDER_NAMES) else None
    no_number = no_number or (NoNumber.SKIP if sheet.has_layout else None)
    for given in sheet.rows:
        cells = ({"channel": channel} if channel else {}) | given.cells
        if named_by in cells:
            cells["order"] = cells[str(named_by)]
        if _BLANK.fullmatch(cells.get("tracking_number", "")):
            del cells["tracking_number"]
        row = replace(given, cells=cells)
        if not _is_no_parcel(row, sheet):
            try:
                _add(read, row, no_number)
            except InvalidInput as error:
                read.refused.append((row, error))
    read.rows = [row for row in read.rows if number_of(row) not in read.voids]
    return read


def number_of(row: Row) -> str:
    return plain(row.cells.get("tracking_number", ""))


def _is_no_parcel(row: Row, sheet: Sheet) -> bool:
    """Match a footer, and the row with which TikTok's report explains its columns."""
    if (
        sheet.has_layout
        and row.number == sheet.rows[0].number
        and " " in row.cells.get("platform_order_id", "")
    ):
        return True
    is_nameless = row.cells.keys().isdisjoint((*ORDER_NAMES, "tracking_number"))
    return is_nameless or (row.is_total and not any(map(str.isalpha, number_of(row))))


def _add(read: ParcelRows, row: Row, no_number: NoNumber | None) -> None:
    row.check_length()
    is_void, typed = _is_void(row), row.id("tracking_number", digits=True)
    if typed and not _UNTRACKED.fullmatch(typed):
        boxes = list(_boxes(row, typed))
        read.voids |= {number_of(box): row for box in boxes if is_void}
        read.rows += boxes
    elif is_void:
        return
    elif typed or no_number is NoNumber.UNTRACKED:
        cells = {name: cell for name, cell in row.cells.items() if name != "tracking_number"}
        read.rows.append(replace(row, cells=cells))
    elif no_number is NoNumber.SKIP:
        read.unshipped += 1
    else:
        raise row.fault(
            "tracking_number",
            "is empty. Write `untracked` for untracked post, or give --no-number untracked or skip",
        )


def _is_void(row: Row) -> bool:
    mark = row.cells.get("void", "no")
    if not (_YES.fullmatch(mark) or _NO.fullmatch(mark)):
        raise row.fault("void", f"{mark[:30]!r} is neither yes nor no")
    return bool(_YES.fullmatch(mark) or _VOID_STATUS.fullmatch(row.cells.get("status", "")))


def _boxes(row: Row, typed: str) -> Iterator[Row]:
    """Yield a row for each number in the cell. Only the first has the row's units."""
    first, *further = [each.strip() for each in re.split(r"[,;|\n]", typed) if each.strip()] or [
        typed
    ]
    yield replace(row, cells=row.cells | {"tracking_number": first})
    its = {n: c for n, c in row.cells.items() if n not in (*_OF_THE_LINE, "key", "tracking_url")}
    for number in further:
        yield replace(row, cells=its | {"tracking_number": number, "extra": "true"})
