"""Whose turn it is, when calls are scarce or a shop hangs."""

import asyncio

from db.tables.of_inventory import URGENCY
from domain.inventory import levels
from simulator.ebay.market import Fault
from tests.harness import eventually
from tests.inventory.helpers import Wholesaler, written


async def spend(sooner, **counts):
    sets = ", ".join(f"{name} = {count}" for name, count in counts.items())
    await sooner.sql(f"UPDATE budgets SET {sets} WHERE name = 'ebay_trading'")


async def test_sell_outs_go_first_then_falls_and_the_likeliest_seller_before_the_rest(start):
    us = Wholesaler(await start(inventory__concurrency=1))
    us.sooner.backend.signals.wake_soon = lambda *_: None
    shops = {
        name: us.reseller("ebay", name, [sku]) for name, sku in zip("abcd", "RFSS", strict=True)
    }
    shops["a"].put_on_sale("R", 1)
    for reseller in shops.values():
        await us.connect(reseller, "RFS")
    await us.settle()
    shops["d"].sell("S")
    await us.hear_from(shops["d"])
    await us.state(R=9, F=2, S=0)

    for left in range(4):
        await spend(us.sooner, spent=4999)
        await us.later()
        assert [name for name in "dcba" if shops[name].writes] == list("dcba"[: left + 1])
        # None has raced for the one call, and lost.
        assert await us.sooner.sql("SELECT max(failures) FROM jobs") == [(0,)]


async def test_the_reserve_is_for_sell_outs_and_an_alert_says_when_it_is_too_small(us):
    shops = [await us.enrol("ebay", name) for name in "abc"]
    await spend(us.sooner, spent=4998, spent_unhurried=3500)

    await us.have(JUG=2)
    assert [written(each) for each in shops] == [[], [], []]
    await us.state(MUG=0)
    [progress] = await us.settle()

    assert sorted(each.shows()["MUG"] for each in shops) == [0, 0, 10]
    assert progress.note.trouble == "quota"
    assert "from 5,000 calls a day to at least 5,001" in (await us.findings())["inventory_quota"]
    await spend(us.sooner, day_started="day_started - interval '1 day'")
    await us.later()
    assert [each.shows() for each in shops] == [{"MUG": 0, "JUG": 2, "TEA": 10}] * 3


async def test_ebay_s_own_word_that_trading_is_spent_stops_only_that_api(us, ebay):
    by_hand, managed = await us.enrol("ebay"), await us.enrol("ebay-managed")
    ebay.faults["trading"].append(Fault.QUOTA)
    await us.have(MUG=0)
    await us.later()
    by_hand.sell("TEA")
    await us.hear_from(by_hand)

    assert (written(by_hand), written(managed)) == ([], [("MUG", 0)])
    assert len(await us.sooner.orders()) == 1
    await us.sooner.sql("UPDATE budgets SET next_at = now()")
    await us.later()
    assert written(by_hand) == [("MUG", 0)]


async def test_a_listing_s_last_revisions_of_the_day_are_kept_for_a_sell_out(us):
    reseller = await us.enrol("ebay")
    await us.have(MUG=9)
    await us.sooner.sql("UPDATE listings SET revisions = 225")

    await us.have(MUG=8)
    assert await us.standing() == ["revisions_spent"]
    await us.have(MUG=0)
    assert written(reseller) == [("MUG", 9), ("MUG", 0)]


async def test_the_night_s_check_leaves_half_of_the_calls_to_changes(us, ebay):
    await us.enrol("ebay")
    await spend(us.sooner, spent=1750, spent_unhurried=1750)
    before = len(ebay.calls)

    await us.overnight()

    assert len(ebay.calls) == before


async def test_shops_that_hang_hold_up_no_other(start, monkeypatch):
    monkeypatch.setattr("activities.sending_levels._SLOW_SECONDS", 0.1)
    us, release = Wholesaler(await start(inventory__concurrency=1)), asyncio.Event()
    us.sooner.backend.signals.wake_soon = lambda *_: None
    *_, well = [await us.enrol("woocommerce", name) for name in "abcd"]

    async def hang(call):
        if call.shop != well.name:
            await release.wait()

    us.sooner.stand_ins.woocommerce.before_reply = hang
    sending = asyncio.create_task(us.have(MUG=0))
    await eventually(lambda: well.writes)
    release.set()
    await sending


async def test_the_database_ranks_a_change_as_the_rule_does(sooner):
    pairs = "unnest(ARRAY[0, 1, 5]) should_show, unnest(ARRAY[NULL, -1, 0, 1, 9]) shows"
    ranked = await sooner.sql(f"SELECT should_show, shows, {URGENCY} FROM {pairs}")

    assert [rank for *_, rank in ranked] == [
        levels.urgency(should, shows) for should, shows, _ in ranked
    ]
