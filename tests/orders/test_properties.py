"""What holds for any order, however odd."""

import json
import random
from collections import Counter
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from marketplaces.shopify import queries
from simulator.ebay.orders import Item, new_sale
from simulator.shopify import admin, bodies
from simulator.shopify.nodes import Root
from simulator.shopify.shop import Shop
from simulator.woocommerce import goods as woo
from tests.orders import odd
from tests.orders.odd import NOW, counts, shown


def fetched_from_shopify(order):
    """Its node, with its fulfillment orders, as Sooner's own queries get them."""
    products = {line.product.id: line.product for line in order.lines}
    root = Root(Shop("shop.myshopify.com", orders={order.id: order}, products=products), 1)
    node = {}
    for query in (queries.ORDER, queries.ORDER_PARTS):
        variables = {"id": f"gid://shopify/Order/{order.id}", "first": 10}
        variables |= dict.fromkeys(query.optional, True)
        node |= admin.answer(root, query.text, variables, debug=False)["data"]["order"]
    return node


def drawn(strategy, count):
    """For a test that needs a database, which a property's own runs cannot share."""
    examples = []

    @settings(max_examples=count)
    @given(strategy)
    def collect(example):
        examples.append(example)

    collect()
    return examples


def assert_money_adds_up(order):
    amounts = {name: Decimal(amount) for name, amount in order["amounts"].items()}
    paid = sum(Decimal(line["paid"]) for line in order["lines"])
    assert paid == amounts["items"] - amounts["discount"]
    assert paid + amounts["shipping"] + amounts["tax"] == Decimal(order["total"])
    assert amounts["current"] <= Decimal(order["total"]) - amounts["refunded"]


@given(odd.shopify_orders())
def test_shopifys_webhook_and_fetch_give_one_record_within_what_was_bought(order):
    sent = shown("shopify", bodies.order(order))

    assert shown("shopify", fetched_from_shopify(order)) == sent
    assert_money_adds_up(sent)
    for line, its in zip(order.lines, sent["lines"], strict=True):
        ships = line.requires_shipping and order.method == "SHIPPING"
        is_cash = order.payment == "pending" and "Cash" in order.gateway
        is_due = ships and (is_cash or order.payment in ("paid", "partially_refunded"))
        assert its["quantity_to_ship"] == (order.fulfillable(line) if is_due else 0)
        assert its["quantity_to_ship"] <= line.quantity - line.removed - line.shipped
        assert sum(counts(its)) == line.quantity or not ships


@given(odd.ebay_sales())
def test_ebay_ships_no_more_than_was_bought_and_not_refunded(case):
    sale, refunded = case
    order = shown("ebay", sale.payload)

    assert_money_adds_up(order)
    for line, its, back in zip(sale.payload["lineItems"], order["lines"], refunded, strict=True):
        waits = line["lineItemFulfillmentStatus"] != "FULFILLED" and order["ship_to"]
        assert its["quantity_to_ship"] == (line["quantity"] - back if waits else 0)


