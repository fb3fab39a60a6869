"""Activities that run twice, late, or beside each other."""

import asyncio
from dataclasses import replace
from datetime import timedelta

import pytest

from activities.shipping import Intent
from domain.work import Next, ShipStep
from simulator.ebay.market import Fault
from tests.harness import ago, eventually, hold_replies
from tests.shipments.helpers import NUMBER, OTHER_NUMBER, OURS, OnEbay, activities, pass_time


@pytest.fixture
async def sold(sooner):
    sold = await OnEbay(sooner).place()
    await sold.put()
    return sold


async def decided(sold):
    intent = await activities(sold.sooner).read(sold.ref.id)
    assert isinstance(intent, Intent)
    return intent


async def test_a_write_that_is_run_twice_is_made_once(sooner, sold):
    intent, steps = await decided(sold), activities(sooner)

    await asyncio.gather(steps.write(intent), steps.write(intent))

    assert (await sold.work(), sold.told()) == ("confirmed", [(NUMBER, OURS)])


@pytest.mark.parametrize("since", ["a reading", "a new number", "a withdrawal", "a pause"])
async def test_a_write_is_void_if_anything_has_happened_since_its_reading(sooner, sold, since):
    intent = await decided(sold)
    await {
        "a reading": lambda: decided(sold),
        "a new number": lambda: sold.put(number=OTHER_NUMBER),
        "a withdrawal": lambda: sooner.call("DELETE", "/v1/shipments/parcel"),
        "a pause": lambda: sooner.patch(mode="paused"),
    }[since]()

    await activities(sooner).write(intent)

    assert sold.told() == []


async def test_a_write_that_has_outlived_its_deadline_is_not_sent(sooner, sold):
    intent = replace(await decided(sold), send_by=ago(seconds=1))

    await activities(sooner).write(intent)

    assert sold.told() == []
    assert (await sooner.api.delete("/v1/shipments/parcel")).status_code == 204


async def test_a_write_that_an_older_run_had_queued_goes_back_to_a_reading(sooner, sold):
    step = await activities(sooner).write_to_platform(ShipStep(sold.ref.id, Next.WRITE, "parcel"))

    assert (step.next, step.wait_seconds, sold.told()) == (Next.WAIT, 0, [])
    assert (await sold.work(), sold.told()) == ("confirmed", [(NUMBER, OURS)])


async def test_after_a_crash_in_a_write_nobody_reads_for_longer_than_the_call_can_take(
    sooner, sold, ebay
):
    intent, release = await decided(sold), hold_replies(ebay)
    writing = asyncio.create_task(activities(sooner).write(intent))
    await eventually(sold.told)
    writing.cancel()
    release.set()
    calls = len(ebay.calls)
    await sooner.call("POST", "/v1/shipments/parcel/retry")

    waiting = await activities(sooner).read_and_write(sold.ref)

    assert (waiting.reason, len(ebay.calls)) == ("outcome_unknown", calls)
    assert waiting.wait_seconds > sooner.services.settings.ebay.timeout_seconds
    assert await sold.refusal(number=OTHER_NUMBER) == "cannot_correct"
    assert (await sold.later(), sold.told()) == ("confirmed", [(NUMBER, OURS)])


async def test_an_ending_is_announced_once_even_if_its_run_is_lost(sooner, sold):
    steps = activities(sooner)
    ending = await steps.write(await decided(sold))
    # Nor is it written again while the platform's lists lag behind its answer.
    sold.order.parcels.clear()
    for line in sold.order.payload["lineItems"]:
        line["lineItemFulfillmentStatus"] = "NOT_STARTED"

    assert await sold.work() == "confirmed"
    await steps.record_ending(ending)

    assert (await sooner.event_types("shipment."), sold.told()) == (["shipment.confirmed"], [])


async def test_a_consent_that_comes_as_it_fails_for_lack_of_one_is_not_missed(sooner, sold, ebay):
    sold.forbid()
    steps = activities(sooner)
    ending = await steps.write(await decided(sold))
    ebay.scopes.clear()
    await sooner.patch(credentials={"refresh_token": ebay.refresh_token("shop", 2)})

    await steps.record_ending(ending)

    assert await sold.work() == "confirmed"


@pytest.mark.parametrize(
    "fault", [Fault.SERVER_ERROR, Fault.HTML_UNDER_200, Fault.ERRORS_UNDER_200]
)
async def test_an_error_is_neither_an_empty_answer_nor_a_confirmation(sold, ebay, fault):
    ebay.faults["orders"] += [fault, Fault.NONE, fault, Fault.NONE, fault]

    assert await sold.work() == "pending: platform_unavailable"
    assert await sold.later() == "pending: outcome_unknown"
    assert await sold.later() == "pending: platform_unavailable"
    assert sold.told() == []
    assert await sold.later() == "confirmed"


async def test_a_write_that_fails_every_time_is_given_up_and_can_be_retried(start, ebay):
    sooner = await start(shipments__writes_in_doubt=2)
    sold = await OnEbay(sooner).place()
    ebay.faults["orders"] += [
        Fault.NONE,
        Fault.SERVER_ERROR,
        Fault.NONE,
        Fault.NONE,
        Fault.SERVER_ERROR,
    ]
    await sold.ship()
    await sold.later()

    assert await sold.later() == "failed: platform_unavailable"
    await sooner.call("POST", "/v1/shipments/parcel/retry")
    assert await sold.work() == "confirmed"


async def test_a_platform_that_stays_down_ends_in_a_failure(start, ebay):
    sold = await OnEbay(await start(shipments__tries=2)).place()
    ebay.faults["orders"] += [Fault.SERVER_ERROR] * 2

    assert await sold.ship() == "pending: platform_unavailable"
    assert await sold.later() == "failed: platform_unavailable"


async def test_the_last_calls_of_the_day_go_to_the_parcel_that_is_due_first(start, ebay):
    sooner = await start(ebay__calls_per_day=5, ebay__visit_reserve=0.6)
    relaxed = await OnEbay(sooner, "relaxed").place()
    ebay.clock_ahead = timedelta(hours=-1)
    urgent = await OnEbay(sooner, "urgent").place()
    ebay.clock_ahead = timedelta(0)
    await relaxed.put("relaxed")
    await urgent.put("urgent", OTHER_NUMBER)

    assert await relaxed.work("relaxed") == "pending: quota"
    assert await urgent.work("urgent") == "confirmed"
    assert await relaxed.later("relaxed") == "pending: quota"

    await sooner.sql("DELETE FROM budgets")
    await pass_time(sooner)
    assert await relaxed.work("relaxed") == "confirmed"
