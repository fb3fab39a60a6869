"""Where to, for how much, and that one odd field holds no order."""

from datetime import timedelta
from decimal import Decimal

import pytest

from domain.connections.portfolio import Portfolio, PortfolioItem
from simulator.ebay.orders import Item, new_sale
from simulator.shopify import bodies, goods
from simulator.shopify.goods import ShippingLine
from simulator.shopify.shop import Shop
from simulator.woocommerce.goods import Line, Order
from tests.harness import ago
from tests.orders.odd import NOW, column, judged, shown, sighting

DUTCH = {"_shipping_street_name": "Dam", "_shipping_house_number": "66"}


@pytest.mark.parametrize(
    ("street", "meta", "expected"),
    [
        ("Rua 25 de Março", {"_shipping_number": 25}, ("Rua 25 de Março 25", "25", None)),
        ("Rua A, 7", {"shipping_number": "7", "_shipping_district": "Sé"}, ("Rua A, 7", "7", "Sé")),
        ("Rua A, 12, apto 3", {"_shipping_number": 12}, ("Rua A, 12, apto 3", "12", None)),
        ("Dam", DUTCH | {"_shipping_house_number_suffix": "B"}, ("Dam 66 B", "66 B", None)),
        ("Dam 66-B", DUTCH | {"_shipping_house_number_suffix": "B"}, ("Dam 66-B", "66 B", None)),
        ("Singel 5", DUTCH, ("Singel 5", None, None)),
        ("Weg", {"_wc_shipping/checkout/house-number": "3a"}, ("Weg 3a", "3a", None)),
        ("Weg", {"_shipping_number": []}, ("Weg", None, None)),
        ("Smith&notes &copy Rd &#38; Co", {}, ("Smith&notes &copy Rd & Co", None, None)),
    ],
)
def test_a_plugins_house_number_is_on_the_street_line_once(street, meta, expected):
    to = shown("woocommerce", Order(street=street, meta=meta).body())["ship_to"]

    assert (to["line1"], to["house_number"], to["district"]) == expected


@pytest.mark.parametrize(
    ("postcode", "line1", "caution"),
    [("LS1 1AA", "Weg 9", "address_from_billing"), ("M1 1AA", None, "no_address")],
)
def test_the_billing_address_serves_unless_the_basket_named_another_place(postcode, line1, caution):
    body = Order(street="", meta={"_billing_number": "9"}).body()
    body["shipping"]["postcode"], body["billing"]["address_1"] = postcode, "Weg"

    order = shown("woocommerce", body)

    assert (order["imported"], order["ship_to"]["line1"]) == (True, line1)
    assert order["cautions"] == [caution]


def test_a_removed_shipping_line_is_ignored_and_a_paid_courier_gets_the_billing_address():
    lines = [ShippingLine("Old", Decimal(9), is_removed=True), ShippingLine("New", Decimal(4))]

    order = shown("shopify", bodies.order(Shop("s").order(shipping_lines=lines, has_address=False)))

    assert (order["shipping_service"], order["amounts"]["shipping"]) == ("New", "4.00")
    assert (order["ship_to"]["line1"], order["cautions"]) == (
        "1 Example Street",
        ["address_from_billing"],
    )


def test_the_same_sale_has_the_same_amounts_on_every_platform():
    """Two at 12.50, less 5.00, with postage of 3.50."""
    off, postage = Decimal("5.00"), Decimal("3.50")
    on_ebay = new_sale(1, "shop", [Item(quantity=2, discount="5")], NOW, paid=True)
    on_shopify = Shop("shop").order(shipping_lines=[ShippingLine(price=postage)])
    vars(on_shopify.lines[0]).update(quantity=2, discount=off)
    # The same again, in a shop whose prices include a tax of 20%.
    taxed = Shop("shop").order(shipping_lines=on_shopify.shipping_lines, taxes_included=True)
    vars(taxed.lines[0]).update(price="15.00", quantity=2, discount=Decimal(6), tax=Decimal(4))
    payloads = [
        ("ebay", on_ebay.payload, "0.00", "23.50"),
        ("shopify", bodies.order(on_shopify), "0.00", "23.50"),
        ("shopify", bodies.order(taxed), "4.00", "27.50"),
        (
            "woocommerce",
            Order([Line(quantity=2, discount=off)], postage=postage).body(),
            "0.00",
            "23.50",
        ),
    ]

    for platform, payload, tax, total in payloads:
        order = shown(platform, payload)
        same = {"items": "25.00", "discount": "5.00", "shipping": "3.50", "refunded": "0.00"}
        assert order["amounts"] == same | {"tax": tax, "current": total}
        assert column(order, "paid") == ["20.00"]


