import json
from datetime import timedelta

import pytest

from tests.harness import ago

ORDERS = [
    ("a", "2026-03-13T10:00:00Z"),
    ("b", "2026-03-14T23:30:00Z"),
    ("a", "2026-03-15T01:00:00Z"),
]
CLEAN = "channel,placed_at\n" + "".join(f"{key},{at}\n" for key, at in ORDERS)


@pytest.fixture
async def simulate(start, tmp_path):
    sooner = await start(database_url="postgresql://127.0.0.1:1/none")

    async def run(*options, text=CLEAN):
        (tmp_path / "trace.csv").write_text(text)
        return await sooner.command("simulate", "trace.csv", *options)

    return run


async def test_one_policy_gives_its_figures_as_json(simulate):
    ran = await simulate(
        *("--channels", 50, "--from", "2026-03-14", "--policy", "adaptive"),
        *("--calls-per-day", 5000, "--json"),
    )

    score = json.loads(ran.stdout)
    assert (score["orders"], ran.stderr) == (2, "")
    assert 4900 < score["calls_per_day"] <= 5000
    assert list(score["wait_seconds"]) == ["mean", "p50", "p90", "p99", "max"]


async def test_all_three_are_printed_side_by_side_and_drawn(simulate, tmp_path):
    ran = await simulate("--plot", "wait.svg")

    assert [line.split()[0] for line in ran.stdout.splitlines()[3:6]] == [
        "hourly",
        "tiers",
        "adaptive",
    ]
    assert "adaptive, median" in (tmp_path / "wait.svg").read_text()


async def test_a_file_as_a_spreadsheet_saves_it_gives_the_same_figures(simulate):
    saved = (
        "\ufeffOrders in March;;\r\n\r\nPlaced At;Channel;Total\r\n15.03.2026 01:00; a ;3\r\n;;\r\n"
        "14.03.2026 23:30;b;4\r\n13.03.2026 11:00 +01:00;a;5\r\n"
    )

    assert (await simulate("--json", text=saved)).stdout == (await simulate("--json")).stdout != ""


async def test_it_tells_of_each_limit_that_the_fleet_would_meet(simulate):
    short = await simulate("--channels", 100, "--policy", "adaptive", "--calls-per-day", 600)
    large = await simulate("--channels", 6000, "--policy", "hourly")

    assert "cannot cover even the slowest interval" in short.stderr
    assert "from the budget ebay_refreshes, which allows the schedule 49,500" in large.stderr


async def test_what_cannot_be_replayed_is_refused_with_its_cause(simulate):
    for options, text, told in [
        ((), "channel,placed_at\n", "no orders"),
        ((), "channel,placed_at\na,01/02/2026\n", "Row 2, column placed_at"),
        ((), CLEAN + "a,2016-03-15\n", "limit of three years"),
        (("--channels", 1), CLEAN, "those of 2 channels"),
        (("--channels", 10**9), CLEAN, "over the limit"),
        (("--from", "2026-04-01"), CLEAN, "orders run from 2026-03-13 to 2026-03-15"),
        (("--from", "soon"), CLEAN, "--from"),
        (("--plot", "wait.txt"), CLEAN, "--plot"),
    ]:
        assert told in str((await simulate(*options, text=text)).exception)


async def test_without_a_file_it_replays_the_installations_own_orders(sooner, ebay):
    for key in ("busy", "idle", "closed"):
        await sooner.connect(key, connected_at=ago(days=90))
    for key, days in [("busy", 1), ("busy", 3), ("closed", 2)]:
        ebay.sell(key, ago=timedelta(days=days))
        await sooner.poll(key)
        await sooner.sql("UPDATE channels SET swept_at = NULL")
    await sooner.call("DELETE", "/v1/channels/closed", force=True)

    scores = json.loads((await sooner.command("simulate", "--json")).stdout)

    assert {score["orders"] for score in scores.values()} == {2}
    assert scores["adaptive"]["calls_per_day"] == pytest.approx(2 * 1440, 0.01)


@pytest.mark.parametrize("options", [(), ("--from", ago(days=2).isoformat())], ids=["all", "from"])
async def test_an_installation_that_is_new_today_can_be_replayed(sooner, ebay, options):
    await sooner.connect(connected_at=ago(minutes=5))
    ebay.sell("shop")
    await sooner.poll()

    ran = await sooner.command("simulate", "--policy", "adaptive", "--json", *options)

    assert json.loads(ran.stdout)["orders"] == 1
