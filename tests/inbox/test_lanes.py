import asyncio
import json
from datetime import UTC, datetime
from itertools import count
from unittest import mock

import pytest

from db import retention
from db.intake import inbox_batches, notices
from domain.errors import DatabaseUnavailable
from domain.intake.inbox import lane_of
from domain.work import Lane
from simulator.shopify.goods import Product
from tests.harness import ago, eventually, instant
from tests.inbox.helpers import refusing, skip_back_off, stock_webhook


@pytest.fixture
async def sooner(start):
    sooner = await start(inbox__tries=3, inbox__first_retry_seconds=600)
    await sooner.connect_shop()
    return sooner


async def announced_quantities(sooner):
    return [e["data"]["variants"][0]["quantity"] for e in await sooner.events("product.")]


async def until_dead(sooner):
    for _ in range(3):
        await skip_back_off(sooner)
        await sooner.drain()


async def test_ten_then_zero_ends_at_zero_when_the_first_fails_and_is_retried(sooner, shop):
    product = Product()
    ten, zero = stock_webhook(shop, product, 10, 1), stock_webhook(shop, product, 0, 2)

    async with refusing(sooner, '"quantity":10,'):
        await sooner.deliver(ten)
        await sooner.deliver(zero)
        assert [(r["state"], r["tries"]) for r in await sooner.rows()] == [
            ("pending", 1),
            ("pending", 0),
        ]
    await skip_back_off(sooner)
    await sooner.drain()

    [stored] = await sooner.products()
    assert (stored["variants"][0]["quantity"], stored["variants"][0]["available"]) == (0, False)
    assert await announced_quantities(sooner) == [10, 0]


async def test_a_failing_row_holds_back_its_own_resource_and_nothing_else(sooner, shop):
    bad = Product(title="Poison")
    sent = [stock_webhook(shop, Product(), n, 0) for n in range(1, 21)]
    sent[7:7] = [stock_webhook(shop, bad, 101, 1), stock_webhook(shop, bad, 102, 2)]

    async with refusing(sooner, "Poison"):
        await sooner.deliver(sent)

    assert await announced_quantities(sooner) == list(range(1, 21))
    failed, held = await sooner.rows(state="pending")
    assert (failed["tries"], held["tries"]) == (1, 0)
    assert failed["problem"].endswith("SQLSTATE P0001")


async def test_retries_back_off_and_the_lane_says_when_to_wake(sooner, shop):
    async with refusing(sooner, "mug"):
        await sooner.send(stock_webhook(shop, Product(), 1, 0))
        for delay in (600, 1800):
            await skip_back_off(sooner)
            before = datetime.now(UTC)
            progress = await sooner.inbox.drain_lane(Lane(lane_of(shop.domain)))
            [row] = await sooner.rows()
            assert delay <= (instant(row["retry_at"]) - before).total_seconds() < delay + 100
            assert delay - 100 < progress.again_in_seconds <= delay


async def test_a_dead_row_lets_the_rest_go_on_and_its_replay_changes_nothing(sooner, shop):
    product = Product()
    async with refusing(sooner, '"quantity":10,'):
        await sooner.deliver(stock_webhook(shop, product, 10, 1))
        with mock.patch.object(inbox_batches, "BATCH_ROWS", 1):
            await sooner.send(stock_webhook(shop, product, 0, 2))
            await until_dead(sooner)
    [dead] = (await sooner.get("/v1/inbox/dead"))["items"]
    assert (dead["tries"], dead["outcome"], await sooner.quantities()) == (3, "failed", [0])
    assert f"product:{product.id}" in (await sooner.command("inbox", "dead")).stdout

    assert await sooner.call("POST", "/v1/inbox/replay") == {"replayed": 1}
    await sooner.drain()

    assert await sooner.outcomes() == ["stale", "applied"]
    assert await announced_quantities(sooner) == [0]


async def test_the_command_replays_named_rows_or_all(sooner, shop):
    async with refusing(sooner, "mug"):
        await sooner.send([stock_webhook(shop, Product(), n, 0) for n in (1, 2, 3)])
        await until_dead(sooner)
    listed = json.loads((await sooner.command("inbox", "dead", "--json")).stdout)["items"]

    await sooner.command("inbox", "replay", listed[1]["id"])
    await sooner.drain()
    assert await sooner.quantities() == [2]
    assert "is done" in str((await sooner.command("inbox", "replay", listed[1]["id"])).exception)
    assert "no inbox row 99" in str((await sooner.command("inbox", "replay", 99)).exception)

    assert (await sooner.command("inbox", "replay")).stdout == "Rows to be tried again: 2.\n"
    await sooner.drain()
    assert await sooner.quantities() == [1, 2, 3]


