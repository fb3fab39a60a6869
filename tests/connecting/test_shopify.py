import asyncio
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from domain.connections.consents import MOST_TRIES, Callback, GrantRequest
from domain.errors import BadSignature
from marketplaces.registry import PlatformSettings, platforms
from simulator.shopify.oauth import signed
from tests.connecting.helpers import (
    at_platform,
    channels,
    come_back,
    connected,
    consent,
    counted,
    link,
    reachable,
    refusal,
    visit,
)
from tests.harness import eventually, hold_replies, instant

SHIP = "write_merchant_managed_fulfillment_orders"


def scopes(url):
    return set(httpx.URL(url).params["scope"].split(","))


async def renews(sooner, shop, key):
    """Whether the channel still works once its access token has run out."""
    shop.tokens.clear()
    await sooner.reconcile(key)
    return (await sooner.channel(key))["state"] == "connected"


async def test_a_merchant_who_agrees_gets_a_channel_that_reads_and_renews_its_token(sooner, shop):
    url = await link(sooner, shop, portfolio_only=False)

    key = (await come_back(sooner, await at_platform(url)))["channel"]
    shop.place(shop.order())

    channel = await sooner.channel(key)
    assert [scope for scope in scopes(url) if not scope.startswith("read_")] == []
    assert (channel["shop"], channel["permissions"]) == (shop.domain, [])
    assert (instant(channel["access_expires_at"]) - datetime.now(UTC)).days == 89
    assert (await sooner.reconcile(key))["last_error"] is None
    assert await sooner.event_types() == ["order.imported"]
    assert sooner.stand_ins.shopify.asked("refresh_token") == []
    assert await renews(sooner, shop, key)
    assert shop.refresh_token not in await sooner.everything_stored()


def test_the_signature_is_checked_as_shopifys_library_does():
    settings = PlatformSettings(shopify={"client_id": "id", "client_secret": "test-secret"})
    flow = platforms(settings, None)["shopify"].consent
    asking = GrantRequest(platform="shopify", shop="demo.myshopify.com")
    query = [
        ("timestamp", "1798000000"),
        ("state", "n0nce"),
        ("hmac", "ee1aa99cf1b60a695d3230c699a8e2771919b1adf276dee424f6f8aad175fd89"),
        ("shop", "demo.myshopify.com"),
        ("code", "abc123"),
    ]
    sent = datetime.fromtimestamp(1798000000, UTC)

    assert flow.read(Callback(query, sent + timedelta(seconds=90)), asking).code == "abc123"
    for forged in (
        Callback(query, sent + timedelta(seconds=91)),
        Callback(query, sent - timedelta(seconds=91)),
        Callback([*query, ("extra", "1")], sent),
        Callback([*query, ("code", "abc123")], sent),
        Callback([*query[:2], ("hmac", "\u00e9"), *query[3:]], sent),
    ):
        with pytest.raises(BadSignature):
            flow.read(forged, asking)


@pytest.mark.parametrize(
    "name",
    [
        "a.myshopify.com.example.org",
        "a.myshopify.com@example.org",
        "example.org/a.myshopify.com",
        "a.myshopify.com:8443",
        "a.b.myshopify.com",
        "-a.myshopify.com",
        "axmyshopify.com",
        None,
    ],
)
async def test_only_a_whole_shop_name_gets_a_link(sooner, shop, name):
    reply = await sooner.api.post(
        "/v1/consents",
        json={"platform": "shopify", "customer": "acme", "catalogue": "none", "shop": name},
    )

    assert (reply.status_code, "NAME.myshopify.com" in reply.text) == (422, True)


async def test_a_shop_may_be_named_as_a_merchant_copies_it(sooner):
    request = {"platform": "shopify", "customer": "acme", "catalogue": "none"}
    request["portfolio_only"] = True
    for name in (
        " https://Mugs.myshopify.com/admin/orders",
        "admin.shopify.com/store/mugs",
        "https://admin.shopify.com/store/mugs/orders?x=1",
    ):
        made = await sooner.call("POST", "/v1/consents", request | {"shop": name})
        assert "/mugs.myshopify.com/admin/oauth/authorize?" in made["url"]


async def test_no_forged_swapped_or_refused_callback_connects_or_spoils_the_link(
    sooner, shopify, shop
):
    url, other = await link(sooner, shop), shopify.shop("other")
    honest = await at_platform(url)
    swapped = await at_platform(url.replace(shop.domain, other.domain))
    state = honest.params["state"]
    no_such_code = honest.copy_with(query=signed(shopify, shop, code="x", state=state).encode())

    assert (await visit(sooner, honest.copy_set_param("code", "mine"))).status_code == 400
    assert (await visit(sooner, honest.copy_remove_param("hmac"))).status_code == 400
    assert (await come_back(sooner, swapped))["status"] == "other_account"
    assert (await come_back(sooner, await at_platform(url, decline=1)))["status"] == "declined"
    assert shopify.calls == []
    assert (await come_back(sooner, no_such_code))["status"] == "failed"
    assert await channels(sooner) == []

    key = (await come_back(sooner, honest))["channel"]
    for replayed in (honest, await at_platform(url)):
        assert (await come_back(sooner, replayed))["channel"] == key
    assert await renews(sooner, shop, key)
    assert await counted(sooner) == {
        "connected": 1,
        "declined": 1,
        "failed": 1,
        "forged": 2,
        "other_account": 1,
    }


