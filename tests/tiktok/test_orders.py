import random
from contextlib import suppress

import pytest
from temporalio.exceptions import ApplicationError

from simulator.couriers import Chaos
from simulator.tiktok.errors import ApiError
from simulator.tiktok.orders import Order, Unit, now
from simulator.tiktok.webhooks import Courier
from tests.harness import eventually

RELEASED = "AWAITING_SHIPMENT"


async def story(sooner, order):
    told = await sooner.get("/v1/why", platform_order_id=order.id)
    return " ".join([told["summary"], *told["story"]])


async def fetch_on(sooner, *webhooks):
    await sooner.deliver(*webhooks)
    await sooner.refetch()


@pytest.fixture
async def sooner(sooner):
    await sooner.connect_tiktok()
    await sooner.poll()
    await sooner.sql("UPDATE channels SET added_at = now() - interval '1 day'")
    return sooner


async def test_an_order_is_imported_only_once_its_hold_has_ended(sooner, shop):
    order = Order([Unit(), Unit()])

    await fetch_on(sooner, shop.place(order))
    assert "may still cancel freely" in await story(sooner, order)
    assert await sooner.events() == []
    await fetch_on(sooner, shop.release(order))

    [event] = await sooner.events()
    assert (event["key"], event["data"]["found_by"]) == (f"order:tiktok:{order.id}", "push")
    assert [line["quantity_to_ship"] for line in event["data"]["lines"]] == [2]
    assert (event["data"]["ship_to"]["city"], event["data"]["cautions"]) == ("Exampleton", [])


@pytest.mark.parametrize("seen_on_hold", [True, False])
async def test_the_hold_is_no_part_of_the_wait(sooner, shop, seen_on_hold):
    shop.place(order := Order(created_at=now() - 3900))
    if seen_on_hold:
        await sooner.poll()
    shop.change(order, status=RELEASED, updated_at=now() + 1 if seen_on_hold else now() - 300)

    await sooner.poll()

    assert (await sooner.order(order))["wait_seconds"] == pytest.approx(
        0 if seen_on_hold else 300, abs=60
    )


@pytest.mark.parametrize(
    ("fields", "reason", "told", "alerts"),
    [
        (
            {"fulfillment_type": "FULFILLMENT_BY_TIKTOK"},
            "shipped_by_platform",
            "its own warehouse",
            0,
        ),
        ({"shipping_type": "TIKTOK"}, "needs_platform_label", "Somebody must still ship it", 1),
        ({"is_masked": True}, "masked_address", "if the address is shown", 1),
        ({"asks_to_cancel": True}, "cancel_requested", "if the cancellation is declined", 0),
        ({"shipping_type": "TIKTOK_DIGITAL"}, "nothing_to_ship", "needed shipping", 0),
        ({"status": "UNPAID"}, "unpaid", "once it is paid", 0),
    ],
)
async def test_what_is_not_ours_to_ship_says_why_and_is_imported_if_that_changes(
    sooner, shop, fields, reason, told, alerts
):
    shop.place(order := Order(**{"status": RELEASED} | fields))
    await sooner.poll()

    assert ((await sooner.order(order))["skip_reason"], told in await story(sooner, order)) == (
        reason,
        True,
    )
    assert (
        f'sooner_troubles{{kind="orders_unshippable"}} {alerts}'
        in (await sooner.api.get("/metrics")).text
    )

    usual = Order(status=RELEASED)
    shop.change(order, **{name: getattr(usual, name) for name in fields})
    await sooner.poll()
    assert await sooner.event_types() == ["order.imported"]


async def test_another_suppliers_order_that_needs_a_label_is_not_our_trouble(sooner, shop):
    await sooner.patch(portfolio_only=True)
    shop.place(order := Order(status=RELEASED, shipping_type="TIKTOK"))

    await sooner.poll()

    assert (await sooner.order(order))["skip_reason"] == "not_in_portfolio"


async def test_what_changes_after_the_import_is_announced_even_if_its_time_stays(sooner, shop):
    shop.place(order := Order([Unit(), Unit()], RELEASED, updated_at=now() - 3600))
    await sooner.reconcile()

    await fetch_on(sooner, shop.readdress(order, "7 New Road"))
    shop.ask_to_cancel(order)
    await sooner.poll()
    await fetch_on(sooner, shop.cancel(order, order.units[0]))
    await fetch_on(sooner, shop.change(order, shipping_type="TIKTOK"))

    moved, asked, fewer, masked = [event["data"] for event in await sooner.events("order.updated")]
    assert (moved["ship_to"]["line1"], asked["status"]) == ("7 New Road", "cancel_requested")
    assert (fewer["status"], fewer["lines"][0]["quantity_to_ship"]) == ("open", 1)
    assert (masked["ship_to"], masked["cautions"]) == (
        moved["ship_to"],
        ["needs_platform_label", "masked_address"],
    )


