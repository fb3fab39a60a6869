"""How visits and other requests meet in the database, whatever Temporal does."""

import asyncio

import pytest

from domain.orders import FoundBy
from domain.work import ChannelPoll, PollOutcome
from tests.harness import ago, eventually, hold_replies, instant


async def test_one_visit_wins_across_web_processes(start):
    webs = [await start() for _ in range(3)]
    await webs[0].connect("one")
    await webs[0].connect("two")
    await webs[0].connect("theirs", customer="other")

    answers = await asyncio.gather(*(web.visit() for web in webs * 5))

    assert sorted(answers) == [0] * 14 + [2]
    assert await webs[0].visit("other") == 1
    assert await webs[0].visit("stranger") == 0
    gates = (await webs[0].get("/v1/reports/calls"))["gates"]
    assert gates["visits"] == {"polled": 2, "in_cooldown": 14, "nothing_to_poll": 1}


async def test_the_cooldown_is_ten_minutes_from_the_visit_that_was_served(sooner):
    await sooner.connect()
    await sooner.visit()

    await sooner.sql("UPDATE visits SET served_at = :at", at=ago(minutes=9))
    assert await sooner.visit() == 0
    await sooner.sql("UPDATE visits SET served_at = served_at - interval '61 seconds'")
    assert await sooner.visit() == 1


async def test_a_slot_is_served_once(sooner, ebay):
    poll = ChannelPoll("shop", instant((await sooner.connect())["next_poll_at"]))

    outcomes = [(await sooner.polls.poll_channel(poll)).outcome for _ in range(2)]

    assert outcomes == [PollOutcome.POLLED, PollOutcome.NOT_DUE]
    assert len(ebay.asked()) == 1


@pytest.mark.parametrize(
    ("by", "fetches"), [(FoundBy.VISIT, 1), (FoundBy.PUSH, 2), (FoundBy.MANUAL, 2)]
)
async def test_during_a_fetch_a_visit_merges_and_others_fetch_again(sooner, ebay, by, fetches):
    await sooner.connect()
    release = hold_replies(ebay)
    poll = asyncio.create_task(sooner.poll_if_due())
    await eventually(ebay.asked)

    ebay.sell("shop")
    await sooner.request_poll(by=by)
    release.set()

    assert (await poll).again == (fetches == 2)
    await sooner.poll_if_due()
    await sooner.poll_if_due()
    # A poll by hand asks for two lists.
    assert len(ebay.asked()) == fetches + (by is FoundBy.MANUAL)
    assert [order["found_by"] for order in await sooner.orders()] == [by] * (fetches - 1)


async def test_an_attempt_given_up_for_dead_cannot_undo_its_successor(sooner, ebay):
    await sooner.connect()
    ebay.sell("shop")
    release = hold_replies(ebay)
    zombie = asyncio.create_task(sooner.poll_if_due())
    await eventually(ebay.asked)
    ebay.before_reply = None
    await sooner.poll_if_due()
    await sooner.request_poll(by=FoundBy.VISIT)
    before = await sooner.sql("SELECT * FROM channels")

    release.set()
    await zombie

    assert await sooner.sql("SELECT * FROM channels") == before
    assert await sooner.event_types() == ["order.imported"]
