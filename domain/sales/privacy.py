"""Define requests to erase or export what is held about a buyer or a shop."""

import hashlib
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from pydantic import Field

from domain.order_records import OrderView
from domain.values import Record

# The subject of the marker that a shop's erasure leaves.
WHOLE_SHOP = "shop"


class Demand(StrEnum):
    ERASE_BUYER = "erase_buyer"
    ERASE_SHOP = "erase_shop"
    # Erases the person both as a buyer and as a seller, on a platform that has no shops.
    ERASE_ACCOUNT = "erase_account"
    EXPORT_BUYER = "export_buyer"


@dataclass(frozen=True, slots=True)
class PrivacyRequest:
    demand: Demand
    buyer_id: str | None = field(default=None, repr=False)
    platform_order_ids: tuple[str, ...] = ()


def buyer_mark(buyer_id: str | None) -> str | None:
    """Hash a buyer's id for indexes and markers, which outlive the buyer's erasure."""
    return buyer_id and f"buyer:{hashlib.sha256(buyer_id.encode()).hexdigest()[:32]}"


class PrivacyRequestView(Record):
    id: int
    key: str
    demand: Demand
    platform: str
    shop: str
    channels: tuple[str, ...]
    platform_order_ids: tuple[str, ...] = Field(
        description="The orders that the platform named, and the buyer's others. None for a shop."
    )
    received_at: datetime


class PrivacyNews(PrivacyRequestView):
    buyer_id: str | None = Field(description="The platform's id. Only the event has it.")
    name_sha256: str | None = Field(None, description="Of a deleted account's user name, in hex.")


class Export(Record):
    """An export contains all that Sooner holds about one buyer."""

    request: PrivacyRequestView
    orders: list[OrderView]
    payloads: list[str] = Field(description="Logged payloads and webhook bodies, as they came.")
