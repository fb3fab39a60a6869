import asyncio
import random
from collections import Counter
from datetime import timedelta

import pytest

from simulator.woocommerce.goods import Line, Order, now
from tests.harness import ago, eventually, hold_replies

STATUSES = {"completed": "shipped", "cancelled": "cancelled", "trash": "cancelled"}


async def settle(sooner, *sent):
    await sooner.deliver(*sent)
    await sooner.refetch()


def live_through(shop, chance):
    """One order's whole life, much of it within one second."""
    at = now() - timedelta(seconds=60)
    sent = [shop.place(order := Order(status="pending", created_at=at, modified_at=at))]
    steps = ["processing", *chance.choices(["note", "hold", "trash", "end"], k=3)]
    for step in steps[: chance.choice([0, 1, 2, 3, 4, 4])]:
        at += timedelta(seconds=chance.choice([0, 0, 1]))
        if order.status == "trash":
            order.status, order.modified_at = order.before_trash, at
            sent.append(shop.emit("order.restored", order.body()))
        elif step == "trash":
            sent.append(shop.trash(order))
        elif step == "note":
            sent.append(shop.edit(order, note=f"Note {len(sent)}", modified_at=at))
        elif order.status not in STATUSES:
            ends = {"hold": "on-hold", "end": chance.choice(["completed", "cancelled"])}
            sent.append(shop.edit(order, status=ends.get(step, step), modified_at=at))
    return sent


@pytest.mark.parametrize("seed", [1, 2])
async def test_with_half_of_the_webhooks_lost_each_order_arrives_once(sooner, shop, seed):
    chance, shop.dates_the_trash = random.Random(seed), False
    sent = [webhook for _ in range(40) for webhook in live_through(shop, chance)]
    arrivals = chance.sample(sent, len(sent) // 2) * 2
    chance.shuffle(arrivals)

    # The last third comes after the only poll, and so has nothing to repair what it breaks.
    third = len(arrivals) // 3
    for start in range(0, len(arrivals), 8):
        if start <= 2 * third < start + 8:
            await sooner.poll()
        await settle(sooner, arrivals[start : start + 8])

    stored = {order["platform_order_id"]: order for order in await sooner.orders()}
    imports = Counter(e["key"] for e in await sooner.events("order.imported"))
    assert len(stored) == 40
    for order in shop.orders.values():
        seen, ships = stored[order.order_id], order.status == "processing"
        assert seen["status"] == STATUSES.get(order.status, "open")
        assert (seen["buyer_note"] or "") == order.note
        assert seen["lines"][0]["quantity_to_ship"] == ships
        assert imports[seen["key"]] == seen["imported"] >= ships


async def test_a_late_webhook_of_the_same_second_imports_no_cancelled_order(sooner, shop):
    placed = shop.place(order := Order())
    await sooner.deliver(shop.edit(order, status="cancelled", modified_at=order.modified_at))

    await settle(sooner, placed)

    assert ((await sooner.order(order))["status"], await sooner.events()) == ("cancelled", [])


async def test_a_backlog_imports_nothing_that_its_later_rows_withdraw(sooner, shop):
    tied, trashed = Order(), Order()
    await settle(
        sooner,
        shop.place(tied),
        shop.edit(tied, status="cancelled", modified_at=tied.modified_at),
        shop.place(trashed),
        shop.trash(trashed),
    )

    assert [order["skip_reason"] for order in await sooner.orders()] == ["cancelled"] * 2


async def test_an_order_paid_within_its_first_second_is_settled_by_its_id(sooner, shop):
    await sooner.deliver(shop.place(order := Order(status="pending")))

    await settle(sooner, shop.edit(order, status="processing", modified_at=order.modified_at))

    assert await sooner.event_types() == ["order.imported"]
    assert shop.host.calls[-1].path == f"orders/{order.id}"


@pytest.mark.parametrize("how", ["poll", "refetch"])
async def test_a_fetch_that_a_webhook_of_its_second_overtook_is_repeated(sooner, shop, how):
    order = Order(status="pending")
    placed = shop.place(order)
    shop.edit(order, status="processing", modified_at=order.modified_at)
    if how == "refetch":
        await sooner.deliver(shop.emit("order.restored", order.body()))
    calls, release = len(shop.host.calls), hold_replies(shop.host)
    fetching = asyncio.create_task(getattr(sooner, how)())
    await eventually(lambda: len(shop.host.calls) > calls)

    await sooner.deliver(placed)
    release.set()
    await fetching
    assert await sooner.events() == []
    await sooner.make_due("refetch")
    await (sooner.poll_if_due() if how == "poll" else sooner.refetch())

    assert await sooner.event_types() == ["order.imported"]


async def test_the_trash_cancels_each_time_and_restoring_imports_nothing_anew(sooner, shop):
    await sooner.deliver(shop.place(order := Order()))
    for change in (shop.trash, shop.restore, shop.trash):
        await settle(sooner, change(order))

    kinds = ["imported", "cancelled", "updated", "cancelled"]
    assert await sooner.event_types() == [f"order.{kind}" for kind in kinds]


async def test_an_order_deleted_for_good_stays_cancelled_against_a_late_webhook(sooner, shop):
    placed = shop.place(order := Order())

    await settle(sooner, shop.delete(order))
    await settle(sooner, placed)

    assert ((await sooner.order(order))["skip_reason"], await sooner.events()) == ("cancelled", [])


async def test_a_refunded_item_is_not_shipped(sooner, shop):
    await settle(sooner, shop.place(order := Order([Line(quantity=3, refunded=1), Line()])))
    await sooner.poll()

    [event] = await sooner.events()
    assert [line["quantity_to_ship"] for line in event["data"]["lines"]] == [2, 1]
    assert event["data"]["platform_order_id"] == order.order_id


async def test_an_order_of_fees_alone_is_no_trouble_and_a_line_keeps_its_sku(sooner, shop):
    await sooner.deliver(shop.place(fees := Order([])), shop.place(order := Order()))
    order.lines[0].product.id, order.lines[0].product.sku = 0, None
    await sooner.poll()

    assert (await sooner.order(fees))["skip_reason"] == "nothing_to_ship"
    assert await sooner.outcomes() == ["applied"] * 2
    assert await sooner.event_types() == ["order.imported"]


async def test_an_order_held_for_its_status_is_imported_once_that_is_mapped(sooner, shop, start):
    long_ago = ago(days=10).replace(microsecond=0)
    await sooner.reconcile()
    await sooner.deliver(
        shop.place(order := Order(status="packing", created_at=long_ago, modified_at=long_ago))
    )
    assert (await sooner.order(order))["skip_reason"] == "unreadable"

    mended = await start(woocommerce__statuses__packing="processing")
    await mended.reconcile()
    await mended.refetch()

    assert await sooner.event_types() == ["order.imported"]
