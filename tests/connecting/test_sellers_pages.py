"""A seller is told what has happened, whatever they press."""

import asyncio

from tests.connecting.helpers import at_platform, connected, link, visit


async def test_a_double_tap_says_connected_both_times(sooner, shop):
    back = await at_platform(await link(sooner, shop, return_url=None))

    pages = await asyncio.gather(visit(sooner, back), visit(sooner, back))

    assert [f"has connected {shop.domain}" in page.text for page in pages] == [True, True]


async def test_declining_a_further_permission_takes_nothing_away(sooner, shop):
    await connected(sooner, shop)
    url = await link(sooner, shop, return_url=None, permissions=["ship"])

    page = await visit(sooner, await at_platform(url, decline=1))

    assert ("Nothing has changed" in page.text, "cannot see" in page.text) == (True, False)


async def test_another_customers_shop_is_not_told_to_try_again(sooner, tiktok):
    await connected(sooner, stall := tiktok.shop("mugmaker"))
    url = await link(sooner, stall, customer="rival", return_url=None)

    page = await visit(sooner, await at_platform(url))

    assert ("already connected" in page.text, "Try again" in page.text) == (True, False)


async def test_an_old_woocommerce_link_ends_on_our_page(sooner, site):
    url = await link(sooner, site, return_url=None)
    await sooner.sql("UPDATE consents SET expires_at = now()")
    assert "has expired" in (await visit(sooner, await at_platform(url))).text

    await sooner.sql("DELETE FROM consents")

    assert "ask for a new one" in (await visit(sooner, await at_platform(url))).text


async def test_a_link_turns_stock_on_for_a_channel_that_exists(sooner, shop):
    await connected(sooner, shop)

    channel = await connected(sooner, shop, inventory_sync="live", inventory_cap=3)

    assert (channel["inventory_cap"], channel["permissions"]) == (3, ["inventory"])


async def test_a_link_does_not_rename_a_service(sooner, shop):
    await connected(sooner, shop, fulfillment_service="Ours")
    asked = {"platform": "shopify", "customer": "acme", "shop": shop.domain}

    reply = await sooner.api.post("/v1/consents", json=asked | {"fulfillment_service": "Other"})

    assert reply.status_code == 409


async def test_a_second_seller_is_not_told_of_the_first_as_if_connected(sooner):
    url = await link(sooner, None, return_url=None)
    first = await at_platform(url, agree=1, seller="first")
    await visit(sooner, first)
    await sooner.sql("UPDATE consents SET tried_at = now() - interval '1 minute'")

    page = await visit(sooner, await at_platform(url, agree=1, seller="second"))

    assert ("has been used" in page.text, "first" in page.text) == (True, False)
    assert "has connected first" in (await visit(sooner, first)).text


async def test_closing_a_channel_ends_its_links(sooner):
    key = (await connected(sooner, None))["key"]
    url = await link(sooner, None, channel=key, return_url=None)
    await sooner.call("DELETE", f"/v1/channels/{key}", erase=True)

    page = await visit(sooner, await at_platform(url, agree=1, seller="stranger"))

    assert ("has expired" in page.text, (await sooner.channel(key))["state"]) == (True, "closed")
