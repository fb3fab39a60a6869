import httpx
import pytest

from db import retention
from simulator.shopify.oauth import signed
from tests.connecting.helpers import BACK, channels, connected, install, reachable, visit
from tests.harness import IMPORT_FROM, SUPPORT_KEY, ago, bearer

TERMS = {"customer": "acme", "catalogue": "products", "portfolio_only": False}


async def unclaimed(sooner):
    return (await sooner.get("/v1/installations"))["items"]


async def claim(sooner, id_, **terms):
    return await sooner.api.post(f"/v1/installations/{id_}/claim", json=TERMS | terms)


async def test_an_installation_imports_nothing_until_it_is_claimed(start, shop):
    sooner = await reachable(
        start, shopify__return_url=BACK, shopify__scopes="write_merchant_managed_fulfillment_orders"
    )
    back = httpx.URL((await install(sooner, "shop")).headers["location"]).params
    await sooner.deliver(shop.place(shop.order()))

    waiting = await sooner.get(f"/v1/installations/{back['installation']}")
    assert (back["status"], waiting["shop"]) == ("installed", shop.domain)
    assert (await unclaimed(sooner), await sooner.orders()) == ([waiting], [])
    assert shop.refresh_token not in await sooner.everything_stored()

    channel = (await claim(sooner, waiting["id"], channel="mugs", import_from=IMPORT_FROM)).json()
    await sooner.drain()

    assert (channel["key"], channel["permissions"]) == ("mugs", ["ship"])
    assert channel["access_expires_at"] == waiting["expires_at"]
    assert await sooner.event_types() == ["order.imported"]
    shop.tokens.clear()
    assert (await sooner.reconcile("mugs"))["last_error"] is None
    assert await unclaimed(sooner) == []


async def test_a_claim_can_be_repeated_but_not_for_another_customer(sooner):
    assert "One step is left" in (await install(sooner, "shop")).text
    [waiting] = await unclaimed(sooner)

    assert (await claim(sooner, waiting["id"], catalogue=None)).status_code == 422
    first, again = await claim(sooner, waiting["id"]), await claim(sooner, waiting["id"])

    assert first.json()["key"] == again.json()["key"]
    assert (await claim(sooner, waiting["id"], customer="rival")).status_code == 409
    assert (await claim(sooner, "guess")).status_code == 404
    assert (await sooner.api.get("/v1/installations", headers=bearer(SUPPORT_KEY))).is_error


async def test_opening_the_app_again_keeps_the_id_and_the_grant_that_lives(sooner, shop):
    await install(sooner, "shop")
    [first] = await unclaimed(sooner)
    await install(sooner, "shop")

    await claim(sooner, first["id"], channel="mugs")

    shop.tokens.clear()
    assert (await sooner.reconcile("mugs"))["last_error"] is None
    assert (await sooner.channel("mugs"))["state"] == "connected"


async def test_a_known_shop_that_installs_again_is_reconnected_with_all_it_allowed(sooner, shop):
    before = await connected(sooner, shop, permissions=["ship"], catalogue="listings")
    await sooner.deliver(shop.uninstall())

    assert "is connected" in (await install(sooner, "shop")).text

    [after] = await channels(sooner)
    assert (after["key"], after["state"]) == (before["key"], "connected")
    assert (after["permissions"], await unclaimed(sooner)) == (["ship"], [])
    assert "read_product_listings" in shop.granted


@pytest.mark.parametrize("how", ["uninstall", "redact", "link", "put", "age"])
async def test_an_installation_whose_grant_has_ended_cannot_be_claimed(sooner, shop, how):
    await install(sooner, "shop")
    [waiting] = await unclaimed(sooner)

    if how == "link":
        await connected(sooner, shop)
    elif how == "put":
        await sooner.connect_shop()
    elif how == "age":
        settings = sooner.services.settings
        await retention.prune_once(
            sooner.services.db, settings.retention, settings.polling, ago(days=-91)
        )
    else:
        await sooner.deliver(getattr(shop, how)())

    assert (await claim(sooner, waiting["id"])).status_code == 404
    assert await sooner.sql("SELECT * FROM installations") == []


async def test_a_late_uninstall_leaves_the_next_installation(sooner, shop):
    late = shop.uninstall()
    await install(sooner, "shop")

    await sooner.deliver(late)

    assert len(await unclaimed(sooner)) == 1


async def test_only_shopify_can_begin_an_installation(sooner, shopify, shop):
    opened = httpx.URL(f"{shopify.app_url}?{signed(shopify, shop)}")
    elsewhere = signed(shopify, shopify.shop("example.org#"))

    for url in (
        opened.copy_set_param("shop", "other.myshopify.com"),
        f"{shopify.app_url}?{elsewhere}",
        "/consents/ebay/install",
        "/consents/nowhere/install",
    ):
        assert (await visit(sooner, url)).status_code == 400
    assert await sooner.sql("SELECT * FROM consents") == []


async def test_one_that_nobody_claims_is_shown(sooner):
    await install(sooner, "shop")
    assert "No customer has claimed" not in (await sooner.command("doctor")).stdout

    await sooner.sql("UPDATE installations SET installed_at = :at", at=ago(hours=2))

    assert "claimed 1 shop (shop.myshopify.com)" in (await sooner.command("doctor")).stdout
