"""Units that another app's fulfillment service is to ship."""

import pytest

from simulator.shopify.goods import ANNEX, Product, Variant, new_id
from simulator.shopify.shop import SERVICES
from tests.shipments.helpers import OnShopify


@pytest.fixture
async def sooner(start, shop):
    shop.locations[ANNEX] = new_id()
    shop.services.add(ANNEX)
    sooner = await start()
    sooner.backend.signals.wake_soon = lambda *_: None
    return sooner


def routed(shop, *routed_away, stocked_by="acme-3pl"):
    order = shop.order(*(Product(variants=[Variant(sku=sku)]) for sku in ("MUG", "JUG")))
    for line in (line for line in order.lines if line.sku in routed_away):
        line.in_annex, line.stocked_by = line.quantity, stocked_by
    return order


def units(record):
    return [
        (x["quantity_to_ship"], x["quantity_held"], x["quantity_elsewhere"])
        for x in record["lines"]
    ]


@pytest.mark.parametrize("sees_services", [False, True])
@pytest.mark.parametrize("by_webhook", [False, True])
async def test_they_are_not_offered_for_picking(sooner, shop, by_webhook, sees_services):
    shop.granted |= {SERVICES} if sees_services else set()
    await sooner.connect_shop(catalogue="none")
    whole, part = routed(shop, "MUG", "JUG"), routed(shop, "MUG")

    sent = [shop.place(whole), shop.place(part)]
    await (sooner.deliver(*sent) if by_webhook else sooner.reconcile())

    whole, part = await sooner.order(whole), await sooner.order(part)
    assert (whole["skip_reason"], units(whole)) == ("at_other_location", [(0, 0, 1)] * 2)
    assert (units(part), part["cautions"]) == (
        [(0, 0, 1), (1, 0, 0)],
        ["partly_at_other_location"],
    )


async def test_a_line_that_is_only_stocked_at_a_service_is_imported_once_fetched(sooner, shop):
    await sooner.connect_shop(catalogue="none")
    order = routed(shop)
    for line in order.lines:
        line.stocked_by = "acme-3pl"

    await sooner.deliver(shop.place(order))
    await sooner.refetch()
    await sooner.deliver(shop.update(order))

    assert units(await sooner.order(order)) == [(1, 0, 0)] * 2


async def test_a_shop_that_has_a_service_is_asked_who_ships_before_an_import(sooner, shop):
    await sooner.connect_shop(catalogue="none")
    await sooner.reconcile()
    ours, theirs = routed(shop), routed(shop, "MUG", "JUG", stocked_by="manual")

    await sooner.deliver(shop.place(ours), shop.place(theirs))
    assert await sooner.events() == []
    await sooner.refetch()

    assert [event["key"] for event in await sooner.events()] == [(await sooner.order(ours))["key"]]
    assert (await sooner.order(ours))["found_by"] == "push"


async def test_units_that_the_merchant_takes_back_are_imported(sooner, shop):
    await sooner.connect_shop(catalogue="none")
    await sooner.deliver(shop.place(order := routed(shop, "MUG", "JUG")))
    await sooner.refetch()

    for line in order.lines:
        line.in_annex = 0
    await sooner.reconcile()

    assert (await sooner.order(order))["imported"]


async def test_a_webhook_does_not_undo_what_a_fetch_has_shown(sooner, shop):
    await sooner.connect_shop(catalogue="none")
    shop.place(order := routed(shop, "MUG", "JUG", stocked_by="manual"))
    await sooner.reconcile()

    await sooner.deliver(shop.update(order))

    assert (await sooner.order(order))["skip_reason"] == "at_other_location"


async def test_a_shipment_of_units_that_have_gone_to_a_service_fails_and_does_not_wait(sooner):
    sold = await OnShopify(sooner).place()
    sold.order.lines[0].in_annex = 3

    assert (await sold.ship(), sold.told()) == ("failed: at_other_location", [])