async def test_a_refund_in_the_buyers_currency_is_asked_for_in_the_shops(sooner, shop):
    await sooner.connect_shop()
    await sooner.deliver(shop.place(order := shop.order(presentment_currency="CAD")))

    await sooner.deliver(shop.refund(order, Decimal("2.50")))
    await sooner.refetch()

    [_, event] = await sooner.events()
    assert (event["data"]["amounts"]["refunded"], event["data"]["amounts"]["current"]) == (
        "2.50",
        "10.00",
    )


@pytest.mark.parametrize(
    ("changes", "cautions"),
    [
        ({"meta_data": {"3": {"key": "a"}}, "refunds": {}, "billing": []}, []),
        ({"meta_data": None, "refunds": None, "customer_note": False, "parent_id": ""}, []),
        ({"shipping_lines": {"2": {"method_id": "flat_rate"}}, "date_paid_gmt": "never"}, []),
        ({"total": "12,50", "currency": None}, ["no_price"]),
        ({"date_created_gmt": "-0001-11-30T00:00:00"}, ["no_date"]),
        ({"date_created_gmt": None, "date_modified_gmt": None}, ["no_date"]),
        ({"payment_method": "cod"}, ["unpaid"]),
        (
            {"shipping_lines": [{"method_id": "local_pickup"}, {"method_id": "x"}]},
            ["partly_pickup"],
        ),
    ],
    ids=range(8),
)
def test_one_odd_field_holds_no_woocommerce_order(changes, cautions):
    body = Order([Line(), Line()]).body() | changes
    first, second = body["line_items"]
    odd = {"sku": False, "price": None, "meta_data": {"5": {"key": "Size", "value": "L"}, "6": 1}}
    body["line_items"] = {"0": first | odd, "2": second}

    order = shown("woocommerce", body)

    assert (order["imported"], order["cautions"]) == (True, cautions)
    assert (column(order, "unit_price"), order["ship_to"]["city"]) == (["12.50"] * 2, "Leeds")
    assert order["lines"][0]["options"] == [{"name": "Size", "value": "L"}]


def test_a_missing_price_or_date_and_a_fraction_hold_no_order_elsewhere():
    sale = new_sale(1, "shop", [Item()], NOW, paid=True).payload
    sale |= {"creationDate": None, "pricingSummary": None}
    sale["lineItems"][0]["quantity"] = 1.5
    body = bodies.order(Shop("shop").order()) | {"created_at": None, "total_price": None}
    body["line_items"][0] |= dict.fromkeys(
        ("quantity", "current_quantity", "fulfillable_quantity"), 1.5
    )

    for order in (shown("ebay", sale), shown("shopify", body)):
        assert order["cautions"] == ["fractional_quantity", "no_price", "no_date"]
        assert (order["imported"], column(order, "quantity_to_ship")) == (True, [2])


def test_an_order_without_a_date_keeps_the_one_that_it_was_given():
    undated = {"date_created_gmt": None}
    first, later = Order(modified_at=ago(days=2)), Order()

    record = judged("woocommerce", first.body() | undated, later.body() | undated)

    assert record.order.placed_at == first.modified_at.replace(microsecond=0)


def copies(platform):
    """Of one order: open, then cancelled and otherwise unreadable, then open again."""
    times = [NOW + timedelta(seconds=seconds) for seconds in (0, 5, 10)]
    if platform == "ebay":
        open_, cancelled, restored = (new_sale(1, "s", [Item()], at, paid=True) for at in times)
        cancelled.cancel(times[1])
        return open_.payload, cancelled.payload | {"lineItems": "?"}, restored.payload
    if platform == "shopify":
        open_, cancelled, restored = (bodies.order(Shop("s").order(updated_at=at)) for at in times)
        return open_, cancelled | {"cancelled_at": bodies.local(NOW), "line_items": "?"}, restored
    open_, cancelled, restored = (Order(modified_at=at).body() for at in times)
    return open_, cancelled | {"status": "cancelled", "line_items": "?"}, restored


