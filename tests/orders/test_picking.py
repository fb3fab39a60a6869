"""Which goods, and how many."""

import asyncio
from dataclasses import replace
from decimal import Decimal

import pytest

from db.connections import channels
from db.sales import storing
from domain.sales.verdicts import Discovery
from simulator.ebay.orders import Item, new_sale
from simulator.shopify import bodies
from simulator.shopify import goods as shopify
from simulator.shopify.shop import Shop
from simulator.woocommerce.goods import Line, Order, Product
from tests.harness import ago, eventually
from tests.orders import odd
from tests.orders.odd import NOW, column, counts, judged, shown


@pytest.fixture
def woo(stand_ins, stand_in_settings):
    return stand_ins.woocommerce.shop("shop")


def with_refunds(order):
    return order.body() | {"refunds": order.refunds()}


def a_set(sets=1, sets_refunded=0, mugs_refunded=0):
    """Each holds two mugs and a jug."""
    bundle = Line(Product(sku="SET"), sets, sets_refunded)
    mugs = Line(Product(sku="MUG"), 2 * sets, mugs_refunded, bundled_by=bundle)
    return Order([bundle, mugs, Line(Product(sku="JUG"), sets, bundled_by=bundle)])


async def story(sooner, order):
    return (await sooner.command("why", order.order_id)).stdout


async def to_ship(sooner):
    imported = await sooner.orders(imported=True)
    return {int(o["platform_order_id"]): column(o, "quantity_to_ship") for o in imported}


async def test_where_two_products_fit_the_story_says_so(sooner, ebay):
    await sooner.connect(portfolio_only=True)
    kettles = [{"product": name, "sku": "KETTLE", "listing_id": name} for name in ("old", "new")]
    await sooner.set_portfolio(*kettles, {"product": "mug", "sku": "MUG-BLUE"})
    alone, mixed = (
        ebay.sell("shop", Item(sku="KETTLE")),
        ebay.sell("shop", Item(sku="KETTLE"), Item()),
    )

    await sooner.poll()

    for sale in (alone, mixed):
        assert "fits two products, new and old" in (told := await story(sooner, sale))
        assert "in the channel's portfolio" not in told
        assert "not in the portfolio" not in told
        assert (await sooner.order(sale))["cautions"] == ["ambiguous_product"]
    assert column(await sooner.order(mixed), "product") == [None, "mug"]


async def test_a_line_is_matched_after_the_import_and_a_matched_one_keeps_its_product(sooner, woo):
    # The second channel gets each webhook first, and has no portfolio.
    await sooner.connect_woo(portfolio_only=True)
    await sooner.connect_woo("a-second", "shop", portfolio_only=True)
    await sooner.set_portfolio({"product": "mug", "sku": "MUG"})
    order = Order([Line(Product(sku="MUG")), Line(Product(sku="THEIRS"))], modified_at=ago(hours=1))
    await sooner.deliver(woo.place(order))
    items = {"cup": "MUG", "theirs": "THEIRS", "jug": "JUG"}
    await sooner.set_portfolio(*({"product": name, "sku": sku} for name, sku in items.items()))

    order.lines.append(Line(Product(sku="JUG")))
    await sooner.deliver(woo.edit(order))

    assert [column(event["data"], "product") for event in await sooner.events()] == [
        ["mug", None],
        ["mug", "theirs"],
        ["mug", "theirs", "jug"],
    ]


@pytest.mark.parametrize(
    ("changes", "sku", "product"),
    [
        ({"sku": "BLUE"}, "BLUE", "red"),
        ({"sku": "BLUE", "variation_id": 2}, "BLUE", "blue"),
        ({"sku": "", "variation_id": 2}, None, None),
        ({"sku": "", "variation_id": 0, "product_id": 0}, "RED", "red"),
    ],
    ids=["renamed", "swapped", "swapped for one without a SKU", "deleted"],
)
def test_a_line_that_keeps_its_id_is_matched_anew_only_if_its_goods_change(changes, sku, product):
    order = Order([Line(Product(sku="RED", parent_id=1))])
    later = order.body()
    later["line_items"][0] |= changes

    [line] = shown("woocommerce", order.body(), later, skus=["RED", "BLUE"])["lines"]

    assert (line["sku"], line["product"]) == (sku, product)


