import json
from dataclasses import replace
from unittest import mock

import pytest

from db.intake import inbox_batches
from db.shops import inbox
from simulator.shopify.goods import Product, Variant
from simulator.shopify.shop import OWN_LOCATIONS, SHIPPING
from tests.harness import ago
from tests.inbox.helpers import altered, at, refusing


@pytest.fixture
async def sooner(start):
    sooner = await start()
    await sooner.connect_shop(connected_at=ago(days=100))
    return sooner


async def test_an_order_is_imported_once_and_its_wait_is_reported(sooner, shop):
    product = Product()
    order = shop.order(product, created_at=ago(seconds=90), note="Leave at the door")
    order.lines[0].quantity = 2

    await sooner.deliver(shop.place(order), shop.update(order))

    [event] = await sooner.events()
    shown = await sooner.order(order)
    assert (event["type"], event["data"]) == ("order.imported", shown)
    assert (shown["number"], shown["total"], shown["found_by"]) == ("#1001", "25.00", "push")
    assert (shown["buyer_note"], shown["shipping_service"]) == ("Leave at the door", "Standard")
    assert {name: value for name, value in shown["ship_to"].items() if value} == {
        "name": "Sample Buyer",
        "line1": "1 Example Street",
        "city": "Springfield",
        "state": "OR",
        "postal_code": "97477",
        "country": "US",
        "phone": "+1 555 0100",
        "email": "buyer@example.com",
    }
    [line] = shown["lines"]
    assert (line["listing_id"], line["quantity_to_ship"]) == (str(product.id), 2)
    [group] = (await sooner.get("/v1/reports/wait"))["groups"]
    assert (group["platform"], group["tier"], group["orders"]) == ("shopify", "quiet", 1)
    assert 90 <= group["max_seconds"] < 200
    assert (await sooner.channel())["tier"] == "active"


