"""Each platform's page, followed to the letter: the app gets what the page names, and no more."""

import re
import tomllib
from contextlib import suppress

import pytest
from temporalio.exceptions import ApplicationError

from simulator.ebay.market import SCOPE
from tests.connecting.helpers import PUBLIC_URL, at_platform, come_back, reachable
from tests.harness import ROOT
from tests.inventory.helpers import Wholesaler
from tests.manual.pages import BLOCK

ROW = re.compile(r"^\| (Reading|`ship`|`inventory`) \| `(\S+)` \| (.*) \|$", re.MULTILINE)
PLATFORMS = ["ebay", "shopify", "tiktok", "woocommerce"]
WORKS = ("connected", 1, ["confirmed"], 0)
LISTINGS = "read_product_listings"


def page(platform):
    return (ROOT / f"docs/platforms/{platform}.md").read_text()


def rows(platform):
    return [
        (None if permission == "Reading" else permission.strip("`"), scope, calls)
        for permission, scope, calls in ROW.findall(page(platform))
    ]


def recipe(number):
    blocks = [text for kind, text in BLOCK.findall(page("shopify")) if kind == "toml"]
    return tomllib.loads(blocks[number - 1].replace("https://sooner.example.com", PUBLIC_URL))


async def first_day(sooner, kind):
    """Connects a reseller by a link, and returns how far an order, a parcel and a listing got."""
    sooner.backend.signals.wake_soon = lambda *_: None
    us = Wholesaler(sooner)
    reseller = us.reseller(kind, "mugmaker")
    its = {name: value for name, value in reseller.channel().items() if name != "credentials"}
    asking = {"customer": "acme", "channel": "mugmaker", "return_url": "https://app.example.com"}
    asking |= its | {"portfolio_only": True, "permissions": ["ship", "inventory"]}
    link = await sooner.call("POST", "/v1/consents", asking)
    status = (await come_back(sooner, await at_platform(link["url"])))["status"]
    await sooner.set_portfolio({"product": "MUG", "sku": "MUG"}, key="mugmaker")
    await sooner.patch("mugmaker", inventory_sync="live", import_from="2020-01-01T00:00:00Z")
    reseller.sell("MUG")
    with suppress(ApplicationError):
        await us.hear_from(reseller)
    imported = [order["key"] for order in await sooner.orders() if order["imported"]]
    for key in imported:
        parcel = {"order": key, "carrier": "UPS", "tracking_number": "1Z999AA10123456784"}
        await sooner.call("PUT", "/v1/shipments/parcel", parcel)
    await us.tell_the_shops()
    await us.have(MUG=0)
    states = [each["state"] for each in (await sooner.get("/v1/shipments"))["items"]]
    return status, len(imported), states, reseller.shows()["MUG"]


@pytest.mark.parametrize("platform", PLATFORMS)
async def test_a_page_has_the_platforms_table_of_scopes(sooner, platform):
    needs = sooner.services.platforms[platform].needs

    assert rows(platform) == [(need.permission, need.scope, need.calls) for need in needs]


@pytest.mark.parametrize("kind", ["ebay", "ebay-managed"])
async def test_ebay(sooner, ebay, kind):
    assert await first_day(sooner, kind) == WORKS
    assert ebay.scopes["mugmaker"] == {scope.removeprefix(SCOPE) for _, scope, _ in rows("ebay")}


async def test_woocommerce(sooner):
    assert await first_day(sooner, "woocommerce") == WORKS


async def test_tiktok(sooner, tiktok):
    tiktok.scopes = {scope for _, scope, _ in rows("tiktok")}

    assert await first_day(sooner, "tiktok") == WORKS


@pytest.mark.parametrize(("number", "settings"), [(1, {}), (2, {"shopify__subscribe_to": "all"})])
async def test_shopify(start, shopify, number, settings):
    sooner = await reachable(start, **settings)
    shopify.deploy(recipe(number))

    assert await first_day(sooner, "shopify") == WORKS
    shop = shopify.shop("mugmaker")
    assert shop.granted >= (named := {scope for _, scope, _ in rows("shopify")} - {LISTINGS})
    assert set(shop.listed_scopes()) <= named
    assert "orders/paid" in {*shopify.declared, *(to_topic(t) for t, _ in shop.subscriptions)}


def to_topic(name):
    return name.lower().replace("_", "/", 1)


@pytest.mark.parametrize(
    ("permission", "scope"), [row[:2] for row in rows("tiktok") if "authorization" not in row[1]]
)
async def test_a_tiktok_app_that_lacks_a_scope_is_told_which(sooner, tiktok, permission, scope):
    tiktok.scopes = {each for _, each, _ in rows("tiktok")} - {scope}

    status, *rest = await first_day(sooner, "tiktok")

    assert (status, tuple(rest) == WORKS[1:]) == ("incomplete", False)
    [problem] = (await sooner.channel("mugmaker"))["access_problems"]
    assert (problem["permission"], problem["fixed_by"]) == (permission, "you")
    assert f"lacks {scope}. " in problem["message"]


@pytest.mark.parametrize("scope", recipe(1)["access_scopes"]["scopes"].split(","))
async def test_a_shopify_app_that_lacks_a_scope_is_told_which(sooner, shopify, scope):
    shopify.deploy(recipe(1))
    shopify.declared_scopes.remove(scope)

    status, *rest = await first_day(sooner, "shopify")

    assert (status, tuple(rest) == WORKS[1:]) == ("incomplete", False)
    problems = (await sooner.channel("mugmaker"))["access_problems"]
    assert {problem["fixed_by"] for problem in problems} == {"you"}
    assert f"lacks {scope}" in (said := problems[-1]["message"])
    assert "shopify.app.toml" in said
