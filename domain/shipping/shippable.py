"""Hold an order with its shipments, and name the reasons for which a PUT is refused."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from typing import Any

from domain.connections.channels import Channel, Mode, State
from domain.order_records import OrderRecord
from domain.sales.units import entering
from domain.sales.units.ledger import Source
from domain.shipping.records import Shipment, ShipmentState


class Refusal(StrEnum):
    UNKNOWN_ORDER = "unknown_order"
    NOT_IMPORTED = "not_imported"
    SHADOW = "shadow"
    CHANNEL_CLOSED = "channel_closed"
    CANCELLED = "cancelled"
    UNKNOWN_LINE = "unknown_line"
    ANOTHERS_LINE = "anothers_line"
    MORE_THAN_IS_LEFT = "more_than_is_left"
    NOTHING_LEFT = "nothing_left"
    NOTHING_SHIPPED = "nothing_shipped"
    BAD_NUMBER = "bad_number"
    BAD_DATE = "bad_date"
    NUMBER_IN_USE = "number_in_use"
    KEY_IN_USE = "key_in_use"
    ALREADY_SENT = "already_sent"
    CANNOT_CORRECT = "cannot_correct"


@dataclass(frozen=True, slots=True)
class Shippable:
    """An order comes with all that bears on its next parcel. Each rule returns a new copy."""

    id: int
    record: OrderRecord
    # The channel that would report to the platform.
    channel: Channel
    shipments: dict[str, Shipment]

    def others(self, key: str) -> list[Shipment]:
        active = (s for s in self.shipments.values() if s.state is not ShipmentState.WITHDRAWN)
        return [each for each in active if each.key != key]

    def left_at(self, key: str) -> datetime | None:
        entry = self.record.ledger.find(Source.SHIPMENT, key)
        return entry.at if entry else None

    def having(self, shipment: Shipment, left_at: datetime | None = None) -> "Shippable":
        """Add the shipment. Unless withdrawn, it counts as left, whatever the platform said."""
        lines = {} if shipment.state is ShipmentState.WITHDRAWN else shipment.lines
        at = left_at or self.left_at(shipment.key) or shipment.since
        record = entering.enter(self.record, Source.SHIPMENT, shipment.key, lines, at)
        return replace(self, record=record, shipments=self.shipments | {shipment.key: shipment})

    def new_report(self, key: str, now: datetime) -> dict[str, Any]:
        """Return the fields that a new shipment and a new rejection share."""
        record = self.record
        return {
            "key": key,
            "order": record.key,
            "order_id": self.id,
            "channel": self.channel.key,
            "platform": record.platform,
            "platform_order_id": record.platform_order_id,
            "ship_by": record.order.ship_by if record.order else None,
            "since": now,
            "due_at": now,
        }


def writing_channel(record: OrderRecord, seers: Mapping[str, Channel]) -> Channel:
    """Return the channel that imported the order, or else one that has taken its place."""
    own = seers[record.channel]
    same_customers = (c for key in record.seen_by if (c := seers[key]).customer == own.customer)
    if own.state is not State.CLOSED:
        return own
    heirs = (c for c in same_customers if c.state is not State.CLOSED)
    return min(heirs, key=lambda c: c.mode is Mode.SHADOW, default=own)
