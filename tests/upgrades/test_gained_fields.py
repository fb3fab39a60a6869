"""Orders that the first release stored, when their platforms send them again."""

import json
from decimal import Decimal

import pytest

from simulator.ebay.orders import Item
from simulator.shopify.goods import Product, Variant
from simulator.woocommerce import goods as woo
from tests.harness import ago
from tests.orders.odd import column
from tests.upgrades.test_migrations import recorded_rows


async def as_first_stored(sooner):
    """Cut each order down to the fields that the recording has."""
    [recorded, *_] = (row["facts"] for row in recorded_rows("0.1.0")[1]["orders"] if row["facts"])

    def cut(value, like):
        if isinstance(value, list):
            return [cut(each, like[0]) for each in value]
        return (
            {name: cut(value[name], like[name]) for name in like} if type(value) is dict else value
        )

    for id_, facts in await sooner.sql("SELECT id, facts FROM orders"):
        await sooner.sql(
            "UPDATE orders SET facts = CAST(:facts AS json), held = NULL WHERE id = :id",
            facts=json.dumps(cut(facts, recorded)),
            id=id_,
        )


@pytest.fixture
async def orders(sooner, stand_ins):
    """One on each platform, with something for the new fields to tell."""
    then = {"created_at": ago(days=9)}
    await sooner.connect("ebay"), await sooner.connect_woo("woo"), await sooner.connect_shop()
    sale = stand_ins.ebay.sell("ebay", Item(variation_id="2", aspects=(("Size", "L"),)))
    sale.refund(ago(minutes=1), Decimal(1))
    lines, meta = [woo.Line(meta={"Size": "L"})], {"_shipping_neighborhood": "Centro"}
    stand_ins.woocommerce.shop("woo").place(in_woo := woo.Order(lines, meta=meta, **then))
    shop = stand_ins.shopify.shop("shop")
    in_shopify = shop.order(Product(variants=[Variant("L")]), updated_at=ago(days=9), **then)
    shop.place(in_shopify)
    await fetch_all(sooner)
    await as_first_stored(sooner)
    return sale, in_woo, in_shopify


async def fetch_all(sooner):
    await sooner.poll("ebay"), await sooner.poll("woo")
    await sooner.reconcile(), await sooner.refetch()


async def test_orders_gain_their_new_fields_without_an_event(sooner, orders):
    assert [column(order, "paid") for order in await sooner.orders()] == [[None]] * 3

    await fetch_all(sooner)

    for order in await sooner.orders():
        assert order["lines"][0]["options"][0]["value"] == "L"
        assert order["amounts"]["items"] == "12.50"
    assert await sooner.event_types() == ["order.imported"] * 3


async def test_a_real_change_that_comes_with_them_is_announced(sooner, stand_ins, orders):
    sale, in_woo, in_shopify = orders
    sale.readdress(ago(), "7 New Road")
    stand_ins.woocommerce.shop("woo").edit(in_woo, meta={"_shipping_number": "4821"})
    stand_ins.shopify.shop("shop").refund(in_shopify, Decimal(1))

    await fetch_all(sooner)

    assert len(await sooner.events("order.updated")) == 3


async def test_a_stored_quantity_that_is_now_refused_still_opens(sooner, orders):
    absurd = f'"quantity": {10**30}'
    await sooner.sql(
        f"""UPDATE orders SET facts = replace(facts::text, '"quantity": 1', '{absurd}')::json"""
    )

    assert [column(order, "quantity") for order in await sooner.orders()] == [[10**30]] * 3
