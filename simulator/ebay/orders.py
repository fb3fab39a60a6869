"""Build orders in the shape of the Fulfillment API's Order object. Every person is invented."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any


@dataclass(frozen=True)
class Item:
    listing_id: str = "110000000001"
    sku: str | None = "MUG-BLUE"
    title: str = "Enamel mug, blue"
    price: str = "12.50"
    quantity: int = 1
    variation_id: str | None = None
    aspects: tuple[tuple[str, str], ...] = ()
    discount: str = "0"


@dataclass
class Sale:
    """A sale is a simulated order. `payload` is what eBay would list, and may be edited freely."""

    order_id: str
    seller: str
    created_at: datetime
    modified_at: datetime
    payload: dict[str, Any] = field(repr=False)
    # What eBay itself collects from the buyer and remits.
    collected_tax: Decimal = Decimal()
    # The order's shipping fulfillments. eBay emails the buyer for each.
    parcels: list[dict[str, Any]] = field(default_factory=list)

    def listed(self, field_groups: str | None) -> dict[str, Any]:
        if not (self.collected_tax and field_groups == "TAX_BREAKDOWN"):
            return self.payload
        pricing = self.payload["pricingSummary"]
        total = Decimal(pricing["total"]["value"]) + self.collected_tax
        taxed = {"tax": _amount(self.collected_tax), "total": _amount(total)}
        return self.payload | {"pricingSummary": pricing | taxed}

    def change(self, at: datetime, **fields: Any) -> None:
        self.modified_at = whole_seconds(at)
        self.payload.update(fields, lastModifiedDate=timestamp(self.modified_at))

    def pay(self, at: datetime) -> None:
        total = self.payload["pricingSummary"]["total"]
        payment = {
            "paymentMethod": "EBAY",
            "paymentDate": timestamp(whole_seconds(at)),
            "amount": total,
            "paymentStatus": "PAID",
        }
        summary = {"totalDueSeller": total, "refunds": [], "payments": [payment]}
        self.change(at, orderPaymentStatus="PAID", paymentSummary=summary)

    def ship(
        self, at: datetime, lines: Sequence[int] | None = None, tracking_number: str = "999"
    ) -> None:
        items = self.payload["lineItems"]
        chosen = items if lines is None else [items[index] for index in lines]
        packed = [{name: item[name] for name in ("lineItemId", "quantity")} for item in chosen]
        label = {} if tracking_number == "999" else {"shipmentTrackingNumber": tracking_number}
        self.add_parcel(at, {"lineItems": packed, "shippedDate": timestamp(at), **label})

    def add_parcel(self, at: datetime, parcel: dict[str, Any]) -> str:
        """Add a parcel, and return its URL. Nothing stops a second one for the same items."""
        id_ = parcel.get("shipmentTrackingNumber", "999")
        self.parcels.append(parcel | {"fulfillmentId": id_})
        items, packed = self.payload["lineItems"], self.packed()
        for item in items:
            if units := packed[item["lineItemId"]]:
                is_whole = units >= item["quantity"]
                item["lineItemFulfillmentStatus"] = "FULFILLED" if is_whole else "IN_PROGRESS"
        done = all(item["lineItemFulfillmentStatus"] == "FULFILLED" for item in items)
        order = f"https://api.ebay.com/sell/fulfillment/v1/order/{self.order_id}"
        self.payload["fulfillmentHrefs"].append(href := f"{order}/shipping_fulfillment/{id_}")
        self.change(at, orderFulfillmentStatus="FULFILLED" if done else "IN_PROGRESS")
        return href

    def packed(self) -> Counter[str]:
        """Return the units in parcels, by line id."""
        units = Counter[str]()
        for line in (line for parcel in self.parcels for line in parcel["lineItems"]):
            units[line["lineItemId"]] += line["quantity"]
        return units

    def refund(self, at: datetime, amount: Decimal, line: int | None = None) -> None:
        """Refund money for a line or for the order. eBay never refunds units."""
        refund = {"refundDate": timestamp(whole_seconds(at)), "amount": _amount(amount)}
        if line is not None:
            self.payload["lineItems"][line].setdefault("refunds", []).append(refund)
        refunds = self.payload["paymentSummary"]["refunds"]
        refunds.append(refund | {"refundStatus": "REFUNDED"})
        back = sum(Decimal(each["amount"]["value"]) for each in refunds)
        is_whole = back >= Decimal(self.payload["pricingSummary"]["total"]["value"])
        self.change(at, orderPaymentStatus="FULLY_REFUNDED" if is_whole else "PARTIALLY_REFUNDED")

    def readdress(self, at: datetime, street: str) -> None:
        step = self.payload["fulfillmentStartInstructions"][0]["shippingStep"]
        step["shipTo"]["contactAddress"]["addressLine1"] = street
        self.change(at)

    def need_no_parcel(self, method: str) -> None:
        """Set the delivery method to DIGITAL or PREPARE_FOR_PICKUP."""
        self.payload["fulfillmentStartInstructions"] = [{"fulfillmentInstructionsType": method}]

    def set_cancel_state(self, at: datetime, state: str) -> None:
        self.change(at, cancelStatus={"cancelState": state, "cancelRequests": []})

    def cancel(self, at: datetime) -> None:
        """Cancel and refund the order. As on eBay, it stays NOT_STARTED."""
        self.set_cancel_state(at, "CANCELED")
        self.change(at, orderPaymentStatus="FULLY_REFUNDED")


def new_sale(number: int, seller: str, items: Sequence[Item], at: datetime, *, paid: bool) -> Sale:
    at = whole_seconds(at)
    order_id = f"{10 + number % 17}-{10000 + number // 100_000:05}-{number % 100_000:05}"
    subtotal = sum(Decimal(item.price) * item.quantity for item in items)
    delivery, discount = Decimal("3.5"), sum(Decimal(item.discount) for item in items)
    payload = {
        "orderId": order_id,
        "creationDate": timestamp(at),
        "lastModifiedDate": timestamp(at),
        "orderFulfillmentStatus": "NOT_STARTED",
        "orderPaymentStatus": "PENDING",
        "sellerId": seller,
        "buyer": {
            "username": f"buyer_{number}",
            "taxAddress": {"stateOrProvince": "OR", "postalCode": "97035", "countryCode": "US"},
        },
        "pricingSummary": {
            "priceSubtotal": _amount(subtotal),
            "deliveryCost": _amount(delivery),
            **({"priceDiscount": _amount(-discount)} if discount else {}),
            "total": _amount(subtotal - discount + delivery),
        },
        "cancelStatus": {"cancelState": "NONE_REQUESTED", "cancelRequests": []},
        "paymentSummary": {"totalDueSeller": _amount(0), "refunds": [], "payments": []},
        "fulfillmentStartInstructions": [_delivery(number)],
        "fulfillmentHrefs": [],
        "lineItems": [_line(number * 100 + i, item, at) for i, item in enumerate(items)],
        "salesRecordReference": str(number),
    }
    sale = Sale(order_id, seller, at, at, payload)
    if paid:
        sale.pay(at)
    return sale


def timestamp(at: datetime) -> str:
    return at.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def whole_seconds(at: datetime) -> datetime:
    return at.replace(microsecond=0)


def _amount(value: Decimal | int) -> dict[str, str]:
    """Format an amount as eBay does, dropping a trailing zero: 35.0, 12.5, 10.63."""
    text = f"{Decimal(value):.2f}"
    return {"value": text.removesuffix("0"), "currency": "USD"}


def _delivery(number: int) -> dict[str, Any]:
    return {
        "fulfillmentInstructionsType": "SHIP_TO",
        "ebaySupportedFulfillment": False,
        "shippingStep": {
            "shipTo": {
                "fullName": f"Sample Buyer {number}",
                "contactAddress": {
                    "addressLine1": f"{number} Example Street",
                    "city": "Exampleton",
                    "stateOrProvince": "OR",
                    "postalCode": "97035",
                    "countryCode": "US",
                },
                "primaryPhone": {"phoneNumber": "5035550100"},
                "email": f"buyer{number}@members.example.com",
            },
            "shippingCarrierCode": "USPS",
            "shippingServiceCode": "USPSParcel",
        },
    }


def _line(number: int, item: Item, at: datetime) -> dict[str, Any]:
    cost, discount = Decimal(item.price) * item.quantity, Decimal(item.discount)
    optional = {
        "sku": item.sku,
        "legacyVariationId": item.variation_id,
        "variationAspects": [{"name": name, "value": value} for name, value in item.aspects],
        "discountedLineItemCost": discount and _amount(cost - discount),
    }
    return {
        "lineItemId": str(10**13 + number),
        "legacyItemId": item.listing_id,
        **{name: value for name, value in optional.items() if value},
        "title": item.title,
        "lineItemCost": _amount(cost),
        "quantity": item.quantity,
        "soldFormat": "FIXED_PRICE",
        "listingMarketplaceId": "EBAY_US",
        "purchaseMarketplaceId": "EBAY_US",
        "lineItemFulfillmentStatus": "NOT_STARTED",
        "total": _amount(cost - discount),
        "appliedPromotions": [],
        "taxes": [],
        "lineItemFulfillmentInstructions": {
            "shipByDate": timestamp(at + timedelta(days=2)),
            "guaranteedDelivery": False,
        },
    }
