import asyncio
import json
from contextlib import suppress

import pytest
from temporalio.exceptions import ApplicationError

from domain.errors import Throttled
from marketplaces.tiktok import pacing
from marketplaces.tiktok.api import signature
from simulator.tiktok.errors import ApiError
from simulator.tiktok.orders import Order, now
from simulator.tiktok.webhooks import Webhook
from tests.connecting.helpers import at_platform, channels, come_back, connected, link, refusal
from tests.harness import ago, instant, shared_data


async def try_to_poll(sooner, key="shop"):
    with suppress(ApplicationError):
        await sooner.poll(key)
    return await sooner.channel(key)


def test_the_signature_is_as_in_the_sheet():
    query = {"timestamp": "1623812664", "app_key": "29a39d"}
    paged = query | {"shop_cipher": "ROW_test", "page_size": "50"}
    body = b'{"update_time_ge":1623800000}'

    assert signature("e59af819cc", "/authorization/202309/shops", query, b"").startswith(
        "b596b73e0cc6de07"
    )
    assert signature("e59af819cc", "/order/202309/orders/search", paged, body).startswith(
        "d0ea10ec5d02eb90"
    )


async def test_a_seller_with_several_shops_gets_a_channel_for_each_with_one_grant(sooner, tiktok):
    us, uk = (tiktok.shop(region, seller="mugmaker", region=region) for region in ("US", "GB"))
    tiktok.rotates_refresh_tokens = True
    uk.place(Order(status="AWAITING_SHIPMENT"))

    first = await connected(sooner, us, channel="a")

    both = await channels(sooner)
    assert ([channel["shop"] for channel in both], first["permissions"]) == (
        [us.id, uk.id],
        ["inventory", "ship"],
    )
    assert instant(first["access_expires_at"]).timestamp() == us.seller.granted_until
    for _ in range(2):
        tiktok.access_tokens.clear()
        polled = await asyncio.gather(*(try_to_poll(sooner, channel["key"]) for channel in both))
        assert [channel["last_error"] for channel in polled] == [None, None]
    assert len(tiktok.asked("/token/refresh")) == 2
    assert [order["channel"] for order in await sooner.orders()] == [both[1]["key"]]


async def test_reconnecting_one_shop_mends_its_sellers_others_but_none_that_was_closed(
    sooner, tiktok
):
    shops = [tiktok.shop(name, seller="mugmaker") for name in "abc"]
    await connected(sooner, shops[0], channel="a")
    closed = (await channels(sooner))[2]["key"]
    await sooner.call("DELETE", f"/v1/channels/{closed}")
    await sooner.sql("UPDATE channels SET installed_at = :at", at=ago(hours=1))
    await sooner.deliver([shop.deauthorize() for shop in shops])
    assert await sooner.event_types("channel.uninstalled") == ["channel.uninstalled"] * 2

    url = await link(sooner, shops[0], channel="a")
    assert (await come_back(sooner, await at_platform(url, seller="other")))[
        "status"
    ] == "other_account"
    assert (await come_back(sooner, await at_platform(url, decline=1)))["status"] == "declined"
    await come_back(sooner, await at_platform(url))

    assert [channel["state"] for channel in await channels(sooner)] == [
        "connected",
        "connected",
        "closed",
    ]


async def test_what_does_not_suit_a_tiktok_channel_is_refused(sooner, shop):
    assert "422 portfolio_only" in await refusal(sooner, shop, portfolio_only=None)
    assert "422 catalogue" in await refusal(sooner, shop, catalogue="products")
    channel = {
        "platform": "tiktok",
        "customer": "a",
        "portfolio_only": True,
        "credentials": {"refresh_token": "r"},
    }
    for its in ({}, {"shop": "USLC32EWLE"}, {"shop": "7.49E+18"}):
        assert "all digits" in (await sooner.api.put("/v1/channels/a", json=channel | its)).text


async def test_a_dead_grant_or_anothers_shop_parks_the_channel(sooner, shop, tiktok):
    await sooner.connect_tiktok("wrong", "shop", shop=tiktok.shop("other").id)
    await sooner.connect_tiktok()
    assert "does not cover this shop" in (await try_to_poll(sooner, "wrong"))["last_error"]

    shop.deauthorize()

    assert (await try_to_poll(sooner))["state"] == "needs_attention"


@pytest.mark.parametrize("has_a_token", [True, False])
async def test_a_wrong_secret_parks_nobody_and_is_quoted_nowhere(sooner, start, has_a_token):
    await sooner.connect_tiktok()
    if has_a_token:
        await sooner.poll()

    channel = await try_to_poll(await start(tiktok__app_secret="a-wrong-secret"))

    assert (channel["state"], channel["last_error"].startswith("TikTok refused the")) == (
        "connected",
        True,
    )
    assert "a-wrong-secret" not in await sooner.everything_stored()


