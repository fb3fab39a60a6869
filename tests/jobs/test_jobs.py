"""What holds of every kind of job, and of the schedules that sweep them."""

import asyncio
from unittest import mock

import pytest

from db import jobs
from db.inventory import checks
from db.jobs import Job, JobKind
from domain.work import ChannelRef, Swept, names, wakeups
from scheduling import broken_runs
from tests.harness import ago, eventually, hold_replies
from tests.shipments.helpers import OnEbay

JOB = Job(JobKind.REFETCH, "shop", "order:1")
TOMORROW = ago(days=-1)


@pytest.fixture
async def tx(sooner):
    async with sooner.services.db.transaction() as tx:
        await jobs.request(tx, [JOB], ago())
        yield tx


@pytest.mark.parametrize("next_at", [None, TOMORROW])
async def test_one_that_is_asked_for_while_it_runs_is_due_again(tx, next_at):
    claim = await jobs.claim(tx, JOB, ago())
    await jobs.request(tx, [JOB], asked_at := ago(), "by hand")
    assert await jobs.finish(tx, claim, next_at) == asked_at

    again = await jobs.claim(tx, JOB, ago())

    assert (again.reason, await jobs.finish(tx, again, next_at)) == ("by hand", next_at)
    assert await jobs.claim(tx, JOB, ago()) is None


async def test_a_claim_that_was_overtaken_changes_nothing_even_in_a_job_made_anew(tx):
    old = await jobs.claim(tx, JOB, ago())
    await jobs.finish(tx, await jobs.claim(tx, JOB, ago()), None)
    await jobs.request(tx, [JOB], ago())
    new = await jobs.claim(tx, JOB, ago())

    assert not await jobs.fail(tx, old, "late", TOMORROW)
    await jobs.finish(tx, old, None)

    assert [await jobs.holds(tx, claim) for claim in (old, new)] == [False, True]


async def test_failures_are_counted_until_it_works_or_is_restarted(tx):
    for _ in range(2):
        await jobs.fail(tx, await jobs.claim(tx, JOB, ago()), "down", ago())
    assert (claim := await jobs.claim(tx, JOB, ago(), until=TOMORROW)).failures == 2
    assert await jobs.claim(tx, JOB, ago()) is None

    await jobs.request(tx, [JOB], ago(), restart=True)

    assert not await jobs.holds(tx, claim)
    assert (await jobs.claim(tx, JOB, ago())).failures == 0


async def test_a_listing_check_that_is_asked_for_while_one_runs_is_not_lost(us, sooner, ebay):
    await us.enrol("ebay")
    await sooner.make_due("check_listings")
    release, calls = hold_replies(ebay), len(ebay.calls)
    checking = asyncio.create_task(us.check_those_due())
    await eventually(lambda: len(ebay.calls) > calls)

    async with sooner.services.db.transaction() as tx:
        await checks.want_soon(tx, ["ebay"], ago())
    release.set()

    [progress] = await checking
    assert progress.again_in_seconds <= 15 * 60


async def test_each_schedule_wakes_only_what_its_name_says(us, sooner):
    async def woken_by(subject):
        wake = sooner.backend.signals.wake = mock.AsyncMock(return_value=True)
        await sooner.sweep(subject)
        return {call.args[0].workflow for call in wake.call_args_list}

    await us.enrol("shopify")
    await us.state(MUG=0), await us.recount(), await sooner.make_due("check_listings")
    await (await OnEbay(sooner).place()).put()

    assert await woken_by(Swept.RECONCILIATIONS) == {names.RECONCILE_WORKFLOW}
    assert await woken_by(Swept.THE_REST) == {
        names.SHIP_WORKFLOW,
        names.SEND_LEVELS_WORKFLOW,
        names.CHECK_LISTINGS_WORKFLOW,
    }


async def test_a_lasting_run_of_any_kind_is_ended_if_it_hangs(namespace, sooner, monkeypatch):
    async def all_are_found():
        found.update(await broken_runs.find(sooner.temporal, ago()))
        return len(found) == len(lasting)

    monkeypatch.setattr(broken_runs, "MOST_TASK_ATTEMPTS", 0)
    found, lasting = {}, [wakeups.recount(), wakeups.send_levels("ebay"), wakeups.ship_line("ebay")]
    await sooner.backend.signals.wake_all([*lasting, wakeups.poll(ChannelRef("shop"))])

    await eventually(all_are_found)
    assert set(found) == {each.workflow for each in lasting}
