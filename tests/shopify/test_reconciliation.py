import asyncio
import json
from datetime import UTC, datetime, timedelta

import pytest

from domain.shops import product_records
from domain.shops.reconciliation import FAILURES_A_RUN, Nightly
from simulator.shopify.goods import Line, Product, Variant
from simulator.shopify.shop import CUSTOMER_DATA, CUSTOMER_PHONES
from tests.harness import ago, eventually, hold_replies, instant
from tests.inbox.helpers import altered

PUBLIC_URL = "https://sooner.example/in"


@pytest.fixture
async def sooner(start, shop):
    shop.bucket.refill = 10**6
    sooner = await start(shopify__search_lag_seconds=0.001)
    await sooner.connect_shop()
    return sooner


def stock(shop, count):
    made = [Product(variants=[Variant(quantity=n + 1)]) for n in range(count)]
    for product in made:
        shop.add(product)
    return made


async def step_until(sooner, stage):
    while ((await sooner.reconciliation())["running"] or {}).get("stage") != stage:
        await sooner.reconcile_step()


async def test_the_first_load_brings_products_and_recent_orders_with_addresses(sooner, shop):
    products = stock(shop, 30)
    shop.add(Product(status="draft", images=[f"https://cdn.example/{n}.jpg" for n in range(70)]))
    recent = shop.order(created_at=ago(days=3))
    recent.lines = [Line(product, product.variants[0]) for product in products * 5]
    long_shipped = shop.order(created_at=ago(days=45), updated_at=ago(days=45), fulfilled=True)
    for order in (recent, long_shipped):
        shop.place(order)

    state = await sooner.reconcile()

    assert await sooner.quantities() == [*range(1, 31), 10]
    assert len((await sooner.products())[-1]["images"]) == 70
    [order] = await sooner.orders()
    assert (order["imported"], order["found_by"], order["wait_seconds"]) == (
        True,
        "reconcile",
        None,
    )
    assert (len(order["lines"]), order["ship_to"]["line1"]) == (150, "1 Example Street")
    assert (state["last"]["cause"], state["running"]) == ("connected", None)
    assert state["last"]["drift"] == {"orders_added": 1, "products_added": 31}
    assert 2 <= instant(state["due_at"]).hour < 4


async def test_drift_is_repaired_and_reported(sooner, shop):
    same, restocked, renamed, deleted = stock(shop, 4)
    shop.place(cancelled := shop.order(same))
    await sooner.reconcile()
    # Not every change of stock moves `updated_at`.
    restocked.variants[0].quantity = 50
    shop.edit(renamed, title="Renamed")
    shop.delete(deleted)
    shop.update(cancelled, cancelled_at=ago())
    shop.place(missed := shop.order(created_at=ago(seconds=-1)))

    await sooner.reconcile()

    assert await sooner.quantities() == [1, 50, 3]
    assert await sooner.event_types() == ["order.imported", "order.cancelled", "order.imported"]
    assert (await sooner.order(missed))["wait_seconds"] is not None
    report = json.loads((await sooner.command("report", "drift", "--json")).stdout)
    assert report["drift"] == dict.fromkeys(
        ("orders_added", "orders_changed", "products_changed", "products_removed", "stock_changed"),
        1,
    )
    assert "stock_changed 1" in (await sooner.command("report", "drift")).stdout


async def test_it_stays_within_the_catalogue(sooner, shopify, shop):
    listed, unlisted = stock(shop, 2)
    shop.unpublish(unlisted)
    await sooner.reconcile()

    await sooner.patch(catalogue="listings")
    await sooner.reconcile()
    assert [p["platform_product_id"] for p in await sooner.products()] == [str(listed.id)]

    await sooner.patch(catalogue="none")
    shopify.calls.clear()
    await sooner.reconcile()
    asked = {call.operation for call in shopify.calls}
    assert (await sooner.products(), asked) == ([], {"Services", "OrdersPage", "Scopes", "AnOrder"})


