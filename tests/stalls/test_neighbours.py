"""What is locked, large or dead keeps only itself waiting."""

import asyncio
import itertools
from contextlib import AsyncExitStack
from datetime import timedelta

import pytest

from cli.imports import loading, progress
from db.outbox import feed
from db.reporting import heartbeats
from domain.intake.inbox import lane_of
from domain.orders import FoundBy
from domain.work import PollOutcome
from simulator.ebay.orders import Item
from simulator.shopify.goods import Product
from simulator.woocommerce.goods import Order as WooOrder
from tests.harness import eventually


async def test_a_visit_waits_for_no_locked_channel_and_is_not_lost(sooner, ebay, locked):
    for key in ("locked", "free"):
        await sooner.connect(key)
        await sooner.poll(key)
    sale = ebay.sell("locked")

    async with locked("locked"):
        assert sum(await asyncio.gather(*(sooner.visit() for _ in range(12)))) == 2
        assert (await sooner.poll_if_due("free")).outcome is PollOutcome.POLLED
    await sooner.poll_if_due("locked")

    assert (await sooner.order(sale))["found_by"] == FoundBy.VISIT
    assert (await sooner.poll_if_due("locked")).outcome is PollOutcome.NOT_DUE


async def test_a_lane_passes_over_a_locked_shop_and_keeps_its_order(sooner, shopify, locked):
    stuck, names = shopify.shop("stuck"), (f"shop-{n}" for n in itertools.count())
    name = next(n for n in names if lane_of(f"{n}.myshopify.com") == lane_of(stuck.domain))
    for key in ("stuck", name):
        await sooner.connect_shop(key)

    async with locked("stuck"):
        await sooner.send(stuck.add(product := Product()), stuck.set_stock(product, 7))
        await sooner.deliver(shopify.shop(name).add(Product()))
        assert len(await sooner.products(name)) == 1
        assert {(row["state"], row["tries"]) for row in await sooner.rows(shop=stuck.domain)} == {
            ("pending", 0)
        }
    await sooner.drain()

    assert await sooner.quantities("stuck") == [7]


async def test_webhooks_are_taken_while_every_other_connection_is_in_use(sooner, shop, stand_ins):
    await sooner.connect_woo("woo")
    woo = stand_ins.woocommerce.shop("woo")

    async with AsyncExitStack() as held:
        for _ in range(sooner.services.settings.database_pool_size):
            await held.enter_async_context(sooner.services.db.transaction())
        await sooner.send(shop.add(Product()), woo.place(WooOrder()))

    assert {row["platform"] for row in await sooner.rows()} == {"shopify", "woocommerce"}


async def test_waiting_readers_read_nothing_until_there_is_an_event(sooner, monkeypatch):
    reads, read = [], feed.read_numbered

    async def counted(*arguments):
        reads.append(found := await read(*arguments))
        return found

    monkeypatch.setattr(feed, "read_numbered", counted)
    readers = asyncio.gather(*(sooner.get("/v1/events", wait=60) for _ in range(101)))
    await eventually(lambda: len(reads) == 101)

    await sooner.connect()

    assert {len(page["items"]) for page in await readers} == {1}
    assert len(reads) == 202


@pytest.mark.parametrize("dry_run", [False, True])
async def test_orders_go_on_during_a_load_and_are_let_in_after(
    sooner, ebay, tmp_path, monkeypatch, dry_run
):
    await sooner.connect(portfolio_only=True)
    await sooner.poll()
    sale, loop = ebay.sell("shop", Item(sku="MUG")), asyncio.get_running_loop()
    (file := tmp_path / "portfolio.csv").write_text("channel,product,sku\nshop,mug,MUG")
    load, seen = loading.load_portfolios, []

    async def poll():
        await sooner.poll()
        seen.append((await sooner.order(sale))["skip_reason"])

    async def load_and_stay_open(*arguments, **options):
        await load(*arguments, **options)
        await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(poll(), loop))

    monkeypatch.setattr(loading, "load_portfolios", load_and_stay_open)
    monkeypatch.setattr(progress, "LINE_EVERY_SECONDS", 0)
    result = await sooner.command("import", "portfolio", file, *["--dry-run"] * dry_run)

    assert seen == ["not_in_portfolio"]
    assert "that they let in: 1." in result.stdout
    assert "Portfolios: 100%" in result.stderr
    await sooner.refetch()
    assert (await sooner.order(sale))["imported"] is not dry_run


async def test_shops_that_hang_take_no_slots_but_their_own(start, namespace, stand_ins, ebay):
    sooner = await start(concurrent_polls=1, woocommerce__timeout_seconds=300)
    host, hanging, release = stand_ins.woocommerce, [], asyncio.Event()

    async def hang(call):
        if call.shop != "alive":
            hanging.append(call.shop)
            await release.wait()

    async def hurry(customers):
        await asyncio.gather(*map(sooner.visit, customers))

    for key in (dead := [f"dead-{number}" for number in range(20)]) + ["alive"]:
        await sooner.connect_woo(key, customer=key)
    await sooner.sql("DELETE FROM jobs")
    await sooner.sql("UPDATE channels SET failures = 1 WHERE key = ANY(:dead)", dead=dead[1:])
    host.before_reply = hang
    host.shop("alive").place(WooOrder())

    async with sooner.working():
        await hurry(dead[1:])
        await eventually(lambda: hanging)
        await hurry(["alive"])
        await eventually(lambda: sooner.orders(channel="alive"))
        # Now the platform has no slot left at all.
        await hurry(dead[:1])
        await eventually(lambda: dead[0] in hanging)
        ebay.sell("seller")
        await sooner.api.put("/v1/channels/seller", json=sooner.ebay_channel("seller"))
        await eventually(lambda: sooner.orders(channel="seller"))
        assert len(hanging) == 2
        release.set()


async def test_one_holds_a_lease_until_it_stops_renewing(sooner):
    async def ask(renewed_at=None, seconds=3600):
        async with sooner.services.db.transaction() as tx:
            return await heartbeats.lease(tx, "relay", timedelta(seconds=seconds), renewed_at)

    first = await ask()
    assert await ask() is None
    assert (first := await ask(first))
    assert await ask(seconds=0)
    assert await ask(first) is None
