import asyncio
import time
from datetime import timedelta
from itertools import pairwise
from unittest import mock

import pytest

from db.quotas import rate_limiter
from db.quotas.rate_limiter import SharedRateLimiter
from domain.budgets import GapLimit, Priority, Waiter, next_up
from tests.harness import ago, eventually, hold_replies, instant
from tests.monitors.helpers import patrol, put_monitor, shelve

LIMIT = GapLimit("rakuten", gap_seconds=1.5, batch_wait_limit_seconds=60)

pytestmark = pytest.mark.usefixtures("namespace")


def chosen(*, held, **waited):
    now = ago()
    waiters = [
        Waiter(n, n.startswith("urgent"), now - timedelta(seconds=s)) for n, s in waited.items()
    ]
    return next_up(waiters, LIMIT, held=held, at=now)


def test_whose_turn_it_is():
    assert chosen(held=False, batch_a=5, batch_b=9) == "batch_b"
    assert chosen(held=False, batch=59, urgent=0) == "urgent"
    assert chosen(held=True, batch=59) is None
    assert chosen(held=True, batch=60, urgent=1) == "batch"
    assert chosen(held=True, urgent_a=1, urgent_b=2) == "urgent_b"
    assert chosen(held=True, batch=600, urgent=17) == "urgent"
    assert chosen(held=True, batch=60, **{f"urgent{n}": n * 1.5 for n in range(20)}) == "batch"


def shops_asked(rakuten):
    return "".join(call.asked["itemCode"][0] for call in rakuten.calls)


async def waiting(sooner, count):
    async def are_there():
        return await sooner.scalar("SELECT count(*) FROM turn_waiters") == count

    await eventually(are_there)


async def acquire(sooner, job, name="rakuten", **fields):
    return await sooner.api.post(f"/v1/budgets/{name}/acquire", json={"job": job, **fields})


async def test_the_gap_holds_across_workers_and_every_call_is_counted_by_job(start, rakuten):
    workers = [await start(rakuten__call_gap_seconds=0.25) for _ in range(2)]
    await put_monitor(workers[0], *shelve(rakuten, 3), key="a", priority="batch")
    books = shelve(rakuten, 2, "45210000{:05}")
    await put_monitor(workers[0], *books, key="b", priority="batch", source="rakuten_books")
    began = ago()

    await asyncio.gather(patrol(workers[0], "a"), patrol(workers[1], "b"))

    # A lower bound, which a slow machine can only make easier to meet.
    assert (ago() - began).total_seconds() >= 4 * 0.25
    budgets = {b["budget"]: b for b in (await workers[0].get("/v1/reports/calls"))["budgets"]}
    assert budgets["rakuten"]["by_job"] == {"a": 3, "b": 2}


async def test_batch_work_yields_for_the_whole_of_an_urgent_patrol(sooner, rakuten):
    # Each answer takes longer than the gap, so there is a free turn between any two calls.
    rakuten.latency_seconds = 0.1
    await put_monitor(sooner, *shelve(rakuten, 5, "u:{}"), key="urgent")
    await put_monitor(sooner, *shelve(rakuten, 2, "b:{}"), key="batch", priority="batch")
    urgent = asyncio.create_task(patrol(sooner, "urgent"))
    await eventually(lambda: rakuten.calls)

    await asyncio.gather(urgent, patrol(sooner, "batch"))

    assert shops_asked(rakuten) == "uuuuubb"


async def test_a_batch_job_that_has_waited_its_limit_gets_one_call(sooner, rakuten):
    await put_monitor(sooner, *shelve(rakuten, 1, "u:{}"), key="urgent")
    release = hold_replies(rakuten)
    urgent = asyncio.create_task(patrol(sooner, "urgent"))
    await eventually(lambda: rakuten.calls)
    asking = [asyncio.create_task(acquire(sooner, "crawler")) for _ in range(3)]
    await waiting(sooner, 3)

    await sooner.sql("UPDATE turn_waiters SET since = since - interval '60 seconds'")
    await eventually(lambda: any(task.done() for task in asking))
    late = await acquire(sooner, "another", timeout_seconds=0.3)

    assert (late.status_code, sum(task.done() for task in asking)) == (429, 1)
    release.set()
    await urgent
    assert [reply.status_code for reply in await asyncio.gather(*asking)] == [200] * 3


