"""Lay shipments out as the rows of a spreadsheet, one for each line."""

from collections.abc import Iterator

from domain.order_records import OrderRecord
from domain.sales.order_sheet import cell
from domain.sales.units.ledger import Source
from domain.shipping.records import Shipment, ShipmentState, ShipmentView

_OF_SHIPMENT = [name for name in ShipmentView.model_fields if name != "lines"]
COLUMNS = (*_OF_SHIPMENT, "customer", "order_number", "line_id", "product", "sku", "quantity")


def has_left(shipment: Shipment, record: OrderRecord) -> bool:
    """Return whether it counts as a parcel. One that the seller's entry has superseded does."""
    entered = {entry.key for entry in record.ledger.entries if entry.source is Source.SHIPMENT}
    return shipment.state is not ShipmentState.WITHDRAWN or shipment.key in entered


def rows(shipment: Shipment, record: OrderRecord, customer: str) -> Iterator[list[str]]:
    """Yield a row for each line, or one with a quantity of 0 for a further box."""
    shown, order = shipment.view().model_dump(mode="json"), record.order
    skus = {line.line_id: line.sku for line in order.lines} if order else {}
    common = {name: shown[name] for name in _OF_SHIPMENT}
    common |= {"customer": customer, "order_number": order and order.number}
    for line in shown["lines"] or [{"quantity": 0}]:
        its = common | line | {"sku": skus.get(line.get("line_id"))}
        yield [cell(its.get(name)) for name in COLUMNS]
