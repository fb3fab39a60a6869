"""Odd orders of every platform, and reading them without a database."""

import json
from datetime import UTC, datetime
from decimal import Decimal

from hypothesis import strategies as st

from domain.connections.channels import Channel
from domain.connections.portfolio import Portfolio, PortfolioItem
from domain.order_records import OrderRecord
from domain.orders import FoundBy
from domain.sales import verdicts
from marketplaces.http import parse_json
from marketplaces.registry import PlatformSettings, platforms
from simulator.ebay.orders import Item, new_sale
from simulator.shopify import goods as shopify
from simulator.woocommerce import goods as woo

NOW = datetime.now(UTC)
_PLATFORMS = platforms(PlatformSettings(), None)


def sighting(platform, payload, at=NOW):
    return _PLATFORMS[platform].read_order(parse_json(json.dumps(payload)), at)


def judged(platform, *payloads, skus=(), **fields):
    """The record once it has taken these copies in turn. Each of `skus` is its own product."""
    channel = Channel(key="shop", platform=platform, customer="acme", connected_at=NOW, **fields)
    portfolio = Portfolio(PortfolioItem(product=sku.lower(), sku=sku) for sku in skus)
    record = OrderRecord(
        platform=platform, scope="", platform_order_id="1", channel="shop", first_seen_at=NOW
    )
    for payload in payloads:
        if not verdicts.is_stale(record, copy := sighting(platform, payload)):
            discovery = verdicts.Discovery(FoundBy.PUSH, None, NOW)
            record = verdicts.absorb(record, copy, discovery, (), {})
        record = verdicts.judge(record, channel, portfolio, NOW)
    return record


def shown(platform, *payloads, **options):
    return judged(platform, *payloads, **options).view().model_dump(mode="json")


def column(order, name):
    return [line[name] for line in order["lines"]]


def counts(line):
    return tuple(line[f"quantity_{name}"] for name in ("to_ship", "shipped", "refunded", "held"))


def rarely(value, usually):
    return st.sampled_from([usually, usually, usually, value])


_MONEY = st.sampled_from([Decimal(), Decimal("0.33"), Decimal("2.50")])
_TEXT = st.sampled_from(["", "For Sam", "=1+1", "Salt &amp; pepper", "名前\n<b>"])
_CHOICES = st.dictionaries(st.sampled_from(["Size", "Engraving", "_private"]), _TEXT, max_size=2)


@st.composite
def shopify_lines(draw):
    variant = shopify.Variant(draw(rarely("Large", "Default Title")), draw(rarely(None, "MUG")))
    quantity = draw(st.integers(1, 4))
    removed = draw(st.integers(0, quantity))
    return shopify.Line(
        shopify.Product(variants=[variant]),
        variant,
        quantity,
        properties=draw(_CHOICES),
        requires_shipping=draw(rarely(False, True)),
        discount=draw(_MONEY),
        tax=draw(_MONEY),
        removed=removed,
        shipped=draw(st.integers(0, quantity - removed)),
        on_hold=draw(rarely(True, False)),
    )


@st.composite
def shopify_orders(draw):
    lines = draw(st.lists(shopify_lines(), min_size=1, max_size=7))
    packed = [(line, line.shipped) for line in lines if line.shipped]
    postage = [shopify.ShippingLine("Express", Decimal("4.90"))]
    postage[:0] = [shopify.ShippingLine(is_removed=True)] * draw(st.booleans())
    ways = [
        {"shipping_lines": postage},
        {"shipping_lines": postage, "has_address": False},
        {"method": "PICK_UP", "has_address": False},
    ]
    states = ["on_hold", "scheduled", "with_a_service", "marked_in_progress", "taxes_included"]
    return shopify.Order(
        1001,
        lines,
        note=draw(_TEXT),
        payment=draw(st.sampled_from(["paid", "partially_refunded", "authorized", "pending"])),
        gateway=draw(rarely("Cash on Delivery (COD)", "shopify_payments")),
        parcels=[shopify.Parcel("UPS", "1Z999", packed)] * bool(packed),
        refunds=draw(st.lists(_MONEY, max_size=2)),
        cancelled_at=draw(rarely(NOW, None)),
        **draw(st.sampled_from(ways)),
        **dict.fromkeys(draw(st.lists(st.sampled_from(states), max_size=2)), True),
    )


@st.composite
def woo_lines(draw, bundle=None):
    each = draw(st.integers(1, 3))
    quantity = each * bundle.quantity if bundle else draw(rarely(each + 0.5, each))
    return woo.Line(
        woo.Product(sku=draw(st.sampled_from(["MUG", "JUG", ""]))),
        quantity,
        refunded=draw(st.sampled_from([0, 0, 1, quantity])),
        refunded_money=Decimal() if bundle else draw(_MONEY),
        meta=draw(_CHOICES),
        bundled_by=bundle,
    )


@st.composite
def woo_orders(draw):
    lines = draw(st.lists(woo_lines(), min_size=1, max_size=3))
    if draw(st.booleans()):
        sets = draw(st.integers(1, 3))
        bundle = woo.Line(woo.Product(sku="SET"), sets, refunded=draw(st.integers(0, sets)))
        lines += [bundle, *draw(st.lists(woo_lines(bundle), min_size=1, max_size=3))]
    statuses = ["processing"] * 4 + ["pending", "on-hold", "completed", "cancelled", "refunded"]
    return woo.Order(
        lines,
        status=draw(st.sampled_from(statuses)),
        street=draw(rarely("", "1 Salt &amp; Pepper Lane")),
        note=draw(_TEXT),
        shipping_method=draw(st.sampled_from(["flat_rate", "flat_rate", "local_pickup", None])),
        postage=draw(_MONEY),
        refunded_money=draw(_MONEY),
    )


@st.composite
def ebay_sales(draw):
    """With the units of each line that were refunded in full."""
    item = st.builds(Item, quantity=st.integers(1, 3), discount=st.sampled_from(["0", "2.50"]))
    items = draw(st.lists(item, min_size=1, max_size=3))
    sale, refunded = new_sale(1, "shop", items, NOW, paid=True), []
    for place, line in enumerate(sale.payload["lineItems"]):
        whole = Decimal(line["total"]["value"])
        pieces = draw(st.sampled_from([[], [whole], [whole - 1, Decimal(1)], [Decimal(1)]]))
        for piece in pieces:
            sale.refund(NOW, piece, place)
        refunded.append(line["quantity"] if sum(pieces) == whole else 0)
        if draw(rarely(True, False)):
            sale.ship(NOW, [place])
    if way := draw(st.sampled_from([None, None, None, "DIGITAL", "PREPARE_FOR_PICKUP"])):
        sale.need_no_parcel(way)
    return sale, refunded