@given(odd.woo_orders(), st.sets(st.sampled_from(["SET", "MUG"])))
def test_woocommerce_ships_no_more_than_was_bought_and_not_refunded(order, skus):
    read = shown("woocommerce", order.body() | {"refunds": order.refunds()}, skus=skus)
    picked = {int(line["line_id"]): line["quantity_to_ship"] for line in read["lines"]}

    assert_money_adds_up(read)
    ships = order.status == "processing" and order.shipping_method != "local_pickup"
    for line in order.lines:
        kept, leaves = line.quantity - line.refunded, picked[line.id]
        if bundle := line.bundled_by:
            each = line.quantity // bundle.quantity
            kept = min(kept, each * (bundle.quantity - bundle.refunded))
            leaves += each * picked[bundle.id]
        if line.product.sku == "SET":
            assert leaves <= (kept if ships and "SET" in skus else 0)
        else:
            assert leaves == (-(-kept // 1) if ships else 0)


async def test_on_the_running_product_a_fetch_changes_nothing_that_a_webhook_told(sooner):
    shopify = sooner.stand_ins.shopify.shop("shopify")
    woocommerce = sooner.stand_ins.woocommerce.shop("woo")
    shopify.bucket.capacity = shopify.bucket.refill = 10**6
    await sooner.connect_shop("shopify", catalogue="none", ship_unpaid=["authorized"])
    await sooner.connect_woo("woo", catalogue="none")
    await sooner.deliver(*map(shopify.place, drawn(odd.shopify_orders(), 25)))
    await sooner.deliver(*map(woocommerce.place, drawn(odd.woo_orders(), 25)))
    for key in ("shopify", "woo"):
        while (await sooner.refetch(key)).again_in_seconds == 0:
            pass
    told, events = await sooner.orders(), await sooner.events()

    drifts = [(await sooner.reconcile(key))["last"]["drift"] for key in ("shopify", "woo")]

    assert len(told) == 50
    assert (await sooner.orders(), await sooner.events(), drifts) == (told, events, [{}, {}])


@pytest.mark.parametrize("seed", [1, 2])
async def test_a_split_purchase_is_shipped_once_in_any_order_of_arrival(sooner, seed):
    chance, shop = random.Random(seed), sooner.stand_ins.woocommerce.shop("shop")
    await sooner.connect_woo()
    bought, webhooks = Counter(), []
    for number in range(12):
        products = [woo.Product(sku=f"{number}-{letter}") for letter in "ABC"]
        lines = [woo.Line(chance.choice(products), chance.randint(1, 3)) for _ in range(3)]
        for line in lines:
            bought[line.product.sku] += line.quantity
        webhooks.append(shop.place(parent := woo.Order(lines, modified_at=odd.NOW.replace(2025))))
        *children, marked = shop.split(parent)
        webhooks += [*children, marked] if number % 2 else children
    chance.shuffle(webhooks)

    while webhooks:
        size = chance.randint(1, 4)
        await sooner.deliver(webhooks[:size])
        del webhooks[:size]

    announced = Counter()
    for event in await sooner.events():
        for line in event["data"]["lines"]:
            announced[line["sku"]] += line["quantity_to_ship"]
    assert set(await sooner.event_types()) == {"order.imported"}
    assert announced == bought


_RUBBISH = st.sampled_from(
    [
        None,
        False,
        True,
        0,
        -1,
        10**30,
        "",
        "x",
        "NaN",
        "1e999",
        "1e-999",
        "\0",
        [],
        {},
        [[]],
        {"0": {}},
    ]
)


@settings(max_examples=150)
@given(st.data())
@pytest.mark.parametrize("platform", ["ebay", "shopify", "woocommerce"])
def test_no_damage_to_a_payload_makes_reading_or_judging_raise(platform, data):
    payloads = {
        "ebay": odd.ebay_sales().map(lambda case: case[0].payload),
        "shopify": odd.shopify_orders().map(bodies.order),
        "woocommerce": odd.woo_orders().map(lambda it: it.body() | {"refunds": it.refunds()}),
    }
    whole = data.draw(payloads[platform])
    damaged = json.loads(json.dumps(whole))
    for _ in range(3):
        node, key = {"order": damaged}, "order"
        while isinstance(node[key], dict | list) and node[key]:
            node = node[key]
            key = data.draw(st.sampled_from(list(node if type(node) is dict else range(len(node)))))
            if not data.draw(st.integers(0, 4)):
                break
        node[key] = json.loads(json.dumps(data.draw(_RUBBISH)))

    order = shown(platform, whole, damaged)

    assert all(0 <= line["quantity_to_ship"] <= line["quantity"] for line in order["lines"])


def test_an_absurd_quantity_is_unreadable_on_every_platform():
    ebay = new_sale(1, "shop", [Item()], NOW, paid=True).payload
    shopify, woocommerce = bodies.order(Shop("shop").order()), woo.Order().body()
    payloads = {"ebay": ebay, "shopify": shopify, "woocommerce": woocommerce}

    for platform, payload in payloads.items():
        (payload.get("lineItems") or payload["line_items"])[0]["quantity"] = 10**30
        assert shown(platform, payload)["skip_reason"] == "unreadable"