@pytest.mark.parametrize(
    ("state", "reason"),
    [
        ({"payment": "pending"}, "unpaid"),
        ({"payment": "authorized"}, "unpaid"),
        ({"payment": "partially_paid"}, "unpaid"),
        ({"payment": "partially_refunded"}, None),
        ({"payment": "refunded"}, "cancelled"),
        ({"cancelled_at": at(0)}, "cancelled"),
        ({"fulfilled": True}, "already_shipped"),
        ({"on_hold": True}, "on_hold"),
        ({"test": True}, "test"),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else None,
)
async def test_the_verdict_comes_from_the_body_and_the_api_agrees(sooner, shop, state, reason):
    order = shop.order(**state)

    await sooner.deliver(shop.place(order))
    sent = await sooner.order(order)
    drift = (await sooner.reconcile())["last"]["drift"]

    assert sent["skip_reason"] == reason
    assert (await sooner.order(order), drift) == (sent, {})


async def test_an_order_is_imported_when_its_reason_goes(sooner, shop):
    await sooner.patch(portfolio_only=True)
    order = shop.order(Product(variants=[Variant(sku="MUG")]), payment="pending", on_hold=True)
    reasons = []

    for change in (shop.place(order), shop.update(order, payment="paid")):
        await sooner.deliver(change)
        reasons.append((await sooner.order(order))["skip_reason"])
    await sooner.set_portfolio({"product": "mug", "sku": "MUG"})
    assert "on hold" in (await sooner.command("why", "1001")).stdout
    await sooner.deliver(shop.update(order, on_hold=False))

    assert reasons == ["unpaid", "not_in_portfolio"]
    assert (await sooner.order(order))["lines"][0]["product"] == "mug"
    assert await sooner.event_types() == ["order.imported"]


async def test_a_late_creation_does_not_undo_a_cancellation(sooner, shop):
    order = shop.order(updated_at=at(0))
    placed = shop.place(order)

    await sooner.deliver(shop.update(order, cancelled_at=at(5)))
    await sooner.deliver(placed)

    assert (await sooner.order(order))["skip_reason"] == "cancelled"
    assert (await sooner.events(), (await sooner.outcomes())[-2:]) == ([], ["stale", "stale"])


async def test_two_states_in_one_second_are_settled_by_asking(sooner, shop):
    order = shop.order(payment="pending", updated_at=at(0))
    await sooner.deliver(shop.place(order), shop.update(order, note="Gift", updated_at=at(0)))
    order.payment = "paid"

    await sooner.refetch()

    assert await sooner.event_types() == ["order.imported"]


async def test_a_deleted_order_is_cancelled_whichever_comes_first(sooner, shop):
    first, second = shop.order(), shop.order()
    await sooner.deliver(shop.place(first))
    late = [*shop.update(first), *shop.place(second)]

    await sooner.deliver(shop.delete_order(first), shop.delete_order(second))
    await sooner.deliver(late)

    assert await sooner.event_types() == ["order.imported", "order.cancelled"]
    shown = await sooner.order(first)
    assert (shown["status"], shown["lines"][0]["quantity_to_ship"]) == ("cancelled", 0)
    assert (await sooner.order(second))["skip_reason"] == "cancelled"


async def test_an_update_does_not_make_an_old_order_new(sooner, shop):
    ancient, recent = shop.order(created_at=ago(days=400)), shop.order(created_at=ago(days=2))

    await sooner.deliver(shop.update(ancient, note="Tagged"))
    assert (await sooner.order(ancient))["skip_reason"] == "before_import_from"
    assert (await sooner.channel())["tier"] == "quiet"
    assert "before Sooner took over" in (await sooner.command("why", ancient.id)).stdout

    # One that is still to be shipped is part of the backlog: imported, but no measure of Sooner.
    await sooner.deliver(shop.update(recent, note="Tagged"))
    assert (await sooner.order(recent))["imported"]
    assert (await sooner.get("/v1/reports/wait"))["overall"]["orders"] == 0

    await sooner.patch(import_from=ago(days=500))
    assert (await sooner.order(ancient))["imported"]


async def test_an_unreadable_order_is_recorded_and_fetched_instead(sooner, shop):
    order = shop.order()

    await sooner.deliver(altered(shop.place(order)[0], total_price="lots"))
    assert (await sooner.order(order))["skip_reason"] == "unreadable"

    await sooner.refetch()
    assert await sooner.event_types() == ["order.imported"]


async def test_order_ids_are_a_shops_own_and_a_shop_may_be_connected_twice(sooner, shop):
    await sooner.connect_shop("again", "shop")
    await sooner.connect_shop("other")
    [created, _] = shop.place(shop.order())

    await sooner.deliver(created, replace(created, shop="other.myshopify.com"))

    assert sorted(e["data"]["channel"] for e in await sooner.events()) == ["again", "other"]


async def test_a_pause_keeps_webhooks_and_resuming_ships_nothing_that_has_gone(sooner, shop):
    await sooner.patch(mode="paused")
    gone, still_open = shop.order(), shop.order()
    await sooner.deliver(
        shop.place(gone), shop.place(still_open), shop.update(gone, fulfilled=True)
    )
    assert (await sooner.orders(), set(await sooner.outcomes())) == ([], {"paused"})
    told = await sooner.command("why", gone.id, "--channel", "shop")
    assert "is waiting for the channel to run" in told.stdout

    await sooner.patch(mode="live")
    with mock.patch.object(inbox_batches, "BATCH_ROWS", 2):
        await sooner.drain()

    [event] = await sooner.events()
    assert event["data"]["platform_order_id"] == still_open.order_id


async def test_shadow_mode_judges_and_going_live_imports(sooner, shop):
    await sooner.patch(mode="shadow")
    order = shop.order()
    await sooner.deliver(shop.place(order))
    assert (await sooner.order(order))["skip_reason"] == "shadow"

    await sooner.patch(mode="live", import_from=ago(hours=1))

    assert await sooner.event_types() == ["order.imported"]


async def test_an_order_that_waited_long_is_not_imported_before_its_shop_is_asked(sooner, shop):
    await sooner.patch(mode="paused")
    order = shop.order()
    await sooner.deliver(shop.place(order))
    await sooner.sql("UPDATE inbox SET received_at = now() - interval '2 days'")
    shop.update(order, fulfilled=True)
    assert "not yet taken in" in (await sooner.command("why", order.id)).stdout

    await sooner.patch(mode="live")
    await sooner.drain()
    await sooner.reconcile()
    async with sooner.services.db.transaction() as tx:
        await inbox.release(tx)
    await sooner.drain()

    assert (await sooner.events(), await sooner.outcomes()) == ([], ["stale", "stale"])


async def test_another_rows_failure_does_not_part_an_orders_rows(sooner, shop):
    order = shop.order()

    async with refusing(sooner, "mug"):
        await sooner.deliver(
            shop.place(order)[0], shop.add(Product())[0], shop.update(order, fulfilled=True)
        )

    assert (await sooner.order(order))["skip_reason"] == "already_shipped"


async def test_an_unreadable_cancellation_is_dead_and_the_order_is_fetched(sooner, shop):
    order = shop.order()
    await sooner.deliver(shop.place(order))

    await sooner.deliver(altered(shop.update(order, cancelled_at=ago())[-1], line_items=None))
    [dead] = await sooner.rows(state="dead")
    assert dead["problem"].startswith("line_items: ")
    assert await sooner.event_types() == ["order.imported", "order.cancelled"]

    await sooner.refetch()
    assert (await sooner.order(order))["amounts"]["current"] == "0.00"
    assert len(await sooner.events("order.cancelled")) == 1


async def test_a_fetch_keeps_a_held_line_held_and_finds_a_silent_release(sooner, shop):
    shop.granted -= {OWN_LOCATIONS, SHIPPING}
    partly, wholly = shop.order(Product(), Product()), shop.order(on_hold=True)
    created = shop.place(partly)[0]
    ready, held = json.loads(created.body)["line_items"]
    created = altered(created, line_items=[ready, held | {"fulfillable_quantity": 0}])
    await sooner.deliver(created, shop.place(wholly))
    vars(wholly).update(on_hold=False)
    await sooner.sql("UPDATE reconciliations SET orders_compared_at = now() + interval '4 days'")

    await sooner.reconcile()
    await sooner.refetch()
    assert (await sooner.order(wholly))["imported"]

    assert (await sooner.reconcile())["last"]["checked"]["orders"] == 2
    assert [line["quantity_to_ship"] for line in (await sooner.order(partly))["lines"]] == [1, 0]


@pytest.mark.parametrize(
    ("field", "value", "reason"), [("cancelled_at", ago(), "cancelled"), ("test", True, "test")]
)
async def test_a_body_that_was_trimmed_ships_nothing(sooner, shop, field, value, reason):
    created = shop.place(order := shop.order(**{field: value}))[0]
    body = {k: v for k, v in json.loads(created.body).items() if k != field}
    body["line_items"][0]["fulfillable_quantity"] = 1

    await sooner.deliver(replace(created, body=json.dumps(body).encode()))
    await sooner.refetch()

    assert (await sooner.order(order))["skip_reason"] == reason
    assert await sooner.events() == []
