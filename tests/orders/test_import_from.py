"""A new channel leaves earlier orders to whoever was shipping them, and says so."""

import pytest

from simulator.woocommerce.goods import Line, Order
from tests.harness import ago, instant
from tests.orders.placing import PLATFORMS, Seller

ALERT = "orders_before_import_from"


@pytest.fixture(params=PLATFORMS)
def seller(request, sooner):
    return Seller(sooner, request.param)


async def test_earlier_open_orders_are_alerted_until_they_are_imported_or_end(sooner, seller):
    old, ending, others = (seller.place(*its)[0] for its in (("MUG", 45), ("MUG", 2), ("TEA", 2)))
    await seller.connect()
    new, _ = seller.place("MUG")

    await seller.look()

    reasons = ["before_import_from", "before_import_from", "not_in_portfolio", None]
    assert await seller.reasons(old, ending, others, new) == reasons
    assert instant((await sooner.channel())["import_from"]) > ago(minutes=1)
    [alert] = await sooner.findings(ALERT)
    assert "channel shop: Open, and from before Sooner took over: 2 orders" in alert

    seller.cancel(ending)
    await seller.look()
    [alert] = await sooner.findings(ALERT)
    record = await sooner.order(old)
    assert f"1 order, such as {record['number'] or old.order_id}" in alert

    await sooner.patch(import_from=alert.partition("placed at ")[2].partition(". ")[0])
    assert await seller.reasons(old, ending) == [None, "cancelled"]
    assert await sooner.event_types() == ["order.imported"] * 2
    assert await sooner.findings(ALERT) == []


async def test_a_channel_that_comes_back_imports_what_was_placed_meanwhile(sooner, seller):
    await seller.connect(import_from=ago(days=3))
    await sooner.patch(mode="paused")
    order, _ = seller.place("MUG", days_ago=1)

    await seller.connect(mode="live")
    await seller.look()

    assert await seller.reasons(order) == [None]


async def test_a_child_that_is_made_later_does_not_ship_an_earlier_parent_again(sooner):
    await (seller := Seller(sooner, "woocommerce")).connect()
    parent, placed = seller.place("MUG", days_ago=1 / 1440)
    child = Order([Line(parent.lines[0].product)], parent_id=parent.id)

    await sooner.deliver(placed, seller.shop.place(child))

    assert await seller.reasons(parent, child) == ["before_import_from", "in_other_order"]
    await sooner.patch(import_from=ago(hours=1))
    units = [
        line["quantity_to_ship"] for o in await sooner.orders(imported=True) for line in o["lines"]
    ]
    assert sum(units) == 1


async def test_orders_that_no_webhook_told_of_are_alerted_until_one_comes(sooner):
    seller = Seller(sooner, "shopify")
    seller.place("MUG", days_ago=1)
    await seller.connect()
    await sooner.deliver(seller.place("MUG")[1])
    await sooner.reconcile()
    assert await sooner.findings("webhooks_missing") == []

    seller.place("TEA")
    await sooner.reconcile()
    await sooner.reconcile()
    [alert] = await sooner.findings("webhooks_missing")
    assert alert.startswith("channel shop: A reconciliation found orders that no webhook reported")

    await sooner.deliver(seller.place("MUG")[1])
    assert await sooner.findings("webhooks_missing") == []