async def test_a_product_that_a_search_misses_is_checked_by_id_and_kept(sooner, shop):
    products = stock(shop, 25)
    await sooner.reconcile()
    shop.unindexed.update(product.id for product in products)

    last = (await sooner.reconcile())["last"]

    assert (len(await sooner.products()), last["drift"]) == (25, {})
    assert last["checked"] == {"products_by_id": 25}


async def test_a_search_that_lags_behind_a_webhook_does_not_unlist(start, sooner, shop):
    patient = await start(shopify__search_lag_seconds=600)
    await patient.patch(catalogue="listings")
    await patient.deliver(shop.add(product := Product()))
    shop.unindexed.add(product.id)

    await patient.reconcile()
    assert await patient.quantities() == [10]

    # The doubt is kept, and settled once the lag has passed.
    await sooner.refetch()
    assert await sooner.products() == []


EMPTY = {"nodes": [], "pageInfo": {"hasNextPage": False, "endCursor": None}}
CRASH = {"message": "Oops", "extensions": {"code": "INTERNAL_SERVER_ERROR"}}


@pytest.mark.parametrize("stage", ["products", "missing"])
async def test_no_failure_is_read_as_an_empty_shop(sooner, shop, stage):
    shop.unindexed.update(product.id for product in stock(shop, 1))
    await sooner.deliver(shop.edit(*shop.products.values()))
    faults = [
        *(402, 404, 423, 429, 500, 302),
        {
            "data": {"products": EMPTY} if stage == "products" else {"product": None},
            "errors": [CRASH],
        },
        {"errors": [{"message": "No", "extensions": {"code": "SHOP_INACTIVE"}}]},
        {"errors": "Not Found"},
        {"data": None},
        {"data": {"products": {"nodes": []}}},
    ]
    await step_until(sooner, stage)

    for fault in faults:
        shop.faults.append(fault)
        await sooner.sql("UPDATE jobs SET due_at = now(), failures = 0")
        progress = await sooner.reconcile_step()
        state = await sooner.reconciliation()
        assert (state["running"]["stage"], await sooner.quantities()) == (stage, [1]), fault
        assert state["last_error"] == (await sooner.channel())["last_error"] is not None
        assert (progress.again_in_seconds == 3600) == (fault in (402, 404, 423, faults[7]))

    assert (await sooner.reconcile())["last_error"] is None
    assert ((await sooner.channel())["last_error"], await sooner.quantities()) == (None, [1])


@pytest.mark.parametrize(
    "fault",
    [403, {"data": {"products": EMPTY}, "extensions": {"search": [{"warnings": ["unknown"]}]}}],
    ids=["forbidden", "filter_ignored"],
)
async def test_a_scan_that_is_refused_removes_nothing(sooner, shop, fault):
    await sooner.deliver(shop.add(product := Product()))
    shop.delete(product)
    await step_until(sooner, "products")
    shop.faults.append(fault)

    [problem] = (await sooner.reconcile())["last"]["problems"]

    assert (problem.partition(":")[0], await sooner.quantities()) == ("products", [10])


async def test_a_dead_token_parks_the_channel_and_removes_nothing(sooner, shop):
    await sooner.deliver(shop.add(Product()))
    shop.tokens.clear()

    await sooner.reconcile()

    assert ((await sooner.channel())["state"], await sooner.quantities()) == (
        "needs_attention",
        [10],
    )
    [worst] = (await sooner.get("/v1/reports/drift"))["channels"]
    assert (worst["running"], "401" in worst["last_error"]) == (None, True)
    await sooner.patch(credentials={"access_token": shop.mint(3600)})
    assert (await sooner.reconcile())["last"]["cause"] == "connected"


async def test_it_never_overwrites_a_newer_webhook(sooner, shopify, shop):
    sold_out, deleted = stock(shop, 2)
    await step_until(sooner, "products")
    release = hold_replies(shopify)
    reading = asyncio.create_task(sooner.reconcile_step())
    await eventually(lambda: shopify.asked("ProductsPage"))

    await sooner.deliver(shop.set_stock(sold_out, 0), shop.delete(deleted))
    release.set()
    await reading

    assert await sooner.quantities() == [0]


