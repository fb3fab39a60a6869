"""The overview says what the reports say, for each window."""

import re
from datetime import timedelta

import pytest

from db import retention
from domain.values import duration
from tests.dashboard.helpers import copy_rows, kill_a_row, open_desk, source
from tests.events.helpers import put_endpoint, send_due
from tests.harness import ago
from tests.monitors.helpers import look, put_monitor
from tests.shipments.helpers import OnEbay

WINDOWS = {"1h": timedelta(hours=1), "24h": timedelta(days=1), "7d": timedelta(days=7)}
# Just inside the start of each window, and one that is in none.
AGES = "(ARRAY[interval '58 min', '23 hours 58 min', '6 days 23 hours 58 min', '8 days'])[n]"


@pytest.fixture
async def a_week(sooner, ebay, shop, rakuten):
    await put_endpoint(sooner)
    await (await OnEbay(sooner, "seller").place()).ship()
    ebay.sell("seller", paid=False)
    await sooner.poll("seller")
    await sooner.connect_shop()
    await kill_a_row(sooner, shop)
    rakuten.stock("shop:1", in_stock=True)
    await put_monitor(sooner, "shop:1")
    await look(sooner)
    await look(sooner)
    await send_due(sooner)
    at = f"now() - {AGES}"
    waited = {"wait_seconds": "100 * n * n", "wait_counts": "true"}
    seen = {"first_seen_at": at, "platform_order_created_at": at}
    await copy_rows(
        sooner,
        "orders",
        4,
        "imported_at IS NOT NULL",
        platform_order_id="'old-' || n",
        **seen,
        **waited,
    )
    await copy_rows(
        sooner,
        "handovers",
        4,
        key="'order:ebay:old-' || n",
        first_seen_at=at,
        fate="(ARRAY['in_flight', 'undeliverable', 'expired', 'delivered'])[n]",
    )
    await copy_rows(sooner, "polls", 4, started_at=at, gap_seconds="1000 * n")
    await copy_rows(
        sooner, "polls", 3, started_at="now() - interval '5 hours' * n * n", gap_seconds="70 * n"
    )
    await copy_rows(
        sooner, "detections", 4, detected_at=at, fate="'dropped'", drop_reason="'resale'"
    )
    await copy_rows(sooner, "shipments", 4, key="'old-' || n", created_at=at)
    await sooner.sql(
        "INSERT INTO tallies "
        "SELECT date_trunc('hour', now()) - interval '30 hours', 'inbox', 'applied', 9"
    )
    s = sooner.services
    forever = s.settings.retention.model_copy(update={"polls_seconds": 10**7})
    while (await retention.prune_once(s.db, forever, s.settings.polling, ago())).more:
        pass
    assert await sooner.scalar("SELECT count(*) FROM poll_hours") > 3


@pytest.mark.usefixtures("a_week")
async def test_every_figure_is_its_report_s(sooner, desk, browser):
    means = set()
    for orders_waited, (window, length) in enumerate(WINDOWS.items(), 1):
        await desk.open(f"/?last={window}")
        since = (ago() - length).isoformat()
        wait, revisit, funnel, inbox, shipments = [
            await sooner.get(f"/v1/reports/{name}", since=since)
            for name in ("wait", "revisit", "funnel", "inbox", "shipments")
        ]
        orders, [tier], [channel], [monitor] = (
            funnel["orders"],
            revisit["tiers"],
            revisit["channels"],
            revisit["monitors"],
        )
        [endpoint] = (await sooner.get("/v1/endpoints"))["items"]
        budgets = [b for b in (await sooner.get("/v1/reports/calls"))["budgets"] if b["calls"]]
        never = sum(orders["dropped"].values())
        wanted = {
            "The wait": [wait["overall"]["orders"]],
            "Revisit": [
                *(
                    tier["channels"],
                    duration(tier["mean_gap_seconds"]),
                    duration(tier["target_seconds"]),
                    0,
                ),
                *(
                    monitor["watches"],
                    duration(monitor["mean_gap_seconds"]),
                    duration(monitor["every_seconds"]),
                    0,
                ),
            ],
            "Budgets": [each for b in budgets for each in (b["calls"], b["limit"] or "none")],
            "Orders": [
                orders["seen"],
                *orders["skipped"].values(),
                orders["imported"],
                orders["delivered"],
                orders["in_flight"],
                *[never] * bool(never),
            ],
            "Shipments": [
                shipments[name] for name in ("total", "confirmed", "pending", "failed", "withdrawn")
            ],
            "Restocks": [
                funnel["detected"],
                funnel["delivered"],
                funnel["in_flight"],
                *funnel["dropped"].values(),
            ],
            "Inbox": [inbox["pending"], "\u2013", inbox["waiting"], inbox["dead"]],
            "Endpoints": [endpoint["pending"], endpoint["failed"]],
        }

        for heading, figures in wanted.items():
            card = desk.page.locator(f"section:has(h2:text-matches('^{heading}'))")
            shown = await card.locator("td.n:not(:has(time)), dd, .legend small").all_inner_texts()
            assert [each.strip().split(" in all.")[0] for each in shown] == [
                f"{n:,}" if isinstance(n, int) else n for n in figures
            ], heading
        assert f"{inbox['outcomes'].get('applied', 0)} applied" in await desk.words()
        assert wait["overall"]["orders"] == orders_waited
        assert tier["mean_gap_seconds"] == pytest.approx(channel["mean_gap_seconds"])
        means.add(tier["mean_gap_seconds"])

        stages = await desk.page.locator(".funnel a").evaluate_all(
            "all => all.map(a => [a.innerText, a.getAttribute('href')])"
        )
        for count, rows in stages:
            told = re.search(
                r'class="(?:pager">\s*<span|empty")>(\S+)', await source(browser, rows)
            )
            assert told[1] == (count if count != "0" else "No"), rows
    assert len(means) == len(WINDOWS)


async def test_a_quota_that_is_all_but_spent_is_told_in_words(start, namespace, page):
    sooner = await start(
        ebay__calls_per_day=30, ebay__visit_reserve=0.9, polling__active_every_seconds=1
    )
    await sooner.connect()
    await copy_rows(sooner, "channels", 500, key="'more-' || n")

    async with open_desk(sooner, page) as desk:
        shown = await desk.open("/")

    assert (await sooner.get("/v1/reports/calls"))["stretched"]["ebay"]["quiet"] > 1000
    assert ("calls for scheduled polls are" in shown, "no calls" in shown, "times" in shown) == (
        True,
        True,
        False,
    )
