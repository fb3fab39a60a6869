"""invalid_grant: from one seller, or from many at once."""

import asyncio

import pytest
from temporalio.exceptions import ApplicationError

from domain.tiers import Tier
from domain.work import TierTick
from tests.harness import ago, instant

FLEET = [f"shop-{number}" for number in range(8)]


async def states(sooner):
    return [channel["state"] for channel in (await sooner.get("/v1/channels"))["items"]]


async def poll_all(sooner, keys):
    for key in keys:
        await sooner.connect(key)
        await sooner.poll(key)


async def test_many_at_once_are_our_fault_and_park_nobody_for_good(start, ebay):
    ebay.client_id = "another-keyset"
    wrong = await start(ebay__client_id=ebay.client_id)
    for key in FLEET:
        await wrong.connect(key)

    await asyncio.gather(*(wrong.poll(key) for key in FLEET))

    assert await states(wrong) == ["connected"] * 8
    assert "tokens of 8 sellers at once" in (await wrong.faults())["platform ebay"]
    ebay.client_id = ebay.tokens_are_of
    right = await start()
    due = await right.polls.find_due_channels(TierTick(Tier.ACTIVE))
    assert [(await right.poll_if_due(p.channel)).outcome for p in due.polls] == ["polled"] * 8
    assert "platform ebay" not in await right.faults()


async def test_a_wave_is_tried_again_slowly_and_its_dead_tokens_are_parked_after_it(sooner, ebay):
    ebay.tokens_are_of = "a fault of eBay's own"
    await poll_all(sooner, FLEET)
    assert instant((await sooner.channel(FLEET[-1]))["next_poll_at"]) > ago(seconds=-30)
    assert (await sooner.event_types("channel.")).count("channel.connected") == 8 + 4

    ebay.tokens_are_of = ebay.client_id
    ebay.revoke(ebay.refresh_token(FLEET[-1]))
    await poll_all(sooner, FLEET)

    assert await states(sooner) == ["connected"] * 7 + ["needs_attention"]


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

    assert set(await states(sooner)) == {"connected"}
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

    await right.polls.find_due_channels(TierTick(Tier.ACTIVE))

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