async def test_another_worker_resumes_at_the_page_that_failed(start, sooner, shopify, shop):
    stock(shop, 20)
    await step_until(sooner, "products")
    await sooner.reconcile_step()
    shop.faults.append(500)
    await sooner.reconcile_step()
    await sooner.make_due("reconcile")

    last = (await (await start()).reconcile())["last"]

    first, failed, resumed, *_ = (c.variables["after"] for c in shopify.asked("ProductsPage"))
    assert first is None is not failed == resumed
    assert last["checked"]["products"] == len(await sooner.products()) == 20


async def test_an_overtaken_step_changes_nothing(sooner, shopify, shop):
    stock(shop, 1)
    await step_until(sooner, "products")
    release = hold_replies(shopify)
    steps = asyncio.gather(sooner.reconcile_step(), sooner.reconcile_step())
    await eventually(lambda: len(shopify.asked("ProductsPage")) == 2)

    release.set()

    assert sorted(progress.done for progress in await steps) == [0, 1]


async def test_a_page_that_always_fails_does_not_stop_orders_for_good(sooner, shop):
    await step_until(sooner, "products")
    shop.faults.extend([500] * FAILURES_A_RUN)

    for _ in range(FAILURES_A_RUN):
        await sooner.make_due("reconcile")
        await sooner.reconcile_step()

    assert (await sooner.reconciliation())["running"] is None


async def test_what_the_app_may_not_read_is_left_as_webhooks_told_it(sooner, shop):
    [product] = stock(shop, 1)
    told, untold = shop.order(product), shop.order(product)
    await sooner.deliver(shop.place(told))
    before = await sooner.order(told)
    shop.place(untold)
    shop.granted -= {CUSTOMER_DATA, "read_inventory"}

    last = (await sooner.reconcile())["last"]

    assert (await sooner.order(told), await sooner.quantities()) == (before, [1])
    assert (await sooner.order(untold))["ship_to"] is None
    assert "The app may not read shippingAddress of orders." in last["problems"]


async def test_without_the_scope_for_orders_products_are_still_repaired(sooner, shopify, shop):
    stock(shop, 1)
    shop.place(shop.order(created_at=ago(days=10), updated_at=ago(days=10)))
    shop.granted.remove("read_orders")

    last = (await sooner.reconcile())["last"]
    assert (await sooner.quantities(), last["problems"][0][:7]) == ([1], "orders:")

    shop.granted.add("read_orders")
    assert (await sooner.reconcile())["last"]["drift"] == {"orders_added": 1}


async def test_resuming_judges_stored_orders_only_once_they_are_up_to_date(sooner, shop):
    await sooner.patch(mode="shadow")
    shipped, still_open = shop.order(), shop.order()
    await sooner.deliver(shop.place(shipped), shop.place(still_open))
    await sooner.patch(mode="paused")
    shop.update(shipped, fulfilled=True)

    await sooner.patch(mode="live", import_from=ago(days=1))
    assert await sooner.events() == []
    shop.faults.extend([None, 403])
    await sooner.reconcile()
    assert (await sooner.events(), (await sooner.channel())["last_error"][:7]) == ([], "orders:")
    await sooner.reconcile()

    assert [e["data"]["platform_order_id"] for e in await sooner.events()] == [still_open.order_id]


async def test_subscriptions_are_registered_and_restored(start, sooner, shop):
    topics = "orders/create, products/update, product_listings/add, inventory_levels/update"
    sooner = await start(shopify__subscribe_to=topics, public_url=PUBLIC_URL)
    shop.subscriptions.append(("ORDERS_CREATE", "https://old-system.example/hook"))
    shop.granted.remove("read_inventory")
    ours = [(t, f"{PUBLIC_URL}/webhooks/shopify") for t in ("PRODUCTS_UPDATE", "ORDERS_CREATE")]

    [problem] = (await sooner.reconcile())["last"]["problems"]
    assert (shop.subscriptions[1:], "inventory_levels/update" in problem) == (ours, True)

    shop.subscriptions.pop()
    assert (await sooner.reconcile())["last"]["drift"] == {"subscriptions_added": 1}
    assert shop.subscriptions[1:] == ours


