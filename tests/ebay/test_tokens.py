import asyncio

import pytest
from temporalio.exceptions import ApplicationError

from domain.work import PollOutcome
from simulator.ebay.market import Fault
from tests.harness import eventually, hold_replies


async def test_one_token_serves_every_worker_and_restart(start, ebay):
    first, second = await start(), await start()
    await first.connect()

    await first.poll()
    await second.poll()
    await first.connect()
    await first.poll()

    assert (len(ebay.asked("token")), len(ebay.asked("orders"))) == (1, 3)


async def test_a_token_is_replaced_before_it_is_used_expired(sooner, ebay):
    await sooner.connect()
    await sooner.poll()
    await sooner.sql("UPDATE credentials SET access_token_until = now()")

    await sooner.poll()

    assert [call.resource for call in ebay.calls] == ["token", "orders", "token", "orders"]


async def test_a_token_that_ebay_rejects_is_replaced_within_the_poll(sooner, ebay):
    await sooner.connect()
    await sooner.poll()
    ebay.access_tokens.clear()
    ebay.sell("shop")

    assert (await sooner.poll()).orders_imported == 1
    assert [call.status for call in ebay.asked()] == [200, 401, 200]


async def test_no_token_is_stored_or_shown_in_the_clear(sooner, ebay):
    await sooner.connect()
    await sooner.poll()

    stored = str(await sooner.sql("SELECT * FROM credentials, channels, events"))
    shown = str([await sooner.channel(), await sooner.get("/v1/channels")])
    assert "gAAAA" in stored
    assert "v^1.1" not in stored + shown


async def test_a_dead_refresh_token_parks_its_channel_until_new_credentials_come(sooner, ebay):
    await sooner.connect()
    await sooner.connect("other")
    ebay.revoke(ebay.refresh_token("shop"))
    sale = ebay.sell("shop")

    assert (await sooner.poll()).outcome is PollOutcome.PARKED
    channel = await sooner.channel()
    assert (channel["state"], channel["next_poll_at"]) == ("needs_attention", None)
    assert "invalid_grant" in channel["last_error"]
    [event] = await sooner.events("channel.needs_attention")
    assert event["data"] == channel

    assert (await sooner.connect())["state"] == "needs_attention"
    assert (await sooner.poll()).outcome is PollOutcome.NOT_DUE
    assert await sooner.visit() == 1
    assert (await sooner.api.post("/v1/channels/shop/poll")).status_code == 409
    assert len(ebay.calls) == 1

    mended = await sooner.connect(credentials={"refresh_token": ebay.refresh_token("shop", 2)})
    assert (mended["state"], mended["last_error"]) == ("connected", None)
    await sooner.poll_if_due()
    assert (await sooner.order(sale))["imported"]


async def test_a_grant_without_the_scope_parks_its_channel(sooner, ebay):
    await sooner.connect()
    ebay.scopes["shop"] = set()

    assert (await sooner.poll()).outcome is PollOutcome.PARKED
    assert "1100" in (await sooner.channel())["last_error"]


async def test_credentials_that_arrive_during_a_doomed_poll_are_not_parked(sooner, ebay):
    await sooner.connect()
    ebay.scopes["shop"] = set()
    release = hold_replies(ebay)
    poll = asyncio.create_task(sooner.poll())
    await eventually(ebay.asked)

    await sooner.connect(seller="renewed")
    release.set()

    with pytest.raises(ApplicationError, match="replaced") as failed:
        await poll
    assert failed.value.details[0].retry_in_seconds
    assert (await sooner.channel())["state"] == "connected"


@pytest.mark.parametrize(
    ("settings", "hint"),
    [
        ({"ebay__client_secret": "wrong"}, "invalid_client"),
        ({"ebay__client_id": ""}, "eBay is off"),
        ({"secret_key": "another key"}, "SOONER_SECRET_KEY"),
    ],
)
async def test_our_own_misconfiguration_parks_nobody(start, settings, hint):
    await (await start()).connect()
    sooner = await start(**settings)

    with pytest.raises(ApplicationError, match=hint) as failure:
        await sooner.poll()

    channel = await sooner.channel()
    assert failure.value.details[0].retry_in_seconds is None
    assert channel["state"] == "connected"
    assert hint in channel["last_error"]


@pytest.mark.parametrize("fault", [Fault.SERVER_ERROR, Fault.HTML_UNDER_200])
async def test_a_failing_token_service_parks_nobody(sooner, ebay, fault):
    await sooner.connect()
    ebay.faults["token"].append(fault)

    with pytest.raises(ApplicationError, match="token service"):
        await sooner.poll()

    assert (await sooner.poll_if_due()).outcome is PollOutcome.POLLED


async def test_a_poll_under_old_credentials_does_not_put_off_the_new_ones_sweep(sooner, ebay):
    await sooner.connect(seller="old")
    ebay.sell("old")
    waiting = ebay.sell("new")
    release = hold_replies(ebay)
    polling = asyncio.create_task(sooner.poll())
    await eventually(ebay.asked)

    renewed = await sooner.connect(seller="new")
    release.set()
    await polling

    channel = await sooner.channel()
    assert (channel["next_poll_at"], channel["account_name"]) == (renewed["next_poll_at"], None)
    assert await sooner.sql("SELECT swept_at, cursor FROM channels") == [(None, None)]
    await sooner.poll_if_due()
    assert (await sooner.order(waiting))["imported"]
