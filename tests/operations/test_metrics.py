import re
from unittest import mock

import pytest
from prometheus_client.parser import text_string_to_metric_families

from cli.children import free_port
from db import retention
from runtime import watchdog
from tests.events.helpers import put_endpoint, send_due
from tests.harness import ROOT, SUPPORT_KEY, ago, bearer
from tests.monitors.helpers import notify, patrol, put_monitor, shelve


@pytest.fixture(autouse=True)
def never_reused():
    with mock.patch("web.metrics._REUSE", 0):
        yield


async def scrape(sooner):
    reply = await sooner.api.get("/metrics")
    return {
        (sample.name.removeprefix("sooner_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(reply.raise_for_status().text)
        for sample in family.samples
    }


async def trade(sooner, name):
    ebay, shop = sooner.stand_ins.ebay, sooner.stand_ins.shopify.shop(f"{name}-shop")
    await sooner.connect(name)
    await sooner.poll(name)
    ebay.sell(name)
    await sooner.poll(name)
    await sooner.connect_shop(f"{name}-shop")
    await sooner.deliver(shop.place(shop.order(payment="pending")))
    [code] = shelve(sooner.stand_ins.rakuten, 1, f"{name}:{{}}")
    await put_monitor(sooner, code, key=name)
    await patrol(sooner, name)
    sooner.stand_ins.rakuten.stock(code, in_stock=True)
    await patrol(sooner, name)
    await notify(sooner)
    await send_due(sooner)
    await watchdog.check(sooner.services)


async def test_they_tell_what_the_reports_do_in_no_more_series_as_the_fleet_grows(sooner):
    await put_endpoint(sooner)
    await trade(sooner, "first")
    before = await scrape(sooner)
    await trade(sooner, "second")

    after = await scrape(sooner)

    assert after.keys() == before.keys()
    assert after["channels", "ebay", "connected"] == after["watches", "urgent"] == 2
    assert after["funnel", "delivered", "orders", ""] == 2
    assert after["funnel", "skipped", "orders", "unpaid"] == 2
    assert after["funnel", "delivered", "restocks", ""] == 2
    assert after["webhooks_total", "applied"] == 2
    assert after["budget_calls", "ebay"] == after["calls_total", "ebay"] == 4
    assert after["order_wait_seconds", "ebay", "0.5", "active"] > 0
    assert after["deliveries_pending", "erp"] == 0


async def test_no_count_falls_when_its_hours_are_pruned(sooner):
    await sooner.connect()
    await sooner.poll()
    s = sooner.services

    await retention.prune_once(s.db, s.settings.retention, s.settings.polling, ago(days=-91))
    await sooner.poll()

    assert (await scrape(sooner))["calls_total", "ebay"] == 2


async def test_without_the_database_that_is_all_they_tell(start):
    sooner = await start(database_url=f"postgres://127.0.0.1:{free_port()}/gone")

    assert await scrape(sooner) == {("database_up",): 0}


async def test_the_shipped_rules_name_metrics_that_exist(sooner):
    named = set(re.findall(r"sooner_\w+", (ROOT / "deploy/prometheus/rules.yml").read_text()))

    declared = re.findall(r"# TYPE (\w+)", (await sooner.api.get("/metrics")).text)

    assert len(named) == 3
    assert named <= set(declared)


async def test_they_take_a_key_and_theirs_opens_nothing_else(start):
    sooner = await start(metrics_key=(key := "a-key-for-prometheus"))

    async def status(path, key):
        return (await sooner.api.get(path, headers=bearer(key))).status_code

    assert [await status("/metrics", each) for each in ("", SUPPORT_KEY, key)] == [401, 403, 200]
    assert await status("/v1/orders", key) == 403
    assert (await sooner.api.post("/sign-in", data={"key": key})).status_code != 303
