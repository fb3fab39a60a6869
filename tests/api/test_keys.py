"""The support key, and the key for channels' tokens."""

import asyncio
import re

import pytest

from domain.errors import Misconfigured
from tests.harness import API_KEY, SUPPORT_KEY, bearer, instant

TOKEN_KEY = "the-test-token-key"


@pytest.fixture
async def sooner(start):
    return await start(token_key=TOKEN_KEY)


async def open_to(sooner, key):
    """The routes that let this key in, and all the routes."""
    paths = (await sooner.get("/openapi.json"))["paths"]
    routes = {(m, p) for p, methods in paths.items() for m in methods if p.startswith("/v1/")}
    replies = {
        (method, path): await sooner.api.request(
            method, re.sub(r"\{.*?\}", "1", path), headers=bearer(key)
        )
        for method, path in routes
    }
    return {route for route, reply in replies.items() if reply.status_code != 403}, routes


async def borrow(sooner):
    return await sooner.api.get("/v1/channels/shop/token", headers=bearer(TOKEN_KEY))


async def test_each_key_opens_its_routes_and_no_others(sooner):
    token = ("get", "/v1/channels/{key}/token")
    asking = {
        ("post", f"/v1/channels/{{key}}/{to}") for to in ("poll", "reconcile", "listings/check")
    } | {("post", "/v1/orders/{key}/refresh")}

    operator, routes = await open_to(sooner, API_KEY)

    reading = {route for route in routes if route[0] == "get"}
    claimable = {route for route in routes if route[1].startswith("/v1/installations")}
    assert operator == routes - {token}
    assert (await open_to(sooner, SUPPORT_KEY))[0] == reading - {token} - claimable | asking
    assert (await open_to(sooner, TOKEN_KEY))[0] == {token}


async def test_the_token_route_is_off_by_default(start):
    sooner = await start()
    await sooner.connect()

    refused = await sooner.api.get("/v1/channels/shop/token")

    assert (refused.status_code, "off until that is set" in refused.text) == (403, True)
    assert (await borrow(sooner)).status_code == 401


async def test_keys_that_are_the_same_are_refused(start):
    with pytest.raises(Misconfigured, match="must all differ"):
        await start(token_key=SUPPORT_KEY)


async def test_borrowers_and_polls_share_one_refresh(sooner, ebay):
    await sooner.connect()

    replies = await asyncio.gather(*(borrow(sooner) for _ in range(5)))
    await sooner.poll()

    [token] = {reply.json()["access_token"] for reply in replies}
    assert (ebay.seller_holding(token), len(ebay.asked("token"))) == ("shop", 1)
    assert ebay.now() < instant(replies[0].json()["expires_at"]) < ebay.access_tokens[token][1]
    assert replies[0].headers["cache-control"] == "no-store"


async def test_a_token_that_has_run_out_is_refreshed_first(sooner, ebay):
    await sooner.connect()
    old = (await borrow(sooner)).json()["access_token"]
    await sooner.sql("UPDATE credentials SET access_token_until = now()")

    new = (await borrow(sooner)).json()["access_token"]

    assert (new != old, ebay.seller_holding(new)) == (True, "shop")


async def test_a_shops_rotating_token_is_lent_and_sooner_still_works(sooner, shop):
    await sooner.connect_shop(credentials={"refresh_token": shop.refresh_token})

    lent = (await borrow(sooner)).json()

    assert lent["access_token"] in shop.tokens
    assert (await sooner.reconcile())["last_error"] is None


async def test_a_refused_refresh_parks_the_channel(sooner, ebay):
    await sooner.connect()
    ebay.revoke(ebay.refresh_token("shop"))

    replies = [await borrow(sooner), await borrow(sooner)]

    assert [reply.status_code for reply in replies] == [409, 409]
    assert ((await sooner.channel())["state"], len(ebay.asked("token"))) == ("needs_attention", 1)
