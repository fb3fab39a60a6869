"""Which of an order's fields are personal, and how long they are kept."""

import pytest

from db import retention
from domain.orders import PERSONAL, Line, Order
from simulator.shopify.goods import Buyer
from simulator.woocommerce import goods as woo
from tests.harness import ago

# Name a new field here only if it tells nothing of the buyer. Otherwise mark it PERSONAL.
IMPERSONAL = {
    Order: """edition platform_order_id number placed_at modified_at paid_at paid pays_later status
        test shipped_by_platform total currency amounts ships_to_billing release_at
        ship_by shipping_service
        apparent_delivery confirmed_delivery shipments oddities splittable is_split parent_order_id
        lines first_lines collected payment_failed refunded_in_full apparently_routed_away
        confirmed_routed_away by_request requests shipped_when_fetched once_requested""",
    Line: """line_id listing_id variation_id sole_variation sku title quantity quantity_to_ship
        unit_price paid quantity_shipped quantity_refunded quantity_held requires_shipping part_of
        exact_quantity variation_gone""",
}


@pytest.mark.parametrize("model", IMPERSONAL)
def test_every_field_is_either_personal_or_not(model):
    personal = [name for name, field in model.model_fields.items() if PERSONAL in field.metadata]

    assert sorted([*personal, *IMPERSONAL[model].split()]) == sorted(model.model_fields)


async def prune(sooner, days_on):
    s = sooner.services
    return await retention.prune_once(
        s.db, s.settings.retention, s.settings.polling, ago(days=-days_on)
    )


async def test_an_erasure_reaches_what_the_buyer_typed_and_announces_no_change(sooner, shop):
    await sooner.connect_shop()
    order = shop.order()
    order.lines[0].properties = {"Engraving": "For Erika"}
    await sooner.deliver(shop.place(order))
    assert "For Erika" in str(await sooner.events())

    await sooner.deliver(shop.redact_buyer(order.buyer))
    await sooner.deliver(shop.update(order))
    await sooner.reconcile()

    assert "For Erika" not in await sooner.everything_stored()
    assert await sooner.event_types() == ["order.imported"]


async def test_buyers_details_expire_only_if_asked_and_only_on_closed_orders(start, shop):
    keeping, sooner = await start(), await start(retention__buyers_days=2)
    await sooner.connect_shop()
    closed, still_open = (shop.order(buyer=Buyer(name), note=name) for name in ("Erika", "Max"))
    closed.lines[0].properties = {"Engraving": "Erika"}
    await sooner.deliver(shop.place(closed), shop.place(still_open))
    await sooner.deliver(shop.update(closed, fulfilled=True))
    await prune(keeping, 3), await prune(sooner, 1.9)
    assert (await sooner.order(closed))["ship_to"]["name"] == "Erika"
    events = await sooner.event_types()

    await prune(sooner, 2.1)
    await sooner.deliver(shop.update(closed))
    await sooner.reconcile()

    assert "Erika" not in await sooner.everything_stored()
    assert (await sooner.order(still_open))["ship_to"]["name"] == "Max"
    assert await sooner.event_types() == events
    assert "erased for their age" in (await sooner.command("why", closed.id)).stdout
    assert not (await prune(sooner, 2.1)).rows


async def test_an_order_that_is_opened_again_has_its_address_back(start, stand_ins):
    sooner, shop = await start(retention__buyers_days=2), stand_ins.woocommerce.shop("shop")
    await sooner.connect_woo()
    await sooner.deliver(
        shop.place(order := woo.Order(status="cancelled", modified_at=ago(days=3)))
    )
    await prune(sooner, 0)
    assert (await sooner.order(order))["ship_to"] is None

    await sooner.deliver(shop.edit(order, status="processing"))

    [event] = await sooner.events()
    assert event["data"]["ship_to"]["line1"] == "12 Example Street"
