import asyncio
import uuid
from unittest import mock

import pytest
from temporalio.api.enums.v1 import EventType
from temporalio.client import WorkflowFailureError

from db.sales import storing
from domain import work
from domain.polling import waves
from domain.polling.tiers import Tier
from domain.work import names
from simulator.ebay.market import Fault
from tests.harness import ago, eventually, hold_replies
from workflows.channel_poll import ChannelPollWorkflow
from workflows.channel_tier import ChannelTierWorkflow


@pytest.fixture
async def sooner(namespace, start):
    sooner = await start(
        polling__tick_seconds=3600,
        polling__active_every_seconds=10**8,
        polling__first_retry_seconds=0.01,
    )
    async with sooner.working():
        yield sooner


async def tick(sooner, tier=Tier.ACTIVE):
    return await sooner.temporal.execute_workflow(
        ChannelTierWorkflow.run,
        work.TierTick(tier),
        id=str(uuid.uuid4()),
        task_queue=names.POLL_QUEUE,
    )


def poll_of(sooner, key="shop"):
    return sooner.temporal.get_workflow_handle_for(ChannelPollWorkflow.run, f"poll-{key}")


async def has_event(handle, kind):
    return any(event.event_type == kind for event in (await handle.fetch_history()).events)


async def due_in(sooner, seconds):
    await sooner.sql("UPDATE channels SET next_poll_at = :at", at=(slot := ago(seconds=-seconds)))
    return slot


def earlier(start_times):
    return lambda polls, tick, began, now: start_times(polls, tick, began, ago(minutes=1))


async def test_a_tick_pages_through_its_tier_and_polls_each_channel_once(sooner, ebay):
    keys = [f"shop-{number}" for number in range(12)]
    for key in keys:
        await sooner.connect(key)
    await sooner.connect("quiet", connected_at=ago(days=100))
    # Channels that were loaded together share their due time.
    await due_in(sooner, -5)

    with mock.patch("activities.polling.PAGE_SIZE", 5):
        result = await tick(sooner)
    await asyncio.gather(*(poll_of(sooner, key).result() for key in keys))

    assert (result.started, result.already_running) == (12, 0)
    assert sorted(call.seller for call in ebay.asked()) == sorted(keys)


async def test_a_poll_waits_for_its_slot(sooner, ebay):
    await sooner.connect()
    slot = await due_in(sooner, 2)

    await tick(sooner)
    await poll_of(sooner).result()

    [call] = ebay.asked()
    assert call.at >= slot


async def test_polls_whose_slots_are_near_share_their_ticks_timer(sooner, ebay, monkeypatch):
    keys = [f"shop-{number}" for number in range(3)]
    for key in keys:
        await sooner.connect(key)
    slot = await due_in(sooner, 1)
    # However slow this machine is, the slots are still ahead when the tick looks.
    monkeypatch.setattr(waves, "start_times", earlier(waves.start_times))

    await tick(sooner)

    for key in keys:
        await poll_of(sooner, key).result()
        assert not await has_event(poll_of(sooner, key), EventType.EVENT_TYPE_TIMER_STARTED)
    assert [call.at >= slot for call in ebay.asked()] == [True] * 3


async def test_a_visit_hurries_a_poll_that_its_tick_is_holding_back(sooner, ebay):
    await sooner.connect()
    await due_in(sooner, 170)
    holding = await sooner.temporal.start_workflow(
        ChannelTierWorkflow.run, work.TierTick(Tier.ACTIVE), id="tick", task_queue=names.POLL_QUEUE
    )
    await eventually(lambda: has_event(holding, EventType.EVENT_TYPE_TIMER_STARTED))
    sale = ebay.sell("shop")

    await sooner.visit()

    await eventually(sooner.orders)
    assert (await sooner.order(sale))["found_by"] == "visit"
    assert not await has_event(holding, EventType.EVENT_TYPE_TIMER_FIRED)


async def test_a_visit_hurries_a_waiting_poll_which_then_counts_as_the_slot(sooner, ebay):
    await sooner.connect()
    await due_in(sooner, 3000)
    await tick(sooner)
    await eventually(lambda: has_event(poll_of(sooner), EventType.EVENT_TYPE_TIMER_STARTED))
    waiting = await poll_of(sooner).describe()
    assert (await tick(sooner)).already_running == 1
    sale = ebay.sell("shop")

    await sooner.visit()
    await poll_of(sooner).result()

    assert (await poll_of(sooner).describe()).run_id == waiting.run_id
    assert await waiting.static_summary() == "Poll `shop` for orders"
    assert (await sooner.order(sale))["found_by"] == "visit"
    assert ((await tick(sooner)).started, len(ebay.asked())) == (0, 1)


async def test_a_visit_a_login_and_the_schedule_together_make_one_call(sooner, ebay):
    await sooner.connect()
    release = hold_replies(ebay)

    await asyncio.gather(sooner.visit(), sooner.visit(), tick(sooner))
    await sooner.backend.signals.flush()
    release.set()
    await poll_of(sooner).result()

    assert len(ebay.asked()) == 1


async def test_a_poll_asked_for_during_a_fetch_is_not_lost(sooner, ebay):
    await sooner.connect()
    release = hold_replies(ebay)
    await tick(sooner)
    await eventually(ebay.asked)
    sale = ebay.sell("shop")

    assert (await sooner.command("poll", "shop")).stdout == "Channel shop will be polled now.\n"
    release.set()
    await poll_of(sooner).result()

    assert (await sooner.order(sale))["found_by"] == "manual"
    assert len(ebay.asked()) == 3


async def test_a_passing_fault_is_retried_within_the_poll(sooner, ebay):
    await sooner.connect()
    ebay.sell("shop")
    ebay.faults["orders"].extend([Fault.THROTTLED, Fault.ERRORS_UNDER_200])

    await tick(sooner)

    assert (await poll_of(sooner).result()).orders_imported == 1


async def test_a_lasting_fault_ends_the_poll_and_a_later_tick_recovers(sooner, ebay):
    await sooner.connect()
    ebay.sell("shop")
    ebay.faults["orders"].extend([Fault.SERVER_ERROR] * 3)

    await tick(sooner)
    with pytest.raises(WorkflowFailureError):
        await poll_of(sooner).result()
    assert len(ebay.asked()) == 3

    await tick(sooner)
    assert (await poll_of(sooner).result()).orders_imported == 1


async def test_a_history_holds_no_token_or_buyer_even_after_a_crash(sooner, ebay):
    await sooner.connect()
    ebay.sell("shop")
    crash_once = [ValueError("failing row: Sample Buyer 1, v^1.1"), mock.DEFAULT]

    with mock.patch.object(storing, "store", wraps=storing.store, side_effect=crash_once):
        await tick(sooner)
        await poll_of(sooner).result()

    events = (await poll_of(sooner).fetch_history()).events
    history = b"".join(event.SerializeToString() for event in events)
    assert b"ValueError" in history
    assert not any(secret in history for secret in (b"Sample Buyer", b"v^1.1", b"Example Street"))
