"""What holds of a grant on every platform: its permissions, its end, and its shops."""

import json
from dataclasses import replace
from datetime import UTC, datetime

import httpx
import pytest

from db.connections import channels as channel_rows
from db.lifecycle import grants
from db.sales import storing
from domain.connections.channels import IdScope
from domain.connections.consents import ConsentRequest
from domain.connections.tokens import Grant
from domain.orders import FoundBy
from domain.sales.verdicts import Discovery
from domain.work import Swept
from simulator.shopify import bodies
from tests.connecting.helpers import (
    at_platform,
    channels,
    come_back,
    connected,
    consent,
    link,
    visit,
)
from tests.harness import ago, instant
from tests.shipments.helpers import KINDS

DAY = 86_400


@pytest.fixture(params=["ebay", "shopify", "woocommerce"])
def any_shop(request, shop, site):
    return {"ebay": None, "shopify": shop, "woocommerce": site}[request.param]


async def sweep(sooner):
    await sooner.sweep(Swept.THE_REST)


async def at_risk(sooner):
    findings = json.loads((await sooner.command("doctor", "--json")).stdout)["findings"]
    return [found["subject"] for found in findings if found["kind"] == "access_expiring"]


async def test_another_link_adds_to_what_is_allowed_and_the_channel_keeps_the_rest(
    sooner, any_shop
):
    first = await connected(sooner, any_shop, channel="mugs", portfolio_only=True, mode="shadow")
    await sooner.set_portfolio({"product": "mug", "sku": "MUG"}, key="mugs")
    await sooner.sql("UPDATE channels SET cursor = :at", at=(cursor := ago(hours=1)))

    second = await connected(sooner, any_shop, channel="mugs", permissions=["ship"])
    third = await connected(sooner, any_shop, channel="mugs", permissions=["inventory"])

    allowed = [each["permissions"] for each in (first, second, third)]
    assert allowed == [[], ["ship"], ["inventory", "ship"]]
    assert (third["portfolio_only"], third["mode"]) == (True, "shadow")
    assert await sooner.scalar("SELECT cursor FROM channels") == cursor
    assert len((await sooner.get("/v1/channels/mugs/portfolio"))["items"]) == 1
    assert (await sooner.patch("mugs", mode="paused"))["permissions"] == ["inventory", "ship"]


async def test_ebay_is_asked_for_no_write_scope_unless_the_link_says_so(sooner):
    async def writing(**fields):
        asked = httpx.URL(await link(sooner, None, **fields)).params["scope"].split()
        names = {scope.rpartition("/")[2] for scope in asked}
        return names & {"sell.fulfillment", "sell.inventory"}

    assert await writing() == set()
    assert await writing(permissions=["ship"]) == {"sell.fulfillment"}
    await connected(sooner, None, permissions=["inventory"])
    assert await writing(customer="another") == set()
    # Whoever follows this one may be the seller who has allowed that.
    assert await writing() == {"sell.inventory"}


async def test_nothing_is_known_of_a_token_that_the_user_brings(sooner, ebay):
    granted = await connected(sooner, None, channel="mugs", permissions=["ship"])

    brought = await sooner.connect("mugs", "mugmaker")

    assert (instant(granted["access_expires_at"]) - datetime.now(UTC)).days == 547
    assert (brought["permissions"], brought["access_expires_at"]) == (None, None)


async def test_an_end_within_30_days_is_announced_once_and_alerted_until_it_is_put_off(
    sooner, ebay, shopify, shop
):
    ebay.grant_lifetime_seconds, shopify.grant_lifetime_seconds = 29 * DAY, 31 * DAY
    await connected(sooner, None, channel="mugs", mode="paused")
    await connected(sooner, shop)

    await sweep(sooner)
    await sweep(sooner)

    [told] = await sooner.events("channel.access_expiring")
    assert told["data"]["access_expires_at"] == (await sooner.channel("mugs"))["access_expires_at"]
    assert await at_risk(sooner) == ["channel mugs"]

    await connected(sooner, None)
    await sweep(sooner)
    assert len(await sooner.events("channel.access_expiring")) == 2

    ebay.grant_lifetime_seconds = 500 * DAY
    await connected(sooner, None)
    assert await at_risk(sooner) == []