@pytest.mark.parametrize(
    ("order", "skus", "picked"),
    [
        (a_set(2), [], [0, 4, 2]),
        (a_set(2), ["SET", "MUG"], [2, 0, 0]),
        (a_set(2, sets_refunded=1), [], [0, 2, 1]),
        (a_set(2, mugs_refunded=1), ["SET"], [1, 1, 1]),
    ],
)
def test_a_bundle_is_picked_whole_or_by_its_parts(order, skus, picked):
    assert (
        column(shown("woocommerce", with_refunds(order), skus=skus), "quantity_to_ship") == picked
    )


def test_other_plugins_ties_to_a_bundle_are_followed():
    bundle = Product(sku="SET")
    lines = [
        *(Line(bundle), Line(meta={"_woosb_parent_id": str(bundle.id)})),
        *(Line(bundle), Line(meta={"_woosb_parent_id": bundle.id})),
        *(Line(meta={"_bundled_by": "c0ffee"}), Line(meta={"_bundle_cart_key": "c0ffee"})),
        Line(meta={"_bundled_by": "gone"}),
    ]
    ids = [str(line.id) for line in lines]

    read = shown("woocommerce", Order(lines).body())

    assert column(read, "part_of") == [None, ids[0], None, ids[2], ids[5], None, None]


def test_lines_that_cannot_be_told_apart_or_that_hold_each_other_are_unreadable():
    one, other = Line(), Line()
    assert "same id" in judged("woocommerce", Order([one, one]).body()).problem
    one.bundled_by, other.bundled_by = other, one
    assert "nested" in judged("woocommerce", Order([one, other]).body()).problem


def family(woo):
    parent = Order(
        [Line(Product(sku="MUG")), Line(Product(sku="JUG"), 2)], modified_at=ago(hours=1)
    )
    unmarked = woo.place(parent)
    *children, marked = woo.split(parent)
    return [*woo.orders.values()], unmarked, children, marked


async def test_a_parent_that_says_it_is_split_leaves_all_to_its_children(sooner, woo):
    await sooner.connect_woo()
    (parent, mugs, jugs), _, children, marked = family(woo)

    await sooner.deliver(marked)
    await sooner.deliver(children)

    assert await to_ship(sooner) == {mugs.id: [1], jugs.id: [2]}
    assert (await sooner.order(jugs))["parent_order_id"] == parent.order_id
    assert "split it into child orders" in await story(sooner, parent)


async def test_bad_news_of_a_child_reaches_the_parent_that_ships_it(sooner, woo):
    await sooner.connect_woo()
    (parent, mugs, jugs), unmarked, children, marked = family(woo)
    await sooner.deliver(unmarked)
    await sooner.deliver(children, marked)
    assert await to_ship(sooner) == {parent.id: [1, 2]}
    assert f"a part of order {parent.id}" in await story(sooner, mugs)

    jugs.lines[0].refunded = 1
    await sooner.deliver(woo.edit(mugs, status="cancelled", modified_at=ago()), woo.edit(jugs))
    await sooner.refetch()

    assert await to_ship(sooner) == {parent.id: [0, 1]}
    latest = (await sooner.events())[-1]["data"]
    assert (column(latest, "quantity_elsewhere"), latest["cautions"]) == ([1, 1], ["split_order"])


@pytest.mark.parametrize("parent_first", [False, True])
async def test_units_edited_out_of_a_child_are_shipped_by_nobody(sooner, woo, parent_first):
    await sooner.connect_woo()
    (parent, mugs, jugs), unmarked, children, _ = family(woo)
    for sent in (unmarked, children) if parent_first else (children, unmarked):
        await sooner.deliver(sent)

    fewer = [replace(jugs.lines[0], quantity=1)]
    await sooner.deliver(woo.edit(jugs, lines=fewer, modified_at=ago(seconds=-5)))

    left = {parent.id: [1, 1]} if parent_first else {mugs.id: [1], jugs.id: [1]}
    assert await to_ship(sooner) == left


async def test_a_parent_that_is_edited_to_match_its_child_keeps_the_rest(sooner, woo):
    await sooner.connect_woo()
    (parent, _, jugs), unmarked, children, _ = family(woo)
    await sooner.deliver(unmarked)
    await sooner.deliver(children)

    for order in (jugs, parent):
        fewer = [replace(line, quantity=1) for line in order.lines]
        await sooner.deliver(woo.edit(order, lines=fewer, modified_at=ago(seconds=-5)))

    assert await to_ship(sooner) == {parent.id: [1, 1]}


