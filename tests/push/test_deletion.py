"""MARKETPLACE_ACCOUNT_DELETION."""

import asyncio
import hashlib
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import text

from db import retention
from db.lifecycle import accounts
from tests.harness import eventually

DETAILS = ("buyer_1", "Sample Buyer 1", "1 Example Street", "buyer1@")


async def held(sooner, *details):
    stored = await sooner.everything_stored()
    return [detail for detail in details if detail in stored]


async def test_a_buyer_is_erased_from_every_channel_and_no_poll_brings_them_back(sooner, ebay):
    sales = [ebay.sell("one"), ebay.sell("two"), ebay.sell("two")]
    # For some users eBay gives the id in the place of the name.
    sales[1].payload["buyer"]["username"] = ebay.user("buyer_1")["userId"]
    for key in ("one", "two"):
        await sooner.connect(key)
        await sooner.poll(key)
    assert await held(sooner, *DETAILS) == list(DETAILS)

    await sooner.deliver(ebay.delete_account("buyer_1"))
    for sale in sales:
        sale.ship(ebay.now())
        await sooner.poll(sale.seller)

    assert await held(sooner, *DETAILS, "Sample Buyer 2", "Sample Buyer 3") == ["Sample Buyer 3"]
    [event] = await sooner.events("privacy.erasure_requested")
    assert set(event["data"]["platform_order_ids"]) == {sale.order_id for sale in sales[:2]}
    assert event["data"]["name_sha256"] == hashlib.sha256(b"buyer_1").hexdigest()


async def test_an_order_that_is_first_seen_afterwards_is_stored_without_its_buyer(sooner, ebay):
    sale = ebay.sell("shop")
    await sooner.deliver(ebay.delete_account("buyer_1"))

    await sooner.connect()
    await sooner.poll()

    assert (await sooner.order(sale))["imported"]
    assert await held(sooner, *DETAILS) == []


async def test_the_payload_of_an_order_that_could_not_be_read_is_erased_too(sooner, ebay):
    for _ in range(3):
        del ebay.sell("shop").payload["pricingSummary"]
    await sooner.deliver(ebay.delete_account("buyer_3"))
    await sooner.connect()
    await sooner.poll()

    await sooner.deliver(ebay.delete_account("buyer_1"))

    assert await held(sooner, *DETAILS, "Sample Buyer 2", "Sample Buyer 3") == ["Sample Buyer 2"]


async def test_an_erasure_waits_for_a_poll_that_is_storing_the_buyer(sooner, ebay):
    ebay.sell("shop")
    await sooner.connect()
    await sooner.send(ebay.delete_account("buyer_1"))

    def waiting(count):
        query = "SELECT count(*) = :count FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
        return sooner.scalar(f"{query} AND datname = current_database()", count=count)

    async with sooner.services.db.transaction() as tx:
        # The poll writes this after it has looked for erasures.
        await tx.exec_driver_sql("LOCK handovers")
        polling = asyncio.create_task(sooner.poll())
        await eventually(lambda: waiting(1))
        erasing = asyncio.create_task(sooner.drain())
        await eventually(lambda: erasing.done() or waiting(2))
    await asyncio.gather(polling, erasing)

    assert await held(sooner, *DETAILS) == []


@pytest.mark.parametrize("scopes", [None, {"sell.fulfillment"}], ids=["by id", "by name"])
async def test_a_seller_is_erased_with_the_channel_and_its_orders(sooner, ebay, scopes):
    if scopes:
        ebay.scopes["mugmaker"] = scopes
    sale, other = ebay.sell("mugmaker"), ebay.sell("other")
    for key, seller in [("shop", "mugmaker"), ("other", "other")]:
        await sooner.connect(key, seller)
        await sooner.poll(key)
    await sooner.set_portfolio({"product": "secret-product", "sku": "MUG"})
    await sooner.deliver(ebay.confirm(sale), ebay.withdraw_access("mugmaker"))

    await sooner.deliver(ebay.delete_account("mugmaker"))

    assert await held(sooner, "mugmaker", "secret-product", *DETAILS) == []
    assert (await sooner.channel())["state"] == "closed"
    assert await sooner.scalar("SELECT array_agg(channel) FROM credentials") == ["other"]
    assert (await sooner.order(sale))["imported"]
    assert (await sooner.order(other))["ship_to"]


async def test_a_name_that_has_passed_to_another_account_erases_no_seller(sooner, ebay):
    await sooner.connect()
    await sooner.poll()
    namesake = {"userId": "somebodyElse", "username": "shop"}

    await sooner.deliver(ebay.notifier.publish("MARKETPLACE_ACCOUNT_DELETION", "", namesake))

    assert (await sooner.channel())["state"] == "connected"


async def test_a_stranger_is_announced_and_then_forgotten_but_for_a_marker(sooner, ebay):
    dead = ebay.notifier.publish("MARKETPLACE_ACCOUNT_DELETION", "", {})
    await sooner.deliver(ebay.notifier.publish("FEEDBACK", "", {"username": "stranger"}), dead)

    await sooner.deliver(ebay.delete_account("stranger"))

    [event] = await sooner.events("privacy.")
    assert event["data"]["buyer_id"] == ebay.user("stranger")["userId"]
    assert await sooner.outcomes() == ["erased", "unreadable", "applied"]
    assert await held(sooner, "stranger") == []
    settings, later = sooner.services.settings, datetime.now(UTC) + timedelta(days=400)
    await retention.prune_once(sooner.services.db, settings.retention, settings.polling, later)
    assert await sooner.scalar("SELECT count(*) FROM privacy_requests") == 0


async def test_a_channel_that_was_given_another_accounts_token_is_that_accounts(sooner, ebay):
    await sooner.connect("shop", "former")
    await sooner.poll()
    ebay.scopes["present"] = {"sell.fulfillment"}
    ebay.sell("present")
    await sooner.connect("shop", "present")
    await sooner.poll()

    await sooner.deliver(ebay.delete_account("former"))
    assert (await sooner.channel())["state"] == "connected"
    await sooner.deliver(ebay.delete_account("present"))
    assert (await sooner.channel())["state"] == "closed"


async def test_a_deletion_may_hold_its_channel_for_longer_than_word_of_an_order(
    sooner, ebay, monkeypatch
):
    apply, allowed = accounts.apply, []

    async def noting_the_limit(tx, *rest):
        allowed.append(await tx.scalar(text("SHOW transaction_timeout")))
        return await apply(tx, *rest)

    monkeypatch.setattr(accounts, "apply", noting_the_limit)
    await sooner.connect()
    await sooner.poll()

    await sooner.deliver(ebay.confirm(ebay.sell("shop")))
    await sooner.deliver(ebay.delete_account("shop"))

    assert allowed == ["25s", "5min"]
