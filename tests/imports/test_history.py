import asyncio
import json
import os
from contextlib import asynccontextmanager
from datetime import timedelta

import pytest
from sqlalchemy import text

from cli.imports import past_orders
from cli.imports.options import whole
from tests.harness import ago


@pytest.fixture
async def load(sooner, tmp_path):
    await sooner.connect(connected_at=ago(days=400))

    async def load(*lines):
        (path := tmp_path / "orders.jsonl").write_text("\n\n".join(lines))
        return await sooner.command("import", "orders", path)

    return load


def line(sale, waited=timedelta(minutes=80), **changes):
    past = {"channel": "shop", "imported_at": str(sale.created_at + waited)}
    return json.dumps(past | {"payload": sale.payload} | changes)


async def test_past_orders_give_a_before_and_are_never_imported(sooner, ebay, load):
    sales = [ebay.sell("shop", ago=timedelta(days=days)) for days in (9, 5)]
    await load(line(sales[0]), line(sales[1], timedelta(hours=3)))
    await sooner.poll()
    ebay.sell("shop")
    await sooner.poll()

    report = await sooner.get("/v1/reports/wait", split_at=ago(days=1).isoformat())

    before, after = report["before"]["overall"], report["after"]["overall"]
    assert (before["orders"], before["over_2h"], after["orders"]) == (2, 1, 1)
    assert before["max_seconds"] == pytest.approx(3 * 3600, abs=1)
    assert {group["tier"] for group in report["before"]["groups"]} == {"quiet", "active"}
    assert [(await sooner.order(s))["skip_reason"] for s in sales] == ["handled_elsewhere"] * 2
    assert await sooner.event_types() == ["order.imported"]


async def test_an_order_that_both_systems_imported_is_pointed_out(sooner, ebay, load):
    sale = ebay.sell("shop")
    await sooner.poll()

    result = await load(line(sale))

    assert "Sooner had imported 1 more itself" in result.stdout
    assert (await sooner.order(sale))["imported"]


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"channel": "gone"}, "Line 3: there is no channel 'gone'"),
        ({"imported_at": "yesterday"}, "Line 3: imported_at: 'yesterday' is not a time"),
        ({"payload": {"orderId": "1"}}, "Line 3: payload: orderPaymentStatus"),
        ({"payload": "{"}, "Line 3: is not one whole JSON object"),
    ],
)
async def test_one_fault_is_named_and_nothing_is_loaded(sooner, ebay, load, changes, said):
    result = await load(line(ebay.sell("shop")), line(ebay.sell("shop"), **changes))

    assert said in result.output
    assert await sooner.orders() == []


async def test_a_late_fault_keeps_even_the_first_part_from_being_stored(
    sooner, ebay, load, monkeypatch
):
    monkeypatch.setattr(past_orders, "_READ_AT_ONCE", 1)

    result = await load(line(ebay.sell("shop")), line(ebay.sell("shop"), channel="none"))

    assert (result.exit_code != 0, await sooner.orders()) == (True, [])


async def test_no_channel_is_locked_between_the_parts(sooner, ebay, load, monkeypatch):
    monkeypatch.setattr(past_orders, "_STORED_AT_ONCE", 1)
    free = []

    @asynccontextmanager
    async def transaction(services, dry_run):
        async with services.db.transaction() as tx:
            free.append(await tx.scalar(text("SELECT key FROM channels FOR UPDATE SKIP LOCKED")))
        async with whole(services, dry_run) as tx:
            yield tx

    monkeypatch.setattr(past_orders, "whole", transaction)

    await load(*(line(ebay.sell("shop")) for _ in range(3)))

    assert (free, len(await sooner.orders())) == (["shop"] * 3, 3)


async def test_it_reads_from_a_pipe(sooner, ebay, load, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    writing = asyncio.to_thread(pipe.write_text, line(ebay.sell("shop")))

    result, _ = await asyncio.gather(sooner.command("import", "orders", pipe), writing)

    assert "Loaded 1 past orders" in result.stdout
