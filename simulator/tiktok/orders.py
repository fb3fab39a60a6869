"""Build orders in the shape of TikTok's Order API. Every person here is invented."""

import itertools
import time
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any
from zlib import crc32

new_id = map(str, itertools.count(577_000_000_000_000_001)).__next__
DELIVERY_OPTION = "7090000000000000001"
WAREHOUSE = "7060000000000000001"
PROVIDERS = {
    "7100000000000000001": "UPS",
    "7100000000000000002": "USPS",
    "7100000000000000003": "FedEx US",
}


def now() -> int:
    return int(time.time())


def id_of(name: str) -> str:
    return str(1_730_000_000_000_000_000 + crc32(name.encode()))


@dataclass
class Unit:
    sku: str = "MUG-BLUE"
    price: str = "12.50"
    variant: str = "Default"
    is_gift: bool = False
    # For a bundle: how many it has of each SKU.
    parts: dict[str, int] = field(default_factory=dict)
    # None while the unit has its order's status.
    status: str | None = None
    package_id: str | None = None
    tracking_number: str | None = None
    provider_id: str | None = None
    id: str = field(default_factory=new_id)

    def body(self, order: "Order") -> dict[str, Any]:
        usual = "AWAITING_SHIPMENT" if order.status == "PARTIALLY_SHIPPING" else order.status
        parts = [
            {
                "product_id": id_of(f"of {sku}"),
                "sku_id": id_of(sku),
                "seller_sku": sku,
                "sku_count": n,
            }
            for sku, n in self.parts.items()
        ]
        optional = {
            "display_status": self.status or (None if usual == "ON_HOLD" else usual),
            "package_id": self.package_id,
            "tracking_number": self.tracking_number,
            "shipping_provider_id": self.provider_id,
            "shipping_provider_name": PROVIDERS.get(self.provider_id or ""),
            "combined_listing_skus": parts,
        }
        return {
            "id": self.id,
            "product_id": id_of(f"of {self.sku}"),
            "sku_id": id_of(self.sku),
            "seller_sku": self.sku,
            "product_name": self.sku.replace("-", " ").capitalize(),
            "sku_name": self.variant,
            "currency": "USD",
            "original_price": self.price,
            "sale_price": "0" if self.is_gift or order.is_sample else self.price,
            "is_gift": self.is_gift,
        } | {name: value for name, value in optional.items() if value}


@dataclass
class Order:
    units: list[Unit] = field(default_factory=lambda: [Unit()])
    status: str = "ON_HOLD"
    fulfillment_type: str = "FULFILLMENT_BY_SELLER"
    shipping_type: str = "SELLER"
    street: str = "12 Example Street"
    asks_to_cancel: bool = False
    is_sample: bool = False
    country: str = "US"
    # Orders that have the same name here have been combined by the seller.
    combined_as: str | None = None
    # This masks the address even where the shipping type would not.
    is_masked: bool = False
    # When it was first shipped, and the packages whose number has been corrected.
    shipped_at: int | None = None
    corrected: set[str | None] = field(default_factory=set)
    # Extra fields for the payload.
    more: dict[str, Any] = field(default_factory=dict)
    id: str = field(default_factory=new_id)
    created_at: int = field(default_factory=now)
    updated_at: int = field(default_factory=now)

    @property
    def order_id(self) -> str:
        return self.id

    def waiting(self) -> list[Unit]:
        return [unit for unit in self.units if unit.status is None]

    def parcels(self) -> list[tuple[str | None, list[Unit]]]:
        """Return each shipped package with its tracking number. The buyer was notified of each."""
        gone = [unit for unit in self.units if unit.tracking_number]
        packages = dict.fromkeys((unit.package_id, unit.tracking_number) for unit in gone)
        return [(n, [unit for unit in gone if unit.package_id == id_]) for id_, n in packages]

    def body(self) -> dict[str, Any]:
        units = [unit.body(self) for unit in self.units]
        listed, paid = (
            sum(Decimal(u[name]) for u in units) for name in ("original_price", "sale_price")
        )
        postage = Decimal(0 if self.is_sample else 5)
        packages = dict.fromkeys(unit.package_id for unit in self.units if unit.package_id)
        optional = {
            "paid_time": None if self.status == "UNPAID" else self.created_at,
            "rts_time": self.shipped_at,
            "recipient_address": None
            if self.status in ("UNPAID", "ON_HOLD")
            else self._recipient(),
            "split_or_combine_tag": "SPLIT"
            if len(packages) > 1
            else self.combined_as and "COMBINED",
        }
        return {
            "id": self.id,
            "status": self.status,
            "create_time": self.created_at,
            "update_time": self.updated_at,
            "rts_sla_time": self.created_at + 2 * 86_400,
            "user_id": "7020000000000000101",
            "buyer_email": "buyer@example.com",
            "fulfillment_type": self.fulfillment_type,
            "shipping_type": self.shipping_type,
            "warehouse_id": WAREHOUSE,
            "delivery_option_id": DELIVERY_OPTION,
            "delivery_option_name": "Standard Shipping",
            "is_on_hold_order": True,
            "is_sample_order": self.is_sample,
            "is_buyer_request_cancel": self.asks_to_cancel,
            "packages": [{"id": id_} for id_ in packages],
            "payment": {
                "currency": "USD",
                "original_total_product_price": str(listed),
                "seller_discount": str(listed - paid),
                "platform_discount": "0",
                "sub_total": str(paid),
                "shipping_fee": str(postage),
                "tax": "0",
                "total_amount": str(paid + postage),
            },
            "line_items": units,
            **{name: value for name, value in optional.items() if value},
            **self.more,
        }

    def _recipient(self) -> dict[str, Any]:
        is_sellers = (self.fulfillment_type, self.shipping_type) == (
            "FULFILLMENT_BY_SELLER",
            "SELLER",
        )
        plain = {
            "name": "Sample Buyer",
            "phone_number": "(+1)5035550100",
            "address_line1": self.street,
            "postal_code": "97035",
        }
        masked = {name: text[0] + "*" * (len(text) - 1) for name, text in plain.items()}
        areas = (
            ("L0", "Country", "United States"),
            ("L1", "State", "Oregon"),
            ("L2", "County", "Clackamas"),
            ("L3", "City", "Exampleton"),
        )
        fields = ("address_level", "address_level_name", "address_name")
        return {
            **(plain if is_sellers and not self.is_masked else masked),
            "region_code": self.country,
            "district_info": [dict(zip(fields, area, strict=True)) for area in areas],
        }