@pytest.mark.parametrize("platform", ["ebay", "shopify", "woocommerce"])
def test_a_cancellation_counts_even_from_a_copy_that_cannot_be_read(platform):
    open_, cancelled, restored = copies(platform)

    after = shown(platform, open_, cancelled)
    assert (after["status"], column(after, "quantity_to_ship")) == ("cancelled", [0])
    assert shown(platform, cancelled, open_)["skip_reason"] == "cancelled"
    assert shown(platform, cancelled, restored)["imported"]
    assert shown(platform, restored, cancelled)["status"] == "open"


async def test_such_a_cancellation_is_announced_after_a_poll(sooner, ebay):
    await sooner.connect()
    sale = ebay.sell("shop")
    await sooner.poll()
    sale.cancel(ebay.now())
    sale.payload["lineItems"][0]["quantity"] = 10**30

    await sooner.poll()
    await sooner.poll()

    assert await sooner.event_types() == ["order.imported", "order.cancelled"]


def test_a_street_that_was_retyped_over_a_plugins_number_is_cautioned():
    order = shown("woocommerce", Order(street="7 New Road", meta={"_shipping_number": 48}).body())

    assert order["cautions"] == ["two_house_numbers"]


def test_an_address_copied_from_billing_gets_its_number():
    body = Order(street="Weg", meta={"_billing_house_number": 9}).body()
    body["billing"] |= body["shipping"]

    assert shown("woocommerce", body)["ship_to"]["line1"] == "Weg 9"


@pytest.mark.parametrize(("back", "left"), [("3", 2), ("5", 2), ("8", 2), ("4", 0), ("10", 0)])
def test_an_ebay_refund_that_may_be_of_postage_leaves_the_line_to_ship(back, left):
    payload = new_sale(1, "shop", [Item(quantity=2)], NOW, paid=True).payload
    dollars = {name: {"value": name, "currency": "USD"} for name in ("4", "6", "10", back)}
    payload["lineItems"][0] |= {
        "lineItemCost": dollars["4"],
        "deliveryCost": {"shippingCost": dollars["6"]},
        "total": dollars["10"],
        "refunds": [{"amount": dollars[back]}],
    }

    order = shown("ebay", payload)

    assert column(order, "quantity_to_ship") == [left]
    assert order["cautions"] == ["partly_refunded_line"] * bool(left)


def shopify_order(**changes):
    line = goods.Line(goods.Product(variants=[variant := goods.Variant()]), variant, 2)
    return bodies.order(goods.Order(1001, [line])) | changes


def test_a_payment_that_is_voided_after_the_import_is_told():
    authorized = shopify_order(financial_status="authorized")
    voided = authorized | {"financial_status": "voided"}

    order = shown("shopify", authorized, voided, ship_unpaid=("authorized",))

    assert (order["imported"], order["cautions"]) == (True, ["unpaid", "payment_void"])


def test_a_code_for_free_shipping_is_taken_off_the_postage():
    free = {"price": "5.00", "discounted_price": "5.00", "discount_allocations": [{"amount": "5"}]}

    order = shown("shopify", shopify_order(shipping_lines=[free]))

    assert Decimal(order["amounts"]["shipping"]) == 0


@pytest.mark.parametrize(
    ("value", "text"),
    [(True, "true"), (["a", "b"], "a, b"), ([{"label": "To", "value": 1}], "label: To, value: 1")],
)
def test_a_choice_of_any_shape_is_shown(value, text):
    shopify, woo = shopify_order(), Order().body()
    shopify["line_items"][0]["properties"] = [{"name": "Gift", "value": value}]
    woo["line_items"][0]["meta_data"] = [{"key": "Gift", "value": value}]

    for order in (shown("shopify", shopify), shown("woocommerce", woo)):
        assert {"name": "Gift", "value": text} in order["lines"][0]["options"]


def test_a_deleted_variation_is_not_taken_for_its_sibling():
    shopify, woo = shopify_order(), Order().body()
    gone = {"product_id": 1, "sku": None}
    shopify["line_items"][0] |= gone | {"variant_id": None, "variant_title": "Red"}
    woo["line_items"][0] |= gone | {"meta_data": [{"key": "pa_colour", "value": "red"}]}
    portfolio = Portfolio([PortfolioItem(product="blue", sku="BLUE", listing_id="1")])

    for copy in (sighting("shopify", shopify), sighting("woocommerce", woo)):
        assert portfolio.match(copy.order.lines[0]).products == ()