async def test_a_throttled_shop_is_left_alone_and_its_neighbour_is_not(start, shop, tiktok):
    sooner = await start(tiktok__calls_per_second=0.2)
    await sooner.connect_tiktok()
    await sooner.connect_tiktok("other")
    shop.faults.append(ApiError(36009002, "Too many requests"))

    assert "throttling" in (await try_to_poll(sooner))["last_error"]
    calls = len(tiktok.calls)
    assert "held back" in (await try_to_poll(sooner))["last_error"]
    assert len(tiktok.calls) == calls
    assert (await try_to_poll(sooner, "other"))["last_error"] is None


async def test_a_shops_calls_are_spaced_after_a_short_burst(monkeypatch):
    waits = []

    async def note(seconds):
        waits.append(seconds)

    monkeypatch.setattr(pacing, "time", type("Clock", (), {"monotonic": staticmethod(lambda: 100)}))
    monkeypatch.setattr(pacing, "asyncio", type("Loop", (), {"sleep": staticmethod(note)}))
    pace = pacing.Pace(gap_seconds=1)

    for calls in (1, 1, 1, 1, 2, 1):
        await pace.wait(calls)

    assert waits == [1, 3]
    assert pace.record_throttled(asked_seconds=30) == 30
    with pytest.raises(Throttled):
        await pace.wait(1)


async def test_the_sheets_webhook_is_taken_once_and_a_changed_one_never(start):
    sooner = await start(tiktok__app_key="abcdef", tiktok__app_secret="123")
    body = shared_data("tiktok/examples/webhook-order-status.json").read_bytes()
    signed = {"Authorization": "e1c0c17cf28ad9f90a3cccf2a2163be9b71ad61b238fca36ad93a736f592bfe7"}

    replies = [
        await sooner.post_webhook(Webhook(each, signed)) for each in (body, body, body + b" ")
    ]

    assert [(reply.status_code, bool(reply.content)) for reply in replies] == [
        (200, 0),
        (200, 0),
        (401, 1),
    ]
    [row] = await sooner.rows()
    assert (row["topic"], row["resource"]) == ("ORDER_STATUS_CHANGE", "order:577000000000000101")


async def test_a_webhook_counts_by_what_it_holds_and_not_by_its_type_alone(sooner, shop, tiktok):
    await sooner.connect_tiktok(connected_at=ago(hours=1))
    shop.place(order := Order(status="AWAITING_SHIPMENT"))

    def webhook(type_, **data):
        told = {"type": type_, "shop_id": shop.id, "timestamp": now(), "data": data}
        return Webhook.signed(told, tiktok.app_key, tiktok.app_secret)

    await sooner.deliver(webhook(99, order_id=order.id), webhook(6, product_id="1"), webhook(5))
    await sooner.refetch()

    assert await sooner.outcomes() == ["refetch", "unreadable", "unknown_topic"]
    assert ((await sooner.channel())["state"], await sooner.event_types()) == (
        "connected",
        ["order.imported"],
    )


async def test_a_coming_expiry_is_noted_and_a_late_deauthorisation_is_not(sooner, shop):
    late = shop.deauthorize()
    await sooner.connect_tiktok(connected_at=ago(seconds=-2))
    await sooner.deliver(late)
    assert (await sooner.channel())["state"] == "connected"

    await sooner.sql("UPDATE channels SET installed_at = :at", at=ago(hours=1))
    shop.seller.granted_until = now() + 20 * 86_400
    await sooner.deliver(shop.warn_of_expiry(), shop.warn_of_expiry())

    assert await sooner.outcomes() == ["stale", "applied", "unchanged"]
    findings = json.loads((await sooner.command("doctor", "--json")).stdout)["findings"]
    assert "access_expiring" in [found["kind"] for found in findings]


async def test_subscriptions_are_made_and_repaired_but_not_taken_from_a_system_still_in_use(
    sooner, shop
):
    theirs, ours = "https://old.example/hook", "https://sooner.test/webhooks/tiktok"
    shop.subscriptions["ORDER_STATUS_CHANGE"] = theirs
    await sooner.connect_tiktok(mode="shadow")

    first = (await sooner.reconcile())["last"]
    assert (first["drift"], shop.subscriptions["ORDER_STATUS_CHANGE"]) == (
        {"subscriptions_added": 5},
        theirs,
    )
    assert "another address" in first["problems"][0]

    await sooner.patch(mode="live", import_from=ago())
    del shop.subscriptions["SELLER_DEAUTHORIZATION"]
    second = (await sooner.reconcile())["last"]
    assert second["drift"] == {"subscriptions_added": 1, "subscriptions_restored": 1}
    assert list(shop.subscriptions.values()) == [ours] * 6


@pytest.mark.parametrize("how", ["revoked", "expired"])
async def test_a_grant_that_has_ended_is_no_outage(sooner, shop, how):
    await sooner.connect_tiktok()
    if how == "revoked":
        shop.seller.refresh_tokens.clear()
    else:
        shop.seller.granted_until = now() - 1

    assert (await try_to_poll(sooner))["state"] == "needs_attention"
