"""Finding or making the service, its scopes, and its stock."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from marketplaces.shopify.scopes import SERVING, SUBMITTING
from marketplaces.shopify.topics import REQUESTS
from simulator.shopify import requesting
from simulator.shopify.goods import Product, Variant
from tests.connecting.helpers import at_platform, come_back
from tests.connecting.test_set_up_pages import recipe
from tests.connecting.test_shopify import scopes
from tests.harness import ROOT, eventually
from tests.inventory.helpers import Wholesaler
from tests.service.helpers import NAME, Service
from tests.shipments.helpers import NUMBER, OURS

PAGE = ROOT / "docs/platforms/shopify-fulfillment.md"
SERVICE_SCOPES = {need.scope for need in SERVING}


async def link(sooner, shop, **fields):
    asking = {"platform": "shopify", "customer": "acme", "channel": "shop", "shop": shop.domain}
    asking |= {"return_url": "https://app.example.com"} | fields
    return (await sooner.call("POST", "/v1/consents", asking))["url"]


async def test_the_service_is_made_once_and_outlives_its_channel(sooner, us, shop):
    await sooner.reconcile()
    assert (await sooner.channel())["service_location"] == str(shop.locations[NAME])
    assert {topic for topic, _ in shop.subscriptions} >= {
        topic.upper().replace("/", "_") for topic in REQUESTS
    }

    await sooner.patch(fulfillment_service=None)
    await sooner.reconcile()
    assert (await sooner.channel())["next_poll_at"] is None
    await sooner.call("DELETE", "/v1/channels/shop")

    assert (us.writes(), shop.services) == (["CreateService"], {NAME})


async def test_a_lost_reply_makes_no_second_service(sooner, shop):
    shop.lost_replies = 1
    us = await Service(sooner).open()
    await sooner.make_due("reconcile")
    await sooner.reconcile()

    assert us.writes() == ["CreateService"]
    assert (await sooner.channel())["service_location"]


async def test_a_name_that_is_taken_raises_an_alert(sooner):
    await Service(sooner).open(fulfillment_service="Warehouse")

    [alert] = await sooner.findings("reconciliation_failing")
    assert "could not be made. Shopify said: Name has already been taken" in alert


async def test_shadow_mode_makes_no_service_until_the_channel_is_live(sooner):
    us = await Service(sooner).open(mode="shadow")
    assert us.writes() == []
    assert "no fulfillment service named" in str(await sooner.reconciliation())

    await sooner.patch(mode="live", import_from=datetime.now(UTC))
    await sooner.reconcile()

    assert us.writes() == ["CreateService"]


async def test_moving_in_adopts_the_service_and_answers_only_after_the_cutover(sooner, shop):
    shop.add_service(NAME)
    us = await Service(sooner).open(
        mode="shadow", fulfillment_service=NAME.upper(), request_fulfillment=True
    )
    before = await us.sell(created_at=datetime.now(UTC) - timedelta(hours=1))
    after, unrequested = await us.sell(), await us.sell()
    for sale in (before, after):
        await sale.request()
    before.order.assigned[0].sent_at -= timedelta(minutes=30)
    shop.update(before.order)
    await us.settle()
    assert (us.writes(), await after.reason()) == ([], "shadow")

    await sooner.patch(mode="live", import_from=datetime.now(UTC) - timedelta(minutes=1))
    await us.settle()

    assert await after.units() == await unrequested.units() == OURS
    assert (await before.reason(), before.answers()) == ("before_import_from", [])


async def test_orders_from_before_the_service_are_shipped_as_they_were(sooner):
    us = await Service(sooner).open(fulfillment_service=None)
    earlier = await us.sell({}, merchants=OURS, created_at=datetime.now(UTC) - timedelta(hours=1))

    await sooner.patch(fulfillment_service=NAME)
    await sooner.reconcile()
    later = await us.sell({}, merchants=OURS)

    assert (await earlier.units(), await later.reason()) == (OURS, "at_other_location")
    assert (await earlier.ship(), earlier.told()) == ("confirmed", [(NUMBER, OURS)])


async def test_what_would_strand_an_order_is_refused(sooner, sale, shop):
    second = {"platform": "shopify", "customer": "acme", "shop": shop.domain, "catalogue": "none"}
    second |= {"portfolio_only": True, "credentials": {"access_token": "shpat_shop"}}
    replies = {
        "has an open request": sooner.api.patch(
            "/v1/channels/shop", json={"fulfillment_service": None}
        ),
        "only one channel": sooner.api.put("/v1/channels/second", json=second),
        "its own location": sooner.api.patch("/v1/channels/shop", json={"inventory_location": "A"}),
        "no such thing": sooner.api.put(
            "/v1/channels/e", json=sooner.ebay_channel("e", fulfillment_service=NAME)
        ),
        "needs a fulfillment_service": sooner.api.put(
            "/v1/channels/e", json=sooner.ebay_channel("e", request_fulfillment=True)
        ),
    }

    for words, asking in replies.items():
        assert (reply := await asking).is_client_error
        assert words in reply.text


async def test_the_pages_scopes_are_all_that_it_needs(sooner, shopify, shop):
    rows = re.findall(r"^\| `(\w+)` \| (.*) \|$", PAGE.read_text().partition("| Scope |")[2], re.M)
    assert rows[:4] == [(need.scope, need.calls) for need in (*SERVING, SUBMITTING)]
    assert all(f'"{topic}"' in PAGE.read_text() for topic in REQUESTS)
    shopify.deploy(recipe(2))
    new = {"catalogue": "none", "portfolio_only": True, "request_fulfillment": True}

    url = await link(sooner, shop, fulfillment_service=NAME, **new)
    assert (await come_back(sooner, await at_platform(url)))["status"] == "connected"
    await sooner.set_portfolio(*({"product": sku, "sku": sku} for sku in OURS))
    await sooner.reconcile()
    sale = await Service(sooner).sell()

    assert (await sale.ship(), sale.told()) == ("confirmed", [(NUMBER, OURS)])


async def test_a_link_makes_a_service_of_a_channel_and_later_ones_keep_its_scopes(sooner, shop):
    await sooner.connect_shop(catalogue="none")
    assert not SERVICE_SCOPES - {"read_locations"} & set(scopes(await link(sooner, shop)))

    await come_back(sooner, await at_platform(await link(sooner, shop, fulfillment_service=NAME)))

    assert (await sooner.channel())["fulfillment_service"] == NAME
    asked = set(scopes(await link(sooner, shop)))
    assert (asked >= SERVICE_SCOPES, SUBMITTING.scope in asked) == (True, False)


@pytest.mark.parametrize("scope", sorted(SERVICE_SCOPES))
async def test_a_missing_scope_is_named(sooner, shop, scope):
    shop.granted.remove(scope)

    await Service(sooner).open()

    assert scope in str((await sooner.channel())["access_problems"])


async def test_stock_goes_to_the_services_location_and_is_stocked_there_first(sooner, shop):
    skus = [f"SKU-{number}" for number in range(25)]
    for sku in skus:
        shop.add(Product(variants=[Variant(sku=sku, quantity=0)]))
    shop.add(Product(variants=[theirs := Variant(sku="TEA", quantity=4)]))
    await Service(sooner).open(inventory_sync="live")
    await sooner.set_portfolio(*({"product": sku, "sku": sku} for sku in skus))

    await Wholesaler(sooner).have(**dict.fromkeys(skus, 7))

    *ours, _ = (product.variants[0] for product in shop.products.values())
    assert {(variant.at_service, variant.quantity) for variant in ours} == {(7, 0)}
    assert (theirs.at_service, theirs.quantity) == (None, 4)


async def test_a_listing_that_the_merchant_also_stocks_is_reported_as_on_sale(sooner, shop):
    shop.add(Product(variants=[mug := Variant(sku="MUG", quantity=4, at_service=9)]))
    shop.add_service(NAME)
    await Service(sooner).open(inventory_sync="live")

    await Wholesaler(sooner).have(mug=0)

    [listing] = (await sooner.get("/v1/listings", on_sale=True))["items"]
    assert (mug.at_service, mug.quantity, listing["reason"]) == (0, 4, "sells_past_zero")


async def test_an_adopted_service_whose_callback_sets_the_stock_is_reported(sooner, shop):
    shop.add_service(NAME)
    shop.asks_for_stock = True

    await Service(sooner).open(inventory_sync="live")

    assert "inventoryManagement" in str((await sooner.channel())["access_problems"])


async def test_a_request_reaches_the_feed_through_the_real_workflows(start, namespace, shop):
    sooner = await start()
    us = await Service(sooner).open()
    sale = await us.sell()

    async with sooner.working():
        await sooner.send(requesting.request(shop, sale.order))
        await eventually(sooner.events)

    assert await sale.units() == OURS
