import json
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from domain.connections.addresses import PrivateAddresses
from domain.connections.channels import ChannelSpec
from domain.errors import InvalidInput
from marketplaces.http import parse_json
from marketplaces.woocommerce.orders import read_order
from marketplaces.woocommerce.platform import WooCommerce
from marketplaces.woocommerce.products import ProductPayload
from marketplaces.woocommerce.settings import WooCommerceSettings
from runtime import settings
from simulator.woocommerce import goods
from tests.harness import shared_data

NOW = datetime.now(UTC)


def sample(name):
    return parse_json(shared_data(f"woocommerce/{name}.json").read_bytes())


def read(payload, **statuses):
    parsed = parse_json(json.dumps(payload))
    return read_order(parsed, NOW, WooCommerceSettings(statuses=statuses))


def accept(**fields):
    spec = ChannelSpec(**{"platform": "woocommerce", "customer": "a", "shop": "a.example"} | fields)
    return WooCommerce(WooCommerceSettings(), None, None, PrivateAddresses.ALLOW, {}).accept(spec)


def test_the_documented_orders_are_read_in_utc():
    order = read(sample("order")).order
    plain, varied = order.lines

    assert order.placed_at == datetime(2017, 3, 22, 19, 28, 2, tzinfo=UTC)
    assert order.modified_at == order.paid_at == datetime(2017, 3, 22, 19, 28, 8, tzinfo=UTC)
    assert (order.platform_order_id, order.total, order.shippable) == (
        "727",
        Decimal("29.35"),
        True,
    )
    assert (order.ship_to.name, order.ship_to.phone) == ("John Doe", "(555) 555-5555")
    assert (plain.sku, plain.variation_id, plain.quantity_to_ship) == (None, None, 2)
    assert (varied.listing_id, varied.variation_id, varied.unit_price) == ("22", "23", 12)
    assert "\N{EN DASH}" in varied.title
    assert [read(each).order.status for each in sample("orders.list")] == ["open", "shipped"]


def test_a_recorded_product_is_read():
    copy = ProductPayload.model_validate(sample("delivery.product.updated")["body"]).copy_of(NOW)
    [variant] = [each.variant for each in copy.variants]

    assert copy.version.modified_at == datetime(2023, 3, 26, 9, 29, 39, tzinfo=UTC)
    assert (variant.price, variant.quantity, variant.available) == (150, None, True)


def test_the_stand_in_has_no_field_that_the_samples_lack():
    order, product = goods.Order().body(), goods.Product().body()

    assert order.keys() <= sample("order").keys()
    assert order["line_items"][0].keys() <= sample("order")["line_items"][0].keys()
    assert product.keys() <= sample("delivery.product.updated")["body"].keys()


@pytest.mark.parametrize(
    ("status", "was_paid", "expected"),
    [
        ("processing", False, ("open", True, 1)),
        ("pending", False, ("open", False, 0)),
        ("checkout-draft", False, ("open", False, 0)),
        ("on-hold", False, ("open", False, 0)),
        ("on-hold", True, ("open", True, 0)),
        ("failed", True, ("open", False, 0)),
        ("completed", False, ("shipped", True, 0)),
        ("refunded", True, ("cancelled", True, 0)),
        ("trash", True, ("cancelled", True, 0)),
    ],
)
def test_only_processing_is_to_be_shipped(status, was_paid, expected):
    order = read(goods.Order(status=status, paid_at=NOW if was_paid else None).body()).order

    assert (order.status, order.paid, order.lines[0].quantity_to_ship) == expected


def test_a_plugins_status_is_unreadable_until_a_setting_explains_it(monkeypatch, tmp_path):
    payload = goods.Order(status="ready-to-pack").body()
    monkeypatch.setenv("SOONER_HOME", str(tmp_path))
    monkeypatch.setenv("SOONER_WOOCOMMERCE__STATUSES__READY_TO_PACK", "Processing")
    loaded = settings.load()

    assert read(payload).problem == "status: 'ready-to-pack' is not in SOONER_WOOCOMMERCE__STATUSES"
    assert read(payload, **loaded.woocommerce.statuses).order.shippable
    assert loaded.unknown_names() == []


def test_a_price_that_does_not_divide_is_rounded():
    payload = goods.Order().body()
    payload["line_items"][0] |= {"subtotal": "10.00", "quantity": 3}

    assert read(payload).order.lines[0].unit_price == Decimal("3.333333")


@pytest.mark.parametrize("method", [None, "local_pickup"])
def test_an_order_without_a_courier_is_not_sent_to_the_billing_address(method):
    assert read(goods.Order(street="", shipping_method=method).body()).order.ship_to is None


@pytest.mark.parametrize(
    ("given", "normal"),
    [
        ("Mugs.Example", "https://mugs.example"),
        ("HTTPS://mugs.example:443/", "https://mugs.example"),
        ("https://mugs.example/Shop/wp-json/wc/v3/", "https://mugs.example/Shop"),
        ("https://mugs.example//wp-admin", "https://mugs.example"),
        ("http://127.0.0.1:9000/a", "http://127.0.0.1:9000/a"),
        ("http://localhost", "http://localhost"),
        ("http://[::1]", "http://[::1]"),
    ],
)
def test_a_shop_has_one_spelling(given, normal):
    assert accept(shop=given).shop == normal


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("shop", None),
        ("shop", "http://mugs.example"),
        ("shop", "http://127.0.0.1.example"),
        ("shop", "http://localhost@mugs.example"),
        ("shop", "https://key:secret@mugs.example"),
        ("shop", "https://mugs.example/?rest_route=/"),
        ("shop", "ftp://mugs.example"),
        ("catalogue", "listings"),
        ("credentials", {"consumer_key": "ck", "consumer_secret": "cs"}),
    ],
)
def test_a_channel_that_cannot_work_is_refused_by_its_field(field, value):
    with pytest.raises(InvalidInput, match=f"^{field}"):
        accept(**{field: value})