async def test_urgent_jobs_take_turns_call_by_call(sooner):
    limit = GapLimit("rakuten", gap_seconds=0.2, batch_wait_limit_seconds=60)
    a, b = (SharedRateLimiter(sooner.services.db, limit, job, Priority.URGENT) for job in "ab")
    await a.take()
    await a.hold_off(600)
    asking = []
    for job in (a, a, a, b, b):
        asking.append(asyncio.create_task(job.take()))
        await waiting(sooner, len(asking))
    await sooner.sql("CREATE TABLE served (id serial, job text, ticket text)")
    await sooner.sql("""
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN INSERT INTO served (job, ticket) VALUES (OLD.job, OLD.ticket); RETURN OLD; END'
    """)
    await sooner.sql(
        "CREATE TRIGGER t AFTER DELETE ON turn_waiters FOR EACH ROW EXECUTE FUNCTION note()"
    )

    await sooner.sql("UPDATE budgets SET next_at = now()")
    await asyncio.gather(*asking)

    served = await sooner.sql(
        "SELECT job FROM served GROUP BY job, ticket ORDER BY max(id) LIMIT 4"
    )
    assert "".join(job for (job,) in served) == "abab"


async def test_a_killed_workers_hold_and_place_run_out(sooner, rakuten, monkeypatch):
    monkeypatch.setattr(rate_limiter, "HOLD_LEASE_SECONDS", 0.5)
    await put_monitor(sooner, *shelve(rakuten, 1))
    release = hold_replies(rakuten)
    killed = asyncio.create_task(patrol(sooner))
    await eventually(lambda: rakuten.calls)
    killed.cancel()
    release.set()
    await sooner.sql("""
        INSERT INTO turn_waiters
        VALUES ('dead', 'rakuten', 'cards', true, '2020-01-01', now() + interval '0.5 s')
    """)

    assert (await acquire(sooner, "crawler", timeout_seconds=50)).status_code == 200


async def test_other_programs_get_their_turns_a_gap_apart(start):
    sooner = await start(rakuten__call_gap_seconds=0.3)
    booked = []

    for job in ("a", "b", "a"):
        assert instant((await acquire(sooner, job)).json()["granted_at"])
        booked.append(await sooner.scalar("SELECT next_at FROM budgets"))

    assert all((later - earlier).total_seconds() >= 0.3 for earlier, later in pairwise(booked))
    assert (await acquire(sooner, "a", "nothing")).status_code == 404


async def test_a_429_holds_everybody_off_for_a_second_gap(start, rakuten):
    sooner = await start(rakuten__call_gap_seconds=100)
    await put_monitor(sooner, *shelve(rakuten, 1))
    rakuten.faults.append(429)

    await patrol(sooner)

    assert await sooner.scalar("SELECT next_at FROM budgets") > ago(seconds=-150)


async def test_a_turn_that_a_stall_made_late_is_let_go_and_not_counted(sooner):
    job = SharedRateLimiter(sooner.services.db, GapLimit("rakuten", 0.2, 60), "job", Priority.BATCH)
    # The third look at the clock is the one after the sleep.
    stalls = iter([0, 0, 0.3])

    def clock():
        return time.monotonic() + next(stalls, 0)

    began = ago()
    with mock.patch.object(rate_limiter, "time", mock.Mock(monotonic=clock)):
        await job.take()

    assert await sooner.scalar("SELECT next_at FROM budgets") >= began + timedelta(seconds=0.4)
    assert await sooner.scalar("SELECT sum(total) FROM tallies") == 1


@pytest.mark.parametrize(("recorded", "gaps"), [(True, 1), (False, 2)])
async def test_a_call_that_is_not_known_to_have_left_keeps_a_second_gap(
    start, rakuten, monkeypatch, recorded, gaps
):
    sooner = await start(rakuten__call_gap_seconds=1000)
    await put_monitor(sooner, *shelve(rakuten, 1))
    if not recorded:
        monkeypatch.setattr(SharedRateLimiter, "sent", mock.AsyncMock())

    await patrol(sooner)

    next_at = await sooner.scalar("SELECT next_at FROM budgets")
    assert round((next_at - ago()).total_seconds() / 1000) == gaps


async def test_a_call_that_has_left_does_not_shorten_a_pause_that_another_asked_for(sooner):
    job = SharedRateLimiter(sooner.services.db, GapLimit("rakuten", 100, 60), "job", Priority.BATCH)
    booked = await job.take(until_sent=True)

    await job.hold_off(1000)
    await job.sent(booked)

    assert await sooner.scalar("SELECT next_at FROM budgets") > ago(seconds=-500)
