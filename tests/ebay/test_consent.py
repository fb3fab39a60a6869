import asyncio

import httpx
import pytest

from simulator.ebay.market import Fault

BACK = "https://app.example.com/settings?tab=ebay"
REQUEST = {"platform": "ebay", "customer": "acme", "portfolio_only": False, "return_url": BACK}


async def link(sooner, **fields):
    return (await sooner.call("POST", "/v1/consents", REQUEST | fields))["url"]


async def at_ebay(url, **choice):
    """The callback that eBay sends the seller's browser to."""
    async with httpx.AsyncClient(trust_env=False) as browser:
        reply = await browser.get(httpx.URL(url).copy_merge_params(choice))
    return reply.headers["location"]


async def come_back(sooner, callback):
    reply = await sooner.api.get(callback, headers={"Authorization": ""})
    assert reply.status_code == 303, reply.text
    return dict(httpx.URL(reply.headers["location"]).params)


async def consent(sooner, seller="mugmaker", **fields):
    return await come_back(sooner, await at_ebay(await link(sooner, **fields), seller=seller))


async def keys(sooner):
    return [channel["key"] for channel in (await sooner.get("/v1/channels"))["items"]]


async def test_a_seller_who_agrees_is_connected_polled_and_sent_back(sooner, ebay):
    ebay.sell("mugmaker")
    url = await link(sooner, mode="shadow")
    assert httpx.URL(url).params["state"] not in await sooner.everything_stored()

    back = await come_back(sooner, await at_ebay(url, seller="mugmaker"))

    [key] = await keys(sooner)
    channel = await sooner.channel(key)
    assert back == {"tab": "ebay", "status": "connected", "channel": key}
    assert (channel["customer"], channel["mode"]) == ("acme", "shadow")
    assert (await sooner.events("channel."))[0]["data"]["account_id"] == ebay.user("mugmaker")[
        "userId"
    ]
    await sooner.backend.signals.flush()
    assert await sooner.temporal.get_workflow_handle(f"poll-{key}").describe()
    assert (await sooner.poll_if_due(key)).orders_seen == 1
    assert ebay.asked("token") == []
    ebay.access_tokens.clear()
    assert (await sooner.poll(key)).outcome == "polled"


async def test_a_state_works_once_and_a_made_up_one_never(sooner):
    url = await link(sooner)
    callbacks = [await at_ebay(url, seller=seller) for seller in ("one", "two")]
    made_up = httpx.URL(callbacks[0]).copy_set_param("state", "guess")

    replies = await asyncio.gather(*(sooner.api.get(each) for each in (made_up, *callbacks)))

    assert [reply.status_code for reply in replies] == [400, 303, 303]
    (key,) = await keys(sooner)
    assert {httpx.URL(each.headers["location"]).params["channel"] for each in replies[1:]} == {key}


async def test_a_seller_is_told_why_nothing_was_connected(sooner, ebay):
    declined = await come_back(sooner, await at_ebay(await link(sooner), decline=1))
    expired = await consent(sooner, valid_seconds=1e-6)
    ebay.faults["consents"].append(Fault.SERVER_ERROR)
    failed = await consent(sooner)

    assert [back["status"] for back in (declined, expired, failed)] == [
        "declined",
        "expired",
        "failed",
    ]
    assert await keys(sooner) == []
    await sooner.backend.intake.report_counts()
    assert sum((await sooner.get("/v1/reports/calls"))["gates"]["consents"].values()) == 3


async def test_without_a_return_url_the_seller_gets_a_plain_page(sooner):
    reply = await sooner.api.get(await at_ebay(await link(sooner, return_url=None), seller="one"))

    assert (reply.status_code, "is connected" in reply.text) == (200, True)


async def test_reconnecting_mends_the_same_channel_and_another_account_gets_its_own(sooner, ebay):
    key = (await consent(sooner, portfolio_only=True))["channel"]
    await sooner.deliver(ebay.withdraw_access("mugmaker"))
    assert (await sooner.channel(key))["state"] == "needs_attention"

    again, other = await consent(sooner), await consent(sooner, "other")

    assert again["channel"] == key != other["channel"]
    assert (await sooner.channel(key))["portfolio_only"]
    assert (await sooner.poll_if_due(key)).outcome == "polled"


async def test_two_links_that_are_followed_at_once_make_one_channel(sooner):
    callbacks = [await at_ebay(await link(sooner), seller="one") for _ in range(3)]

    await asyncio.gather(*(come_back(sooner, each) for each in callbacks))

    assert len(await keys(sooner)) == 1


async def test_a_parked_channel_whose_account_was_never_known_is_the_one_mended(sooner, ebay):
    await sooner.connect("old", "mugmaker")
    refused = await sooner.api.post("/v1/consents", json=REQUEST)
    ebay.revoke(ebay.refresh_token("mugmaker"))
    await sooner.poll("old")

    assert (refused.status_code, "Give `channel`" in refused.text) == (409, True)
    assert (await consent(sooner))["channel"] == "old"


async def test_a_named_channel_takes_only_its_own_account(sooner):
    await consent(sooner, channel="mugs")

    assert (await consent(sooner, "other", channel="mugs"))["status"] == "other_account"
    assert (await consent(sooner, channel="mugs", portfolio_only=None))["channel"] == "mugs"
    assert (await consent(sooner, channel="second"))["channel"] == "mugs"


@pytest.mark.parametrize(
    ("fields", "status", "told"),
    [
        ({"portfolio_only": None}, 422, "portfolio_only"),
        ({"return_url": "javascript:alert(1)"}, 422, "return_url"),
        ({"shop": "mugs"}, 422, "has none"),
        ({"permissions": ["refund"]}, 422, "permissions"),
        ({"channel": "theirs"}, 409, "another customer's"),
    ],
)
async def test_what_would_fail_after_the_seller_agreed_is_refused_first(
    sooner, fields, status, told
):
    await sooner.connect("theirs", customer="rival")

    reply = await sooner.api.post("/v1/consents", json=REQUEST | fields)

    assert (reply.status_code, told in reply.text) == (status, True)


async def test_a_channel_that_is_known_by_name_alone_takes_only_that_account(sooner, ebay):
    ebay.sell("mugmaker")
    await sooner.connect("mugs", "mugmaker")
    await sooner.poll("mugs")

    assert (await consent(sooner, "other", channel="mugs"))["status"] == "other_account"
    assert (await consent(sooner, "other", portfolio_only=None))["status"] == "other_account"
    assert (await consent(sooner, portfolio_only=None))["channel"] == "mugs"


async def test_a_fault_at_ebay_is_not_told_as_the_sellers_refusal(sooner):
    declined = httpx.URL(await at_ebay(await link(sooner), decline=1))

    back = await come_back(sooner, declined.copy_set_param("error", "server_error"))

    assert back["status"] == "failed"
