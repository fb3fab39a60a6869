import json
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from temporalio.exceptions import ApplicationError

from domain.platforms import DailyLimit
from simulator.ebay.market import Fault
from simulator.ebay.orders import Item, new_sale
from tests.harness import ago


def minutes(seconds):
    return round(seconds / 60)


async def load_history(sooner, tmp_path, *orders):
    lines = [
        {
            "channel": "shop",
            "imported_at": (placed + timedelta(minutes=wait)).isoformat(),
            "payload": new_sale(9000 + number, "shop", [Item()], placed, paid=True).payload,
        }
        for number, (placed, wait) in enumerate(orders)
    ]
    (tmp_path / "past.jsonl").write_text("\n".join(map(json.dumps, lines)))
    assert (await sooner.command("import", "orders", tmp_path / "past.jsonl")).exit_code == 0


def march(day, hour):
    return datetime(2025, 3, day, hour, tzinfo=UTC)


async def test_the_wait_is_grouped_by_tier_and_period(sooner, tmp_path):
    await sooner.connect(connected_at=march(1, 0) - timedelta(days=365))
    by_day = [(march(day, 6), wait) for day, wait in enumerate([10, 20, 30, 40, 140], start=2)]
    await load_history(sooner, tmp_path, (march(1, 17), 50), *by_day, (march(9, 18), 200))

    report = await sooner.get("/v1/reports/wait")

    assert [list(group.values()) for group in report["groups"]] == [
        [5, 1800, 6000, 8400, 1, "ebay", "active", "day"],
        [1, 12000, 12000, 12000, 1, "ebay", "active", "night"],
        [1, 3000, 3000, 3000, 0, "ebay", "quiet", "day"],
    ]
    assert report == json.loads((await sooner.command("report", "wait", "--json")).stdout)


async def test_a_split_compares_the_old_system_with_the_new(sooner, ebay, tmp_path):
    await sooner.connect()
    await load_history(sooner, tmp_path, (march(1, 12), 80))
    await sooner.poll()
    ebay.sell("shop", ago=timedelta(minutes=5))
    await sooner.poll()

    report = await sooner.get("/v1/reports/wait", split_at="2025-04-01")
    printed = (await sooner.command("report", "wait", "--split-at", "1 April 2025")).stdout

    assert minutes(report["before"]["overall"]["p50_seconds"]) == 80
    assert minutes(report["after"]["overall"]["p50_seconds"]) == 5
    before, after = printed.split("Placed from 2025-04-01", 1)
    assert "1 h 20 min" in before
    assert "another system" in before
    assert "5 min" in after


async def test_the_backlog_and_orders_not_to_ship_are_not_counted(sooner, ebay):
    await sooner.connect()
    backlog = ebay.sell("shop", ago=timedelta(days=3))
    await sooner.poll()
    ebay.sell("shop", paid=False)
    ebay.sell("shop").cancel(ebay.now())
    await sooner.poll()

    assert (await sooner.order(backlog))["imported"]
    assert (await sooner.get("/v1/reports/wait"))["groups"] == []


async def test_an_order_counts_for_the_tier_that_made_it_wait_and_for_its_finder(sooner, ebay):
    await sooner.connect(connected_at=ago(days=100))
    await sooner.poll()
    ebay.sell("shop", ago=timedelta(minutes=7))
    await sooner.visit()
    await sooner.poll_if_due()
    ebay.sell("shop", ago=timedelta(minutes=2))
    await sooner.poll()

    report = await sooner.get("/v1/reports/wait")

    assert {g["tier"]: minutes(g["max_seconds"]) for g in report["groups"]} == {
        "quiet": 7,
        "active": 2,
    }
    finders = {g["found_by"]: minutes(g["max_seconds"]) for g in report["by_found_by"]}
    assert finders == {"visit": 7, "schedule": 2}


async def test_the_time_that_a_buyer_takes_to_pay_is_no_wait(sooner, ebay):
    await sooner.connect()
    await sooner.poll()
    auction = ebay.sell("shop", paid=False, ago=timedelta(days=4))
    auction.pay(ago(minutes=3))

    await sooner.poll()

    assert minutes((await sooner.order(auction))["wait_seconds"]) == 3


async def test_revisit_measures_each_gap_across_failures(sooner, ebay):
    for key in ("early", "shop", "never"):
        await sooner.connect(key)
    await sooner.poll("early")
    await sooner.poll()
    for gap in (10, 30):
        await sooner.sql(
            "UPDATE channels SET last_polled_at = :at WHERE key = 'shop'", at=ago(minutes=gap)
        )
        ebay.faults["orders"].append(Fault.SERVER_ERROR)
        with pytest.raises(ApplicationError):
            await sooner.poll()
        await sooner.poll()

    worst, *others = (await sooner.get("/v1/reports/revisit"))["channels"]

    assert (worst["channel"], worst["polls"], worst["failures"]) == ("shop", 3, 2)
    assert [minutes(worst[f"{name}_seconds"]) for name in ("target", "mean_gap", "max_gap")] == [
        15,
        20,
        30,
    ]
    assert {c["channel"]: c["polls"] for c in others} == {"early": 1, "never": 0}
    limited = await sooner.get("/v1/reports/revisit", limit=1)
    assert (limited["channels_polled"], limited["channels"][0]["channel"]) == (3, "shop")
    assert len(limited["channels"]) == 1
    assert "20 min" in (await sooner.command("report", "revisit")).stdout


async def test_calls_agree_with_ebays_ledger_pages_and_failures_included(sooner, ebay):
    await sooner.connect()
    ebay.largest_page = 1
    ebay.sell("shop")
    ebay.sell("shop")
    await sooner.poll()
    await sooner.visit()
    ebay.faults["orders"].append(Fault.SERVER_ERROR)
    with pytest.raises(ApplicationError):
        await sooner.poll_if_due()

    calls, refreshes, *_ = (await sooner.get("/v1/reports/calls"))["budgets"]

    assert (calls["calls"], calls["limit"]) == (len(ebay.asked()), 100_000)
    assert calls["by_job"] == {"schedule": 4, "visit": 1}
    assert (refreshes["calls"], refreshes["limit"]) == (len(ebay.asked("token")), 50_000)
    assert "schedule 4, visit 1" in (await sooner.command("report", "calls")).stdout


@pytest.mark.parametrize(
    ("now", "started"),
    [("2026-01-10T07:59Z", "2026-01-09T08:00Z"), ("2026-07-10T07:00Z", "2026-07-10T07:00Z")],
)
def test_ebays_quota_day_starts_at_midnight_pacific(now, started):
    limit = DailyLimit("ebay", 1, ZoneInfo("America/Los_Angeles"))

    assert limit.day_started(datetime.fromisoformat(now)) == datetime.fromisoformat(started)
