import asyncio

import httpx
import pytest
from starlette.responses import HTMLResponse, RedirectResponse

from simulator.woocommerce.goods import Order
from tests.connecting.helpers import (
    NO_KEY,
    PUBLIC_URL,
    at_platform,
    channels,
    come_back,
    connected,
    consent,
    link,
    refusal,
    visit,
)
from tests.harness import ago, eventually, hold_replies

CALLBACK = f"{PUBLIC_URL}/consents/woocommerce/callback"


def keys_for(url, site):
    key, secret = site.keys
    its = {"consumer_key": key, "consumer_secret": secret, "key_permissions": "read_write"}
    return {"key_id": 1, "user_id": httpx.URL(url).params["user_id"]} | its


async def post(sooner, body):
    return (await sooner.api.post(CALLBACK, json=body, headers=NO_KEY)).status_code


def returning(url):
    return f"{CALLBACK}?success=1&user_id={httpx.URL(url).params['user_id']}"


async def deliver_signed(sooner, site, key):
    """An order's webhook, signed as the shop was told to."""
    [secret] = {hook.secret for hook in site.subscriptions.values()}
    path = f"/webhooks/woocommerce/{key}"
    return lambda: sooner.deliver(site.place(Order()), secret=secret, path=path)


async def test_an_owner_who_agrees_gets_a_channel_with_webhooks_of_sooners_making(sooner, site):
    channel = await connected(sooner, site)
    await sooner.reconcile(channel["key"])

    await (await deliver_signed(sooner, site, channel["key"]))()

    assert (channel["permissions"], channel["access_expires_at"]) == ([], None)
    assert await sooner.event_types() == ["order.imported"]
    [(secret, _)] = site.approved.values()
    assert secret not in await sooner.everything_stored()


async def test_webhooks_on_their_way_still_count_after_another_consent(sooner, site):
    key = (await connected(sooner, site))["key"]
    await sooner.reconcile(key)
    signed_before = await deliver_signed(sooner, site, key)

    await connected(sooner, site, permissions=["ship"])
    await signed_before()

    assert await sooner.event_types() == ["order.imported"]


async def test_keys_are_proved_only_at_the_links_shop_and_wrong_ones_spoil_nothing(
    sooner, stand_ins, site
):
    url = await link(sooner, site)
    theirs = keys_for(url, stand_ins.woocommerce.shop("other"))

    assert await post(sooner, theirs | {"shop": "https://other.example"}) == 200
    assert await post(sooner, keys_for(url, site) | {"user_id": "guess"}) == 200
    assert await post(sooner, ["not", "keys"]) == 400
    assert (await come_back(sooner, returning(url)))["status"] == "failed"
    assert {call.shop for call in stand_ins.woocommerce.calls} == {site.name}
    assert await channels(sooner) == []

    assert (await come_back(sooner, await at_platform(url)))["status"] == "connected"


async def test_a_seller_whose_link_is_used_up_comes_back_to_be_told_so(sooner, site):
    url = await link(sooner, site, return_url=None)
    await at_platform(url)

    assert "is connected" in (await visit(sooner, await at_platform(url))).text
    site.revoke_keys()
    await sooner.poll((await channels(sooner))[0]["key"])
    assert "has been used" in (await visit(sooner, await at_platform(url))).text
    unknown = httpx.URL(url).copy_set_param("user_id", "guess")
    assert (await visit(sooner, await at_platform(unknown))).status_code == 400


async def test_the_returning_browser_is_told_what_is_stored_and_not_what_its_url_says(sooner, site):
    url = await link(sooner, site)
    assert (await come_back(sooner, returning(url)))["status"] == "failed"
    declined = await at_platform(url, decline=1)
    assert (await come_back(sooner, declined))["status"] == "declined"

    await at_platform(url)

    assert (await come_back(sooner, declined))["status"] == "connected"
    assert (await consent(sooner, site, valid_seconds=1e-6))["status"] == "expired"


async def test_a_seller_waits_while_a_slow_shop_is_asked(sooner, stand_ins, site, monkeypatch):
    monkeypatch.setattr("web.consents.callbacks._WAIT_SECONDS", 0)
    url, release = await link(sooner, site), hold_replies(stand_ins.woocommerce)
    posting = asyncio.create_task(post(sooner, keys_for(url, site)))
    await eventually(lambda: stand_ins.woocommerce.calls)

    meanwhile = await visit(sooner, returning(url))
    release.set()
    await posting

    assert (meanwhile.status_code, meanwhile.headers["Refresh"]) == (202, "1")
    assert (await come_back(sooner, returning(url)))["status"] == "connected"


async def test_after_a_crash_during_the_proof_the_same_link_works(sooner, stand_ins, site):
    url, release = await link(sooner, site), hold_replies(stand_ins.woocommerce)
    posting = asyncio.create_task(post(sooner, keys_for(url, site)))
    await eventually(lambda: stand_ins.woocommerce.calls)
    posting.cancel()
    await asyncio.wait([posting])
    release.set()
    await sooner.sql("UPDATE consents SET tried_at = :at", at=ago(minutes=3))

    assert (await come_back(sooner, returning(url)))["status"] == "failed"
    assert (await come_back(sooner, await at_platform(url)))["status"] == "connected"


@pytest.mark.parametrize("answer", ["firewall", "redirect", "front page"])
async def test_a_shop_that_does_not_plainly_take_the_key_is_not_connected(
    sooner, stand_ins, site, answer
):
    site.blocked["orders"] = {
        "firewall": HTMLResponse("Blocked", 403),
        "redirect": RedirectResponse(f"{stand_ins.woocommerce.shop('b').url}/wp-json/wc/v3/orders"),
        "front page": HTMLResponse("<h1>Teas</h1>"),
    }[answer]

    page = await visit(sooner, await at_platform(await link(sooner, site, return_url=None)))

    assert ("permalinks" in page.text, "Try again</a>" in page.text) == (True, True)
    assert (await channels(sooner), len(stand_ins.woocommerce.calls)) == ([], 1)


async def test_a_host_that_drops_the_authorization_header_is_connected_all_the_same(sooner, site):
    site.drops_authorization = True

    channel = await connected(sooner, site)
    site.place(Order())

    assert (await sooner.poll(channel["key"])).orders_imported == 1


async def test_a_key_that_cannot_write_allows_nothing_beside_reading(sooner, site):
    url = await link(sooner, site, permissions=["ship"])

    only_writes = await come_back(sooner, await at_platform(url, agree=1, scope="write"))
    only_reads = await come_back(sooner, await at_platform(url, agree=1, scope="read"))

    assert only_writes["status"] == "failed"
    assert (await sooner.channel(only_reads["channel"]))["permissions"] == []


async def test_an_address_with_or_without_www_is_one_shop(sooner, site):
    await sooner.connect_woo(shop="https://www.teas.example", mode="paused")
    request = {"platform": "woocommerce", "customer": "acme", "shop": "teas.example/wp-admin/"}

    own = await sooner.call("POST", "/v1/consents", request)
    rival = {"customer": "rival", "portfolio_only": True}
    rivals = await sooner.api.post("/v1/consents", json=request | rival)

    assert own["url"].startswith("https://www.teas.example/wc-auth/v1/authorize?")
    assert rivals.status_code == 409


async def test_no_link_is_made_that_the_shop_would_refuse(start, site):
    sooner = await start(public_url="http://sooner.test")

    assert "422 platform: A shop sends its keys only to an https://" in await refusal(sooner, site)
