"""Work can stop with no call failing. Alerts, the doctor and the overview must each say so."""

from datetime import timedelta

import pytest

from db.reporting import heartbeats
from domain.reporting.story import when
from tests.dashboard.helpers import read, sign_in
from tests.harness import ago, eventually
from tests.monitors.helpers import fates, look, notify, patrol, put_monitor, shelve
from tests.operations.test_alerts import check


async def overview(sooner):
    return await read(await sign_in(sooner), "/")


async def spend_the_scheduled_calls(start, **settings):
    """Returns when the quota is reset, too."""
    sooner = await start(ebay__calls_per_day=1000, ebay__visit_reserve=0.5, **settings)
    reset = sooner.services.platforms["ebay"].limits[0].day_ends(ago())
    if reset < ago(minutes=-7):
        pytest.skip("eBay's day is about to end")
    await sooner.connect()
    await sooner.poll()
    await sooner.sql("UPDATE budgets SET spent = 500, spent_unhurried = 500 WHERE name = 'ebay'")
    return sooner, reset


@pytest.mark.parametrize("policy", ["tiers", "adaptive"])
async def test_scheduled_calls_that_are_spent(namespace, start, pager, policy):
    sooner, reset = await spend_the_scheduled_calls(
        start, alerts__notify=pager.url(), polling__policy=policy
    )
    said = f"The day's calls for scheduled polls are spent. None runs until {when(reset)}."

    assert await check(sooner) == ["Sooner: budget running out"]
    assert pager.pages[0].message.splitlines()[:-1] == [f"platform ebay: {said}"]
    assert (await sooner.faults())["platform ebay"].startswith(said)
    assert "Is anything late? 1 platform out of scheduled calls" in await overview(sooner)

    await sooner.sql("UPDATE budgets SET day_started = day_started - interval '1 day'")
    assert await check(sooner) == ["Sooner, recovered: budget running out"]
    assert "Nothing is late" in await overview(sooner)


async def test_calls_that_last_until_the_days_final_ticks_are_no_fault(start):
    sooner, reset = await spend_the_scheduled_calls(start)

    async with sooner.services.db.transaction() as tx:
        early, late = [
            await sooner.services.checkup.status(tx, reset - timedelta(minutes=m)) for m in (6, 4)
        ]

    assert (early.spent_until, late.spent_until) == ({"ebay": reset}, {})


async def restock_refused_by(sooner, *refusing):
    pager = sooner.stand_ins.pager
    for target in refusing:
        pager.faults[target].extend([403] * 100)
    codes = shelve(sooner.stand_ins.rakuten, 1, in_stock=True)
    await put_monitor(sooner, *codes, notify=[pager.url("chat"), pager.url("mail")])
    await look(sooner)


async def retry(sooner, tries):
    """Until every notification has ended, or has been tried that often."""

    async def done():
        short = "due_at IS NOT NULL AND tries < :tries"
        due = f"UPDATE notifications SET due_at = now() WHERE {short} RETURNING target"
        targets = await sooner.sql(due, tries=tries)
        for (target,) in targets:
            await notify(sooner, target)
        return not targets

    await eventually(done)


@pytest.fixture
async def patient(namespace, start, pager):
    """It tries a notification again only when the test says so."""
    return await start(alerts__notify=pager.url(), alerts__first_retry_seconds=1000)


async def test_a_monitor_whose_every_target_refuses(patient, pager):
    await restock_refused_by(patient, "chat", "mail")
    await retry(patient, 3)
    assert await check(patient) == []

    await retry(patient, 4)
    assert await check(patient) == ["Sooner: targets refusing"]
    assert "The target answered 403." in (await patient.faults())["monitor cards"]
    assert "Is anything being dropped? 1 monitor reaching nobody" in await overview(patient)

    await retry(patient, 7)
    assert (await fates(patient), await check(patient)) == (["undeliverable"], [])
    pager.faults["mail"].clear()
    await look(patient)
    assert await check(patient) == ["Sooner, recovered: targets refusing"]


async def test_one_target_that_listens_is_enough(patient):
    await restock_refused_by(patient, "chat")
    await retry(patient, 7)

    assert (await fates(patient), await check(patient)) == (["delivered"], [])


@pytest.mark.parametrize("change", [{}, {"notify": []}, {"mode": "paused"}])
async def test_refusals_end_with_other_targets_or_a_pause(patient, pager, change):
    await restock_refused_by(patient, "chat", "mail")
    await retry(patient, 7)
    assert await check(patient) == ["Sooner: targets refusing"]

    same = {"notify": [pager.url("chat"), pager.url("mail")]} if change else {}
    await put_monitor(patient, "shop:1", **same | change)

    assert await check(patient) == ["Sooner, recovered: targets refusing"]


async def test_a_watch_that_is_no_longer_listed(sooner, rakuten, pager):
    [code] = shelve(rakuten, 1)
    await put_monitor(sooner, code, every_seconds=600)
    await patrol(sooner)
    del rakuten.listings[code]
    await patrol(sooner)
    assert await check(sooner) == []
    await sooner.sql(
        "UPDATE watches"
        " SET state = jsonb_set(state::jsonb, '{seen_at}', to_jsonb(now() - interval '1 hour'))"
    )
    await patrol(sooner)

    assert await check(sooner) == ["Sooner: watches overdue"]
    assert "no longer lists 1 item (shop:1)" in (await sooner.faults())["monitor cards"]
    assert "Is anything late? 1 watch overdue" in await overview(sooner)

    rakuten.stock(code)
    await patrol(sooner)
    assert await check(sooner) == ["Sooner, recovered: watches overdue"]


async def test_a_monitor_none_of_whose_watches_was_ever_listed(sooner, rakuten):
    await put_monitor(sooner, "shop:1", "shop:2")
    await patrol(sooner)

    assert await check(sooner) == ["Sooner: monitor failing"]
    assert "does not list 2 of its 2 watches" in (await sooner.faults())["monitor cards"]
    assert "Is anything late? 1 monitor failing" in await overview(sooner)

    rakuten.stock("shop:1")
    await patrol(sooner)
    assert await check(sooner) == ["Sooner, recovered: monitor failing"]


async def test_channels_of_a_stopped_tier_are_not_blamed_on_the_workers(sooner, pager):
    await sooner.connect()
    await sooner.sql("UPDATE channels SET next_poll_at = now() - interval '6 minutes'")
    async with sooner.services.db.transaction() as tx:
        await heartbeats.expect(tx, sooner.backend.checkup.schedules, ago(minutes=20))

    await check(sooner)

    (overdue,) = (page.message for page in pager.pages if "channels overdue" in page.title)
    assert "Their schedule has stopped" in overdue
    assert "add one" not in overdue