async def test_a_subscription_that_keeps_failing_does_not_keep_the_orders_out(start, sooner, shop):
    sooner = await start(shopify__subscribe_to="orders/create", public_url=PUBLIC_URL)
    shop.place(order := shop.order())
    shop.faults.extend([500] * FAILURES_A_RUN)
    while shop.faults:
        await sooner.reconcile_step()
        await sooner.make_due("reconcile")

    done = await sooner.reconcile()

    assert done["last"]["problems"] == ["subscriptions: Shopify answered 500."]
    assert (await sooner.order(order))["imported"]


async def test_a_load_from_before_what_shopify_shows_says_so(sooner):
    await sooner.connect_shop("early", import_from=ago(days=90))

    [problem] = (await sooner.reconcile("early"))["last"]["problems"]

    assert "read_all_orders" in problem


async def test_a_fetch_does_not_import_what_a_fulfilment_service_has(sooner, shop):
    await sooner.deliver(shop.place(order := shop.order(with_a_service=True)))

    await sooner.reconcile()
    await sooner.refetch()

    assert (await sooner.order(order))["skip_reason"] == "on_hold"


async def test_after_an_outage_it_does_not_wait_for_the_night(sooner):
    await sooner.reconcile()
    await sooner.sql("UPDATE jobs SET due_at = now() + interval '9 hours'")
    for minutes in (12, 11, 10):
        await sooner.backend.intake.beat(ago(minutes=minutes))
    assert (await sooner.reconcile_step()).again_in_seconds > 8 * 3600

    await sooner.backend.intake.beat(ago())

    assert (await sooner.reconcile())["last"]["cause"] == "outage"


async def test_a_request_during_a_run_gets_a_run_of_its_own(sooner):
    await step_until(sooner, "products")

    assert "will be reconciled" in (await sooner.command("reconcile", "--all")).stdout

    assert (await sooner.reconcile())["last"]["cause"] == "manual"
    assert "Name one channel" in str((await sooner.command("reconcile")).exception)


async def test_a_polled_channel_is_reconciled_by_a_sweep(sooner, ebay):
    await sooner.connect("seller")
    await sooner.poll("seller")

    assert (await sooner.command("reconcile", "seller")).exit_code == 0
    await sooner.poll_if_due("seller")

    assert ebay.asked()[-1].query["filter"].startswith("orderfulfillmentstatus")


def test_each_shop_has_its_own_time_of_night():
    noon = datetime(2026, 6, 1, 12, tzinfo=UTC)
    slots = {key: Nightly().next_slot(key, noon) for key in map(str, range(50))}

    assert {(slot.day, slot.hour) for slot in slots.values()} == {(2, 2), (2, 3)}
    assert Nightly().next_slot("7", slots["7"] + timedelta(seconds=1)) == slots["7"] + timedelta(1)


async def test_an_address_is_read_without_the_phone_that_may_not_be(sooner, shopify, shop):
    for _ in range(12):
        shop.place(shop.order())
    shop.granted.remove(CUSTOMER_PHONES)

    await sooner.reconcile()

    addresses = {(o["ship_to"]["line1"], o["ship_to"]["phone"]) for o in await sooner.orders()}
    assert addresses == {("1 Example Street", None)}
    denied = [bool(call.errors) for call in shopify.asked("OrdersPage")]
    assert (denied.count(True), denied[-2:]) == (1, [False, False])


async def test_a_wrongly_dated_webhook_is_doubted_and_in_time_overruled(sooner, shop, monkeypatch):
    [product] = stock(shop, 1)
    await sooner.deliver(altered(shop.edit(product)[0], updated_at="2099-01-01T00:00:00Z"))
    product.variants[0].quantity = 0

    drift = (await sooner.reconcile())["last"]["drift"]
    assert (await sooner.quantities(), drift) == ([1], {"products_in_doubt": 1})

    monkeypatch.setattr(product_records, "LONGEST_LAG", timedelta(0))
    await sooner.refetch()
    assert await sooner.quantities() == [0]