async def test_an_expired_link_leaves_the_shops_grant_alone(sooner, shop):
    key = (await connected(sooner, shop))["key"]

    assert (await consent(sooner, shop, valid_seconds=1e-6))["status"] == "expired"
    assert await renews(sooner, shop, key)


async def test_a_link_buys_only_so_many_calls(sooner, ebay):
    callback = (await at_platform(await link(sooner, None))).copy_set_param("code", "guess")

    statuses = [(await visit(sooner, callback)).status_code for _ in range(MOST_TRIES + 2)]

    assert statuses[-3:] == [303, 429, 429]
    assert len(ebay.asked("consents")) == MOST_TRIES


@pytest.mark.parametrize("tells_scopes", [True, False])
async def test_the_permissions_are_those_that_the_merchant_left_in_the_link(
    sooner, shopify, shop, tells_scopes
):
    shopify.tells_scopes = tells_scopes
    url = await link(sooner, shop, permissions=["ship", "inventory"])

    async def granting(granted):
        return await come_back(sooner, await at_platform(url, agree=1, scope=",".join(granted)))

    assert (await granting(scopes(url) - {"read_orders"}))["status"] == "incomplete"
    url = await link(sooner, shop, permissions=["ship", "inventory"])
    edited = scopes(url) - {SHIP, "read_orders", "read_products"}
    back = await granting(edited | {"write_orders", "write_products"})

    assert (await sooner.channel(back["channel"]))["permissions"] == ["inventory"]


async def test_a_new_grant_reaches_every_channel_whose_token_it_ends(sooner, shop):
    theirs = {"refresh_token": shop.refresh_token}
    await sooner.connect_shop("ours", "shop", credentials=theirs)
    await sooner.connect_shop("theirs", "shop", credentials=theirs, customer="b", mode="shadow")

    await connected(sooner, shop, permissions=["ship"])
    await connected(sooner, shop, customer="b")

    both = await channels(sooner)
    assert [(c["customer"], c["mode"], c["permissions"]) for c in both] == [
        ("acme", "live", ["inventory", "ship"]),
        ("b", "shadow", ["inventory", "ship"]),
    ]
    assert [await renews(sooner, shop, channel["key"]) for channel in both] == [True, True]


async def test_of_two_grants_at_once_the_one_that_lives_is_kept(sooner, shopify, shop):
    callbacks = [await at_platform(await link(sooner, shop)) for _ in range(2)]
    release = hold_replies(shopify)

    returning = [asyncio.create_task(come_back(sooner, each)) for each in callbacks]
    await eventually(lambda: sooner.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
    await eventually(lambda: shopify.calls)
    assert len(shopify.calls) == 1
    release.set()

    [key] = {back["channel"] for back in await asyncio.gather(*returning)}
    assert await renews(sooner, shop, key)


async def test_a_shop_is_one_customers_and_a_late_link_does_not_end_its_grant(sooner, shop):
    rivals = await link(sooner, shop, customer="rival")
    key = (await connected(sooner, shop))["key"]

    assert "409 This shop is another customer's" in await refusal(sooner, shop, customer="rival")
    assert (await come_back(sooner, await at_platform(rivals)))["status"] == "failed"
    assert await renews(sooner, shop, key)

    await sooner.call("DELETE", f"/v1/channels/{key}")
    assert (await connected(sooner, shop, customer="rival"))["key"] != key
    assert "409 This shop is another customer's" in await refusal(sooner, shop, channel=key)


async def test_a_link_to_mend_needs_only_the_channels_key(sooner, shopify, shop):
    await sooner.connect_shop(catalogue="listings")
    mend = {"platform": "shopify", "customer": "acme", "channel": "shop"}

    url = (await sooner.call("POST", "/v1/consents", mend))["url"]

    assert "read_product_listings" in scopes(url)
    assert "is connected" in (await visit(sooner, await at_platform(url))).text
    assert "409 Channel shop is of another" in await refusal(
        sooner, shopify.shop("other"), channel="shop"
    )


async def test_each_app_has_its_own_keys_and_scopes(start, shopify, shop):
    sooner = await reachable(
        start,
        shopify__client_id="first",
        shopify__client_secret="another secret",
        shopify__apps__b2b__client_id=shopify.client_id,
        shopify__apps__b2b__client_secret=shopify.client_secret,
        shopify__apps__b2b__scopes="read_customers",
    )
    of_the_first = httpx.URL(await link(sooner, shop)).copy_set_param(
        "client_id", shopify.client_id
    )

    assert (await visit(sooner, await at_platform(of_the_first))).status_code == 400
    assert "422 app:" in await refusal(sooner, shop, app="b2c")
    assert (await connected(sooner, shop, app="B2B"))["app"] == "b2b"
    assert "read_customers" in shop.granted


async def test_without_the_settings_that_it_needs_no_link_is_made(start, shop):
    assert "422 platform: Set SOONER_PUBLIC_URL" in await refusal(await start(), shop)
