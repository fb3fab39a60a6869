"""invalid_grant: from one seller, or from many at once."""

import asyncio

import pytest
from temporalio.exceptions import ApplicationError

from db.lifecycle import auth_failures
from domain.polling.tiers import Tier
from domain.work import TierTick, names
from simulator.ebay.market import Fault
from tests.harness import ago, eventually, instant
from tests.refusals import announced, counted, due_rechecks, states, try_parked

FLEET = [f"shop-{number}" for number in range(8)]


async def poll_all(sooner, keys, customer=None):
    for key in keys:
        await sooner.connect(key, customer=customer or key)
        await sooner.poll(key)


async def revoke_all(sooner, ebay, keys, customer=None):
    for key in keys:
        ebay.revoke(ebay.refresh_token(key))
    await poll_all(sooner, keys, customer)


async def park_under_other_keys(start, ebay, keys):
    """Returns a Sooner that has the right ones."""
    ebay.client_id = "another-keyset"
    await poll_all(await start(ebay__client_id=ebay.client_id), keys)
    ebay.client_id = ebay.tokens_are_of
    return await start()


async def test_many_at_once_are_our_fault_and_park_nobody_for_good(start, ebay):
    ebay.client_id = "another-keyset"
    wrong = await start(ebay__client_id=ebay.client_id)
    for key in FLEET:
        await wrong.connect(key, customer=key)

    await asyncio.gather(*(wrong.poll(key) for key in FLEET))

    assert sorted(await states(wrong)) == ["connected"] * 4 + ["needs_attention"] * 4
    assert "credentials of 8 channels at once" in (await wrong.faults())["platform ebay"]
    ebay.client_id = ebay.tokens_are_of
    right = await start()
    assert len(await try_parked(right)) == 4
    due = await right.polls.find_due_channels(TierTick(Tier.ACTIVE))
    assert [(await right.poll_if_due(p.channel)).outcome for p in due.polls] == ["polled"] * 8
    assert "platform ebay" not in await right.faults()


async def test_a_wave_is_tried_again_slowly_and_its_dead_tokens_are_parked_after_it(sooner, ebay):
    ebay.tokens_are_of = "a fault of eBay's own"
    await poll_all(sooner, FLEET)
    assert instant((await sooner.channel(FLEET[-1]))["next_poll_at"]) > ago(seconds=-30)
    assert await due_rechecks(sooner) == []
    assert [await try_parked(sooner) for _ in range(2)] == [FLEET[:4]] * 2
    assert await states(sooner) == ["needs_attention"] * 4 + ["connected"] * 4
    assert (await announced(sooner), await announced(sooner, "channel.needs_attention")) == (8, 4)

    ebay.tokens_are_of = ebay.client_id
    for key in (FLEET[3], FLEET[-1]):
        ebay.revoke(ebay.refresh_token(key))
    await poll_all(sooner, FLEET[4:])
    await try_parked(sooner)
    await poll_all(sooner, FLEET)

    assert await states(sooner) == (["connected"] * 3 + ["needs_attention"]) * 2
    assert (await announced(sooner), await try_parked(sooner)) == (8 + 3, [])
    assert await counted(sooner) == {"upheld": 4 + 2, "excused": 4 + 8 + 1, "overturned": 3}


async def test_one_customer_who_revokes_many_accounts_restarts_nobody(sooner, ebay):
    for number in range(6):
        await revoke_all(sooner, ebay, [f"dead-{number}"])
        await poll_all(sooner, [f"well-{number}-{n}" for n in range(2)])

    await revoke_all(sooner, ebay, FLEET, customer="leaving")

    assert await states(sooner) == ["needs_attention"] * 14 + ["connected"] * 12
    assert (await announced(sooner), await try_parked(sooner)) == (26, [])
    assert "platform ebay" not in await sooner.faults()


async def test_a_paused_channel_stays_parked_until_it_is_resumed_and_works(sooner, ebay):
    ebay.tokens_are_of = "a fault of eBay's own"
    await poll_all(sooner, FLEET[:1])
    await sooner.patch(FLEET[0], mode="paused")
    await poll_all(sooner, FLEET[1:])
    ebay.tokens_are_of = ebay.client_id

    assert await try_parked(sooner) == FLEET[1:4]
    assert await states(sooner) == ["needs_attention"] + ["connected"] * 7

    await sooner.patch(FLEET[0], mode="live")
    assert (await try_parked(sooner), await states(sooner)) == (FLEET[:1], ["connected"] * 8)


