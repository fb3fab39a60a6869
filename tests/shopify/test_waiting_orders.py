"""Orders that are unpaid, held, scheduled or in progress."""

import pytest

from simulator.shopify.goods import Line, Product
from simulator.shopify.shop import OWN_LOCATIONS, SERVICES, SERVING, SHIPPING
from tests.harness import ago
from tests.orders.odd import column, counts


@pytest.fixture
async def sooner(start):
    sooner = await start(public_url="https://sooner.example", shopify__subscribe_to="all")
    await sooner.connect_shop(catalogue="none")
    return sooner


async def settle(sooner, *webhooks):
    await sooner.deliver(*webhooks)
    await sooner.refetch()


async def test_ship_unpaid_lets_in_only_the_ways_that_it_names(sooner, shop):
    ways = [
        {"payment": "pending", "gateway": "Nachnahme"},
        {"payment": "authorized"},
        {"payment": "pending", "gateway": "Bank Deposit"},
        {"payment": "voided", "gateway": "Cash on Delivery (COD)"},
    ]
    orders = [shop.order(**way) for way in ways]
    await sooner.deliver(*map(shop.place, orders))
    assert "lets the channel ship such orders" in (await sooner.command("why", orders[1].id)).stdout

    for count, named in enumerate([[], ["cash_on_delivery"], ["authorized"]]):
        await sooner.patch(ship_unpaid=named)
        assert len(await sooner.events()) == count
    await sooner.deliver(shop.update(orders[1], payment="paid"))

    cautions = [(e["type"], e["data"]["cautions"]) for e in await sooner.events()]
    assert cautions == [*[("order.imported", ["unpaid"])] * 2, ("order.updated", [])]


async def test_an_unpaid_order_that_is_shipped_has_its_wait_measured(sooner, shop):
    await sooner.patch(ship_unpaid=["authorized"])

    await sooner.deliver(shop.place(order := shop.order(payment="authorized")))

    assert (await sooner.order(order))["wait_seconds"] is not None


async def test_other_platforms_refuse_ship_unpaid(sooner):
    body = sooner.ebay_channel("other", ship_unpaid=["authorized"])

    reply = await sooner.api.put("/v1/channels/other", json=body)

    assert (reply.status_code, reply.json()["detail"][:12]) == (422, "ship_unpaid:")


@pytest.mark.parametrize(("allowed", "topics"), [(True, 3), (False, 0)])
async def test_holds_are_subscribed_to_where_the_scope_allows(sooner, shop, allowed, topics):
    if not allowed:
        shop.granted -= {OWN_LOCATIONS, SHIPPING, *SERVING}

    last = (await sooner.reconcile())["last"]

    assert sum(topic.startswith("FULFILLMENT") for topic, _ in shop.subscriptions) == topics
    assert last["problems"] == []


async def test_a_hold_and_its_release_are_announced_though_the_order_is_unchanged(sooner, shop):
    await sooner.deliver(shop.place(order := shop.order(Product(), Product())))

    await settle(sooner, shop.hold(order, order.lines[1]))
    await settle(sooner, shop.release(order))

    told = [counts(event["data"]["lines"][1]) for event in await sooner.events()]
    assert told == [(1, 0, 0, 0), (0, 0, 0, 1), (1, 0, 0, 0)]


async def test_a_scheduled_order_is_imported_when_it_is_ready(sooner, shop):
    await sooner.deliver(shop.place(order := shop.order(scheduled=True)))
    assert "was on hold" in (await sooner.command("why", order.id)).stdout

    await settle(sooner, shop.release(order))

    assert await sooner.event_types() == ["order.imported"]


async def test_held_orders_of_any_age_are_rechecked_and_no_other_old_ones(sooner, shopify, shop):
    shop.granted.add("read_all_orders")
    await sooner.patch(import_from=ago(days=400))
    await sooner.reconcile()
    old = {"created_at": ago(days=200), "updated_at": ago(days=200)}
    wholly, partly, plain = (shop.order(Product(), Product(), **old) for _ in range(3))
    recent = shop.order(created_at=ago(days=9), updated_at=ago(days=9))
    wholly.on_hold = partly.lines[1].on_hold = True
    await sooner.deliver(*map(shop.place, (wholly, partly, plain, recent)))
    shop.release(wholly), shop.release(partly), shop.hold(recent)
    await sooner.make_due("reconcile")

    await sooner.reconcile()
    await sooner.refetch()

    to_ship = [column(await sooner.order(o), "quantity_to_ship") for o in (wholly, partly, recent)]
    assert to_ship == [[1, 1], [1, 1], [0]]
    assert len(shopify.asked("OrderById")) == 3


@pytest.mark.parametrize("scopes", [set(), {OWN_LOCATIONS}, {OWN_LOCATIONS, SERVICES}], ids=len)
async def test_in_progress_holds_an_order_only_if_a_service_has_it(sooner, shop, scopes):
    shop.granted = shop.granted - {OWN_LOCATIONS, SHIPPING} | scopes
    shop.place(marked := shop.order(marked_in_progress=True))
    shop.place(theirs := shop.order(with_a_service=True))

    await sooner.reconcile()

    assert (await sooner.order(marked))["imported"]
    # Without a scope for fulfillment orders, a service's order looks like one on hold.
    reason = "at_other_location" if scopes else "on_hold"
    assert (await sooner.order(theirs))["skip_reason"] == reason


async def test_the_101st_line_is_seen_to_be_held(sooner, shop):
    order, product = shop.order(), Product()
    order.lines = [Line(product, product.variants[0], on_hold=n > 0) for n in range(122)]
    shop.bucket.refill = 10**6
    shop.place(order)

    await sooner.reconcile()

    assert column(await sooner.order(order), "quantity_held") == [0, *[1] * 121]


async def test_what_shopify_says_of_the_delivery_overrules_a_webhooks_guess(sooner, shop):
    not_required, free_postage = shop.order(method="NONE"), shop.order(has_address=False)
    shop.place(not_required)
    await settle(sooner, shop.place(free_postage))
    await sooner.reconcile()

    await settle(sooner, shop.update(not_required, note="Hi"), shop.update(free_postage))

    [event] = await sooner.events()
    assert (event["data"]["delivery"], event["data"]["cautions"]) == ("ship", ["no_address"])
    assert (await sooner.order(not_required))["delivery"] == "none"


async def test_a_first_load_begins_with_the_oldest_and_asks_for_none_alone(sooner, shopify, shop):
    orders = [shop.order(created_at=ago(days=n), updated_at=ago(days=n)) for n in range(40, 0, -1)]
    orders[0].on_hold = True
    for order in reversed(orders):
        shop.place(order)
    await sooner.connect_shop()

    await sooner.reconcile()

    imported = [event["data"]["platform_order_id"] for event in await sooner.events()]
    assert imported == [order.order_id for order in orders[1:]]
    assert (await sooner.order(orders[0]))["skip_reason"] == "on_hold"
    assert not {"OrderParts", "OrderById"} & {call.operation for call in shopify.calls}