def test_the_part_of_a_shopify_order_that_is_collected_is_not_shipped():
    variant = shopify.Variant()
    lines = [shopify.Line(shopify.Product(variants=[variant]), variant, 2) for _ in range(2)]
    body = bodies.order(shopify.Order(1001, lines))
    body["shipping_lines"] = [{"price": "4.90"}, {"price": "0.00", "title": "The shop"}]
    parts = [
        {
            "status": "OPEN",
            "requestStatus": "UNSUBMITTED",
            "deliveryMethod": {"methodType": method},
            "lineItems": {"nodes": [{"lineItem": {"id": line.id}, "remainingQuantity": 2}]},
        }
        for line, method in zip(lines, ("SHIPPING", "PICK_UP"), strict=True)
    ]
    fetched = body | {"legacyResourceId": body["id"], "fulfillmentOrders": {"nodes": parts}}

    order = shown("shopify", fetched, body)

    assert odd.sighting("shopify", body).incomplete
    assert (column(order, "quantity_to_ship"), order["cautions"]) == ([2, 0], ["partly_pickup"])


async def test_a_cancelled_childs_units_do_not_fall_back_to_its_parent(sooner, woo):
    await sooner.connect_woo()
    (parent, mugs, _), unmarked, children, _ = family(woo)
    await sooner.deliver(children[0])
    await sooner.deliver(unmarked)

    await sooner.deliver(woo.edit(mugs, status="cancelled"), children[1])

    assert await to_ship(sooner) == {mugs.id: [0], parent.id: [0, 2]}


@pytest.mark.parametrize(
    "child", [{"created_at": ago(days=-3)}, {"meta": {"_subscription_renewal": "7"}}], ids=min
)
async def test_a_child_that_is_a_purchase_of_its_own_is_shipped_too(sooner, woo, child):
    await sooner.connect_woo()
    await sooner.deliver(woo.place(parent := Order()))

    again = Order([Line(parent.lines[0].product)], parent_id=parent.id, **child)
    await sooner.deliver(woo.place(again))

    assert await to_ship(sooner) == {parent.id: [1], again.id: [1]}


async def test_two_channels_of_a_shop_do_not_take_a_parent_and_its_child_at_once(sooner, woo):
    for key in ("one", "other"):
        await sooner.connect_woo(key, "shop")
    (parent, mugs, _), *_ = family(woo)
    copies = [odd.sighting("woocommerce", o.body() | {"meta_data": []}) for o in (parent, mugs)]

    async def store(tx, key, copy):
        channel, polling = await channels.get(tx, key, lock=True), sooner.services.settings.polling
        await storing.store(tx, channel, [copy], Discovery(None, None, NOW), polling)

    async def store_the_child():
        async with sooner.services.db.transaction() as tx:
            await store(tx, "other", copies[1])

    async with sooner.services.db.transaction() as tx:
        await store(tx, "one", copies[0])
        child = asyncio.create_task(store_the_child())
        await eventually(lambda: sooner.scalar("SELECT count(*) FROM pg_locks WHERE NOT granted"))
    await child

    assert await to_ship(sooner) == {parent.id: [1, 2]}


async def test_a_download_beside_a_mug_is_known_from_the_catalogue(sooner, woo):
    await sooner.connect_woo()
    ebook = Product(sku="EBOOK", virtual=True)
    gift_card = Line(meta={"pw_gift_card_to": "sam@example.com"})

    await sooner.deliver(
        woo.add(ebook), woo.place(order := Order([Line(), Line(ebook), gift_card]))
    )
    await sooner.poll()

    [event] = await sooner.events()
    assert column(event["data"], "quantity_to_ship") == [1, 0, 0]
    assert column(await sooner.order(order), "requires_shipping") == [None, False, False]