async def test_the_101st_order_is_found_though_the_list_shifts_as_it_is_read(sooner, shop, tiktok):
    orders = [Order(status=RELEASED, updated_at=now() - 400 + n) for n in range(205)]
    for order in orders:
        shop.place(order)
    moving = [orders[0], orders[150], orders[204]]

    async def shift(_call):
        if moving:
            shop.change(moving.pop())

    tiktok.before_reply = shift
    await sooner.poll()
    await sooner.poll()

    assert await sooner.event_types() == ["order.imported"] * 205


@pytest.mark.parametrize(
    "fault",
    [
        ApiError(36009003, "Internal error"),
        ApiError(99, "Something new", 400),
        {"code": 0, "data": None},
        {"code": 0, "data": {}},
        {"code": False, "data": {"total_count": 0}},
        {"data": {"orders": []}},
    ],
)
async def test_no_error_moves_the_cursor_whatever_its_http_status(sooner, shop, fault):
    cursor = await sooner.scalar(
        "UPDATE channels SET cursor = cursor - interval '1 h' RETURNING cursor"
    )
    shop.faults.append(fault)

    with pytest.raises(ApplicationError):
        await sooner.poll()

    assert await sooner.scalar("SELECT cursor FROM channels") == cursor
    assert (await sooner.channel())["state"] == "connected"


async def test_an_order_that_is_counted_and_not_sent_keeps_the_cursor_waiting(sooner, shop):
    cursor = await sooner.scalar(
        "UPDATE channels SET cursor = cursor - interval '1 h' RETURNING cursor"
    )
    shop.faults.append({"code": 0, "data": {"total_count": 1}})

    await sooner.poll()

    assert await sooner.scalar("SELECT cursor FROM channels") == cursor


async def test_a_list_that_goes_round_in_a_circle_is_given_up(sooner, shop):
    shop.faults += [{"code": 0, "data": {"orders": [], "next_page_token": "again"}}] * 3

    with suppress(ApplicationError):
        await sooner.poll()

    assert "led back to a page" in (await sooner.channel())["last_error"]


async def test_with_half_the_webhooks_lost_each_order_arrives_once_and_is_shipped_once(
    namespace, start, tiktok
):
    sooner, shop = await start(public_url="https://sooner.test"), tiktok.shop("busy")
    chaos = Chaos(dropped=0.5, duplicated=1, late=1, latest_seconds=0.3)
    tiktok.courier, chance = Courier(sooner.api, chaos=chaos), random.Random(1)
    orders = [Order([Unit(), Unit()]) for _ in range(24)]
    kept, regretted = orders[:18], orders[18:]

    async def settle():
        await tiktok.courier.finish()
        await sooner.call("POST", "/v1/channels/busy/poll")

    async def all_are(status, some):
        told = {order["platform_order_id"]: order["status"] for order in await sooner.orders()}
        return all(told.get(order.id) == status for order in some)

    async with sooner.working():
        await sooner.connect_tiktok("busy")
        await eventually(lambda: len(shop.subscriptions) == 6)
        for order in orders:
            shop.place(order)
        await settle()
        await eventually(lambda: all_are("open", orders))
        assert await sooner.events() == []

        for order in chance.sample(orders, len(orders)):
            (shop.release if order in kept else shop.cancel)(order)
        await settle()

        async def all_are_imported():
            return len(await sooner.orders(imported=True)) == len(kept)

        await eventually(all_are_imported)
        for number, order in 2 * list(enumerate(kept)):
            parcel = {
                "order": f"order:tiktok:{order.id}",
                "carrier": "ups",
                "tracking_number": f"1Z{number}",
            }
            await sooner.call("PUT", f"/v1/shipments/{number}", parcel)
        await eventually(lambda: all(order.parcels() for order in kept))
        await settle()
        await eventually(lambda: all_are("shipped", kept))
        await eventually(lambda: all_are("cancelled", regretted))

    imported = [
        event["data"]["platform_order_id"] for event in await sooner.events("order.imported")
    ]
    assert sorted(imported) == [order.id for order in kept]
    assert len(tiktok.asked("/packages")) == len(kept)
    assert min(tiktok.courier.counts[what] for what in ("dropped", "duplicated", "late")) > 10


async def test_the_101st_order_is_found_though_one_before_it_is_shipped_meanwhile(
    sooner, shop, tiktok
):
    orders = [Order(status=RELEASED, updated_at=now() - 90_000 + n) for n in range(150)]
    for order in orders:
        shop.place(order)

    async def ship_the_first(call):
        if orders[-1].status == RELEASED and call.body == {"order_status": RELEASED}:
            shop.ship(orders[-1], orders[-1].units, "1Z999AA10123456784")

    tiktok.before_reply = ship_the_first
    await sooner.sql("UPDATE channels SET cursor = NULL")
    await sooner.poll()
    await sooner.poll()

    assert len(await sooner.events("order.imported")) == 150