async def test_each_renewal_at_shopify_puts_the_end_off(sooner, shopify, shop):
    shopify.grant_lifetime_seconds = DAY
    await sooner.connect_shop(credentials={"refresh_token": shop.refresh_token})
    await sooner.reconcile()
    assert await at_risk(sooner) == ["channel shop"]

    shopify.grant_lifetime_seconds = 90 * DAY
    shop.tokens.clear()
    await sooner.reconcile()

    assert await at_risk(sooner) == []


async def test_many_grants_that_expire_together_are_not_taken_for_a_wrong_setting(sooner, ebay):
    for name in "abcdef":
        url = await link(sooner, None, customer=name, channel=name)
        await come_back(sooner, await at_platform(url, seller=name))
        ebay.withdraw_access(name)
    await sooner.sql("UPDATE channels SET access_expires_at = :at", at=ago(hours=1))

    for name in "abcdef":
        await sooner.poll(name)

    assert {channel["state"] for channel in await channels(sooner)} == {"needs_attention"}


async def test_doctor_names_the_shops_whose_tokens_shopify_will_end(start, shopify):
    sooner = await start(
        shopify__apps__own__client_secret="a secret", shopify__apps__own__custom_app=True
    )
    await sooner.connect_shop("lasting")
    await sooner.connect_shop("custom", app="own")
    await sooner.connect_shop("expiring", credentials={"refresh_token": "r", "access_token": "a"})
    await sooner.connect_shop("organisation", credentials={"grant_type": "client_credentials"})

    assert await at_risk(sooner) == ["channel lasting"]


async def test_a_grant_that_tells_its_own_shops_connects_each_of_them(sooner):
    request = ConsentRequest(platform="shopify", customer="acme", catalogue="none")

    async def give(names, **fields):
        grant = Grant({"access_token": "a"}, shops=tuple(f"{n}.myshopify.com" for n in names))
        asked, setup = request.model_copy(update=fields), sooner.services.channel_setup
        async with sooner.services.db.transaction() as tx:
            made = await grants.connect_all(tx, setup, asked, grant, datetime.now(UTC))
        return {channel.shop[0]: channel.key for channel in made}

    made = await give("ab", portfolio_only=True, channel="first")

    assert (list(made), made["a"]) == (["a", "b"], "first")
    assert await give("bc") == {"b": made["b"]}
    assert await give("bc", shop="a.myshopify.com") == {}
    assert len(await channels(sooner)) == 2


@pytest.mark.parametrize(("scope", "stored"), [(IdScope.SHOP, 2), (IdScope.PLATFORM, 1)])
async def test_the_platform_and_not_having_a_shop_says_where_ids_are_unique(
    sooner, shop, monkeypatch, scope, stored
):
    platform, polling = sooner.services.platforms["shopify"], sooner.services.settings.polling
    monkeypatch.setattr(platform, "id_scope", scope)
    now = datetime.now(UTC)
    sighting = replace(platform.read_order(bodies.order(shop.order()), now), raw=lambda: b"{}")

    for key in "ab":
        await sooner.connect_shop(key)
        async with sooner.services.db.transaction() as tx:
            channel = await channel_rows.get(tx, key, lock=True)
            found = Discovery.at_shop(channel, FoundBy.PUSH, polling, now)
            await storing.store(tx, channel, [sighting], found, polling)

    assert len(await sooner.orders()) == stored


async def test_an_ebay_account_that_is_another_customers_is_refused(sooner, ebay):
    await connected(sooner, None)

    back = await consent(sooner, None, customer="rival")

    assert back["status"] == "failed"
    assert [channel["customer"] for channel in await channels(sooner)] == ["acme"]


@pytest.mark.parametrize("platform", ["ebay", "shopify", "woocommerce"])
async def test_a_reconnection_narrows_no_credentials_that_the_user_brought(sooner, platform):
    sold = await KINDS[platform.replace("woocommerce", "woo notes")](sooner, "mugmaker").place()
    its_shop = None if platform == "ebay" else sold.stand_in

    channel = await connected(sooner, its_shop, channel="mugmaker", portfolio_only=None)

    assert channel["permissions"] == ["inventory", "ship"]
    assert await sold.ship() == "confirmed"


async def test_an_older_link_takes_away_nothing_that_a_later_one_has_allowed(sooner):
    await connected(sooner, None, channel="mugs")
    older = await link(sooner, None, channel="mugs")
    await connected(sooner, None, channel="mugs", permissions=["ship"])

    wider = (await visit(sooner, await at_platform(older))).headers["location"]
    assert (await come_back(sooner, await at_platform(wider)))["status"] == "connected"

    assert (await sooner.channel("mugs"))["permissions"] == ["ship"]
