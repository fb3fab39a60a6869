"""Pair each type of event with the record that it carries, for integrators to check against."""

from typing import Any, Literal

from pydantic import create_model

from domain.connections.channels import ChannelView
from domain.events import Event, EventType
from domain.inventory.counts import ProductStock
from domain.monitors import WatchView
from domain.order_records import OrderView
from domain.sales.privacy import PrivacyNews
from domain.shipping.records import ShipmentView
from domain.shops.products import ProductView
from domain.values import Record

_RECORDS: dict[str, type[Record]] = {
    "order": OrderView,
    "product": ProductView,
    "stock": WatchView,
    "channel": ChannelView,
    "shipment": ShipmentView,
    "inventory": ProductStock,
    "privacy": PrivacyNews,
}


def _model(kind: EventType) -> type[Event]:
    name = kind.title().replace(".", "").replace("_", "")
    fields: dict[str, Any] = {"type": Literal[kind.value], "data": _RECORDS[kind.partition(".")[0]]}
    return create_model(f"{name}Event", __base__=Event, **fields)


EVENT_MODELS = {kind: _model(kind) for kind in EventType}