@pytest.mark.parametrize("state", ["53100", "55P03", "57014", "40P01", "25006"])
async def test_trouble_in_the_database_costs_no_row_a_try(sooner, shop, state):
    await sooner.send(stock_webhook(shop, Product(), 1, 0))

    async with refusing(sooner, "mug", state):
        with pytest.raises(DatabaseUnavailable):
            await sooner.drain()

    assert [(row["state"], row["tries"]) for row in await sooner.rows()] == [("pending", 0)]


async def test_a_connection_cut_in_the_middle_of_a_batch_loses_and_doubles_nothing(sooner, shop):
    await sooner.send([stock_webhook(shop, Product(), n, 0) for n in (1, 2)])
    apply = notices.apply

    async def apply_then_cut(tx, *arguments):
        await apply(tx, *arguments)
        await tx.exec_driver_sql("SELECT pg_terminate_backend(pg_backend_pid())")

    with mock.patch.object(notices, "apply", apply_then_cut), pytest.raises(DatabaseUnavailable):
        await sooner.drain()
    await sooner.drain()

    assert [row["tries"] for row in await sooner.rows()] == [1, 1]
    assert await announced_quantities(sooner) == [1, 2]


async def test_a_second_attempt_waits_for_the_lane_instead_of_overtaking(sooner, shop):
    await sooner.send(stock_webhook(shop, Product(), 1, 0))
    lane = lane_of(shop.domain)
    blocked = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"

    async with sooner.services.db.transaction() as tx:
        await inbox_batches.take(tx, lane, datetime.now(UTC))
        second = asyncio.create_task(sooner.inbox.apply_batch(lane))
        await eventually(lambda: sooner.scalar(blocked))

    assert await second == (1, 0)


async def test_one_shops_backlog_takes_only_its_share_of_a_batch(sooner, shopify, shop):
    lane = lane_of(shop.domain)
    small = next(s for n in count() if lane_of((s := shopify.shop(f"s{n}")).domain) == lane)
    await sooner.connect_shop("small", small.domain)
    await asyncio.gather(*(sooner.send(stock_webhook(shop, Product(), 1, 0)) for _ in range(80)))
    await sooner.send(stock_webhook(small, Product(), 7, 0))

    with mock.patch.object(inbox_batches, "BATCH_ROWS", 60):
        assert await sooner.inbox.apply_batch(lane) == (31, 0)

    assert await sooner.quantities("small") == [7]
    states = [row["state"] for row in await sooner.rows(shop=shop.domain)]
    assert states == ["done"] * 30 + ["pending"] * 50


async def test_a_batch_is_bounded_in_bytes_but_always_has_a_row(sooner, shop):
    await sooner.send([stock_webhook(shop, Product(), 1, 0) for _ in range(3)])

    with mock.patch.object(inbox_batches, "BATCH_BYTES", 10):
        assert await sooner.inbox.apply_batch(lane_of(shop.domain)) == (1, 0)


async def test_done_rows_are_pruned_first_and_pending_ones_never(sooner, shop):
    product = Product()
    await sooner.deliver(shop.add(product)[0], shop.delete(product)[1], shop.emit("new/topic", {}))
    await sooner.send(shop.add(Product())[0])
    settings = sooner.services.settings

    async def left_after(days):
        await retention.prune_once(
            sooner.services.db, settings.retention, settings.polling, ago(days=-days)
        )
        tombstones = await sooner.scalar("SELECT count(*) FROM products")
        return [row["state"] for row in await sooner.rows()], tombstones

    assert await left_after(6) == (["done", "done", "ignored", "pending"], 1)
    assert await left_after(8) == (["ignored", "pending"], 1)
    assert await left_after(31) == (["pending"], 1)
    assert await left_after(38) == (["pending"], 0)


async def test_a_row_that_is_due_but_held_back_does_not_make_the_lane_spin(sooner, shop):
    product = Product()
    await sooner.send([stock_webhook(shop, product, n, n) for n in (1, 2)])
    await sooner.sql("UPDATE inbox SET retry_at = now() + (3 - 2 * id) * interval '1 hour'")

    progress = await sooner.inbox.drain_lane(Lane(lane_of(shop.domain)))

    assert progress.again_in_seconds > 3000