async def test_tokens_long_dead_do_not_come_back_as_a_wave_under_new_keys(start, ebay):
    old = await start()
    for key in FLEET:
        await revoke_all(old, ebay, [key])
        await old.sql("UPDATE credentials SET refused_at = refused_at - interval '1 day'")
    ebay.client_id = ebay.tokens_are_of = "another-keyset"
    new = await start(ebay__client_id=ebay.client_id)

    assert [await try_parked(new) for _ in range(2)] == [FLEET, []]

    assert (await states(new), await announced(new)) == (["needs_attention"] * 8, 8)
    assert "platform ebay" not in await new.faults()


async def test_tries_without_a_verdict_back_off_and_are_given_up(start, ebay):
    sooner = await park_under_other_keys(start, ebay, ["shop"])
    ebay.faults["token"].extend([Fault.SERVER_ERROR] * 100)

    await try_parked(sooner)
    wait = await sooner.scalar("SELECT retry_at - now() FROM credentials")
    tries = 1
    while await try_parked(sooner):
        tries += 1

    assert (200 < wait.total_seconds() <= 256, tries) == (True, auth_failures.MOST_TRIES)
    assert await counted(sooner) == {"upheld": 1, "given_up": 1}


async def test_the_workers_try_a_parked_channel_and_then_poll_it(namespace, start, ebay):
    sooner = await park_under_other_keys(start, ebay, ["shop"])
    ebay.sell("shop")

    async with sooner.working():
        tick = TierTick(Tier.ACTIVE)
        await sooner.temporal.execute_workflow(
            names.TIER_WORKFLOW, tick, id="tick", task_queue=names.POLL_QUEUE
        )
        await eventually(sooner.orders)

    assert await sooner.event_types("channel.") == [
        "channel.connected",
        "channel.needs_attention",
        "channel.connected",
    ]


async def test_dead_tokens_among_more_that_work_are_parked(sooner, ebay):
    dead = [f"dead-{number}" for number in range(6)]
    for key, *healthy in zip(dead, *([f"{n}-{k}" for k in dead] for n in "xy"), strict=True):
        ebay.revoke(ebay.refresh_token(key))
        await poll_all(sooner, [key, *healthy])

    assert await states(sooner) == ["needs_attention"] * 6 + ["connected"] * 12


async def test_a_few_that_work_hide_no_refused_fleet_until_a_day_has_passed(sooner, ebay):
    for key in FLEET:
        ebay.revoke(ebay.refresh_token(key))

    await poll_all(sooner, [*FLEET, *"abcdef", *FLEET])

    assert await states(sooner) == ["connected"] * 6 + ["needs_attention"] * 4 + ["connected"] * 4
    await sooner.sql("UPDATE credentials SET refused_at = refused_at - interval '25 hours'")
    await poll_all(sooner, FLEET)
    assert await states(sooner) == ["connected"] * 6 + ["needs_attention"] * 8


async def test_even_a_lone_channel_gets_another_try_under_other_keys_unless_it_was_revoked(
    start, ebay
):
    right = await start()
    ebay.sell("gone")
    await poll_all(right, ["gone"])
    ebay.access_tokens.clear()
    ebay.client_id = "another-keyset"
    wrong = await start(ebay__client_id=ebay.client_id)
    await poll_all(wrong, ["gone", "lone"])
    await wrong.deliver(ebay.withdraw_access("gone"))
    await wrong.polls.find_due_channels(TierTick(Tier.ACTIVE))
    assert await states(wrong) == ["needs_attention"] * 2

    ebay.client_id = ebay.tokens_are_of
    assert await try_parked(right) == ["lone"]

    assert await states(right) == ["needs_attention", "connected"]


async def test_doctor_tells_of_keys_that_ebay_refuses_before_any_channel_is_overdue(start, ebay):
    sooner = await start(ebay__client_secret="wrong")
    await sooner.connect()
    for _ in range(3):
        with pytest.raises(ApplicationError):
            await sooner.poll()
    await sooner.post_webhook(ebay.delete_account("somebody"))
    await sooner.backend.intake.report_counts()

    told = (await sooner.command("doctor")).stdout

    assert "keep failing for 1 channel (shop): eBay refused SOONER_EBAY__CLIENT_ID" in told
    assert "1 webhook could not be verified" in told
