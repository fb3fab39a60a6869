"""Nothing is kept of a buyer who bought none of the user's goods."""

import json
import logging

import pytest

from db import retention
from tests.connecting.helpers import reachable
from tests.harness import ago, eventually
from tests.inbox.helpers import altered, of_topic
from tests.orders.placing import BUYERS_DETAILS, MUG, PLATFORMS, Seller
from tests.push.conftest import PUSH

TEA = {"product": "tea", "sku": "TEA"}


@pytest.fixture
async def sooner(start):
    return await reachable(start, ebay__verification_token=PUSH["ebay__verification_token"])


@pytest.fixture(params=PLATFORMS)
async def seller(request, sooner):
    await (seller := Seller(sooner, request.param)).connect()
    return seller


def traces(text):
    return [detail for detail in BUYERS_DETAILS if detail in text]


async def histories(sooner):
    """With their payloads as bytes, which JSON would hide in base64."""
    told = []
    async for run in sooner.temporal.list_workflows():
        handle = sooner.temporal.get_workflow_handle(run.id, run_id=run.run_id)
        told += [str(e.SerializeToString()) for e in (await handle.fetch_history()).events]
    return "".join(told)


@pytest.mark.parametrize("platform", PLATFORMS)
async def test_no_table_log_or_history_has_their_details(namespace, sooner, platform, caplog):
    async def is_found(order):
        return await sooner.orders(platform_order_id=order.order_id)

    async def has_no_backlog():
        return not await sooner.rows(state="pending")

    caplog.set_level(logging.DEBUG)
    await (seller := Seller(sooner, platform)).connect()
    await seller.look()
    # Shopify is never polled, and eBay never reconciled.
    ways = {"ebay": ["poll"], "shopify": ["reconcile"]}.get(platform, ["poll", "reconcile"])
    async with sooner.working():
        order, webhooks = seller.place("TEA")
        await sooner.send(webhooks)
        await eventually(lambda: is_found(order))
        for way in ways:
            order, late = seller.place("TEA")
            await sooner.call("POST", f"/v1/channels/shop/{way}")
            await eventually(lambda order=order: is_found(order))
            await sooner.send(late)
        await eventually(has_no_backlog)
        stored, others = await sooner.everything_stored(), await sooner.orders()
        ours, webhooks = seller.place("MUG")
        await sooner.send(webhooks)
        await eventually(lambda: is_found(ours))

    assert {order["skip_reason"] for order in others} == {"not_in_portfolio"}
    told = await eventually(lambda: histories(sooner))
    assert "shop" in told
    assert traces(stored + caplog.text + told) == []
    assert len(traces(await sooner.everything_stored())) >= 3


async def test_the_order_is_still_explained_and_is_imported_whole_once_it_is_covered(
    sooner, seller
):
    order, _ = seller.place("TEA")
    await seller.look()
    told = await sooner.get("/v1/why", platform_order_id=order.order_id, raw=True)
    assert "TEA" in json.dumps(json.loads(told["raw"]))
    assert "its buyer's details are not kept" in " ".join(told["story"])
    assert traces((await sooner.command("export", "orders")).stdout) == []

    await sooner.set_portfolio(MUG, TEA)
    assert await sooner.events() == []
    await sooner.refetch()

    [event] = await sooner.events()
    assert event["data"]["ship_to"]["line1"].endswith("Example Street")
    assert await sooner.findings("orders_unshippable") == []


async def test_an_order_that_cannot_be_fetched_again_is_alerted_and_not_imported(sooner):
    await (seller := Seller(sooner, "ebay")).connect()
    order, _ = seller.place("TEA")
    await seller.look()
    sooner.stand_ins.ebay.sales.clear()

    await sooner.set_portfolio(TEA)
    assert await sooner.findings("orders_unshippable") == []
    await sooner.refetch()
    await sooner.sql("UPDATE jobs SET failures = 6")

    [alert] = await sooner.findings("orders_unshippable")
    assert order.order_id in alert
    assert await sooner.events() == []


async def test_they_go_when_the_portfolio_ceases_to_cover_an_order_that_was_not_imported(sooner):
    await (seller := Seller(sooner, "shopify")).connect(mode="shadow")
    await sooner.deliver(seller.place("MUG")[1])
    assert traces(await sooner.everything_stored())

    await sooner.set_portfolio(TEA)

    assert traces(await sooner.everything_stored()) == []


@pytest.mark.parametrize(
    ("platform", "method", "body"),
    [
        ("shopify", "DELETE", None),
        ("shopify", "PATCH", {"mode": "paused"}),
        ("woocommerce", "PATCH", {"mode": "paused"}),
    ],
)
async def test_a_stopped_channel_keeps_no_webhook_of_an_order_and_loses_no_order(
    sooner, platform, method, body
):
    await (seller := Seller(sooner, platform)).connect()
    await sooner.reconcile()
    await sooner.call(method, "/v1/channels/shop", body)

    await sooner.deliver(seller.place("TEA")[1], seller.place("MUG")[1])
    assert traces(await sooner.everything_stored()) == []

    await seller.connect(mode="live")
    await sooner.reconcile()
    assert await sooner.event_types() == ["order.imported"]
    assert await sooner.findings("webhooks_missing") == []


async def test_a_body_that_cannot_be_read_is_dropped_once_its_order_is_judged(sooner):
    await (seller := Seller(sooner, "shopify")).connect()
    order, webhooks = seller.place("TEA")
    await sooner.deliver(altered(of_topic("orders/create", webhooks), line_items=7))

    await sooner.refetch()

    assert await seller.reasons(order) == ["not_in_portfolio"]
    assert traces(await sooner.everything_stored()) == []


async def test_what_an_earlier_release_stored_stays_until_it_is_erased(sooner, seller):
    await sooner.patch(portfolio_only=False, mode="shadow")
    (theirs, webhooks), (ours, _) = seller.place("TEA"), seller.place("MUG")
    await sooner.deliver(webhooks)
    await seller.look()
    await sooner.sql("UPDATE orders SET buyer_dropped = NULL")
    await sooner.patch(portfolio_only=True)
    await seller.look()
    assert (await sooner.order(theirs))["ship_to"]
    [warning] = [each for each in await sooner.findings("setup") if each.startswith("buyers")]
    assert "for 1 order with none of your goods. Run: sooner privacy erase-others" in warning

    erased = [(await sooner.command("privacy", "erase-others")).stdout for _ in range(2)]

    assert [said.split()[-1] for said in erased] == ["1.", "0."]
    assert (await sooner.order(ours))["ship_to"]
    await sooner.set_portfolio()
    await sooner.command("privacy", "erase-others")
    assert traces(await sooner.everything_stored()) == []


async def test_buyers_days_reaches_an_order_that_is_never_paid(start, shop):
    sooner = await start(retention__buyers_days=2)
    await sooner.connect_shop(catalogue="none")
    await sooner.deliver(shop.place(order := shop.order(payment="pending")))
    s = sooner.services

    async def has_buyer_after(days):
        await retention.prune_once(s.db, s.settings.retention, s.settings.polling, ago(days=-days))
        await sooner.reconcile()
        return "Example Street" in await sooner.everything_stored()

    assert [await has_buyer_after(days) for days in (1.9, 2.1)] == [True, False]
    await sooner.deliver(shop.update(order, payment="paid"))
    [event] = await sooner.events()
    assert event["data"]["ship_to"]["line1"] == "1 Example Street"