def test_nothing_that_needs_no_parcel_is_to_be_shipped():
    def on_ebay(way):
        (sale := new_sale(1, "shop", [Item()], NOW, paid=True)).need_no_parcel(way)
        return shown("ebay", sale.payload)

    tip = Shop("shop").order()
    tip.lines[0].requires_shipping = False
    card = bodies.order(Shop("shop").order())
    card["line_items"][0] |= {"gift_card": True, "requires_shipping": None}
    downloads = Order(shipping_method=None).body() | {"needs_processing": False}
    needless = [
        (on_ebay("DIGITAL"), "none"),
        (on_ebay("PREPARE_FOR_PICKUP"), "pickup"),
        (shown("shopify", bodies.order(tip)), "none"),
        (shown("shopify", card), "none"),
        (shown("shopify", bodies.order(Shop("shop").order(has_address=False))), "pickup"),
        (shown("woocommerce", downloads), "none"),
        (shown("woocommerce", Order(shipping_method="local_pickup:3").body()), "pickup"),
    ]

    for order, delivery in needless:
        [line] = order["lines"]
        assert (order["imported"], order["delivery"], order["cautions"]) == (False, delivery, [])
        assert (line["quantity_to_ship"], line["requires_shipping"]) == (0, False)
    assert shown("woocommerce", Order(shipping_method="dpd_pickup_point").body())["imported"]


@pytest.mark.parametrize(
    ("refund", "postage", "expected", "cautions"),
    [
        ("25.00", "0", (0, 0, 2, 0), []),
        ("28.50", "3.50", (0, 0, 2, 0), []),
        ("12.50", "0", (2, 0, None, 0), ["partly_refunded_line"]),
        ("30.00", "30.00", (2, 0, None, 0), ["partly_refunded_line"]),
    ],
    ids=["all", "all, with its postage", "half", "its postage alone"],
)
def test_only_a_whole_lines_worth_of_refund_takes_an_ebay_line_out(
    refund, postage, expected, cautions
):
    sale = new_sale(1, "shop", [Item(quantity=2), Item()], NOW, paid=True)
    shipping = {"shippingCost": {"value": postage, "currency": "USD"}}
    sale.payload["lineItems"][0]["deliveryCost"] = shipping
    sale.refund(NOW, Decimal(refund), 0)

    order = shown("ebay", sale.payload)

    assert (counts(order["lines"][0]), order["cautions"]) == (expected, cautions)
    assert order["amounts"]["refunded"] == refund


@pytest.mark.parametrize(
    ("line", "expected", "cautions"),
    [
        (Line(refunded_money=Decimal("12.50")), (0, 0, 1, 0), []),
        (Line(refunded_money=Decimal("2.00")), (1, 0, 0, 0), ["partly_refunded_line"]),
        (
            Line(quantity=2.5, refunded=1),
            (2, 0, 1, 0),
            ["fractional_quantity", "partly_refunded_line"],
        ),
    ],
)
def test_a_woocommerce_refund_that_names_no_whole_unit(line, expected, cautions):
    order = shown("woocommerce", with_refunds(Order([line])))

    assert (counts(order["lines"][0]), order["cautions"]) == (expected, cautions)


async def test_a_completed_order_with_a_refund_is_told_at_once_and_counted_after(sooner, woo):
    await sooner.connect_woo()
    await sooner.deliver(woo.place(order := Order([Line(quantity=3)], modified_at=ago(hours=1))))
    order.lines[0].refunded = 1

    await sooner.deliver(woo.edit(order, status="completed", modified_at=ago(minutes=1)))
    assert counts((await sooner.order(order))["lines"][0]) == (0, 3, None, 0)
    await sooner.refetch()
    await sooner.deliver(woo.edit(order))
    await sooner.refetch()

    assert counts((await sooner.order(order))["lines"][0]) == (0, 2, 1, 0)
    assert len(await sooner.events("order.updated")) == 2


def test_options_have_the_variant_and_what_was_typed_and_no_private_key():
    typed = {
        "Engraving": "Salt &amp; <3",
        "_reduced_stock": 1,
        "Gift wrap": "",
        "Extras": ["a", "b"],
    }
    variant = shopify.Variant("Large / Blue")
    ring = Shop("shop").order(shopify.Product(variants=[variant]))
    ring.lines[0].properties = {"Engraving": "For Sam", "_id": "1", "Gift wrap": ""}
    sale = new_sale(1, "shop", [Item(variation_id="2", aspects=(("Size", "L"),))], NOW, paid=True)

    def options(*read):
        return [tuple(option.values()) for option in shown(*read)["lines"][0]["options"]]

    assert options("ebay", sale.payload) == [("Size", "L")]
    assert options("shopify", bodies.order(ring)) == [
        ("Variant", "Large / Blue"),
        ("Engraving", "For Sam"),
    ]
    assert options("woocommerce", Order([Line(meta=typed)]).body()) == [
        ("Engraving", "Salt & <3"),
        ("Extras", "a, b"),
    ]
