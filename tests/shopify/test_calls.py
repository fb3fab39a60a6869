"""Cost, tokens and refetches: how the Admin API is called."""

import asyncio

import pytest

from db.shops import refetches
from domain.errors import Misconfigured
from marketplaces.shopify import topics
from simulator.shopify.goods import Product
from simulator.shopify.shop import Bucket
from tests.harness import eventually, hold_replies

THROTTLED = {
    "errors": [{"message": "Throttled", "extensions": {"code": "THROTTLED"}}],
    "extensions": {
        "cost": {
            "requestedQueryCost": 400,
            "actualQueryCost": None,
            "throttleStatus": {
                "maximumAvailable": 2000,
                "currentlyAvailable": 0,
                "restoreRate": 1e5,
            },
        }
    },
}
TOO_COSTLY = {"errors": [{"message": "No", "extensions": {"code": "MAX_COST_EXCEEDED"}}]}


async def doubt(sooner, shop, product=None):
    """Has a product refetched, by way of its stock item."""
    product = product or Product()
    shop.add(product)
    await sooner.deliver(shop.set_stock(product, 7)[-1])
    return product


async def gate(sooner):
    return (await sooner.get("/v1/reports/calls"))["gates"]["refetches"]


async def test_a_scan_paces_itself_and_is_never_throttled(sooner, shopify, shop):
    shop.bucket = Bucket(capacity=600, refill=150)
    for _ in range(60):
        shop.add(Product())
    await sooner.connect_shop()

    await sooner.reconcile()

    assert len(await sooner.products()) == 60
    assert [call.errors for call in shopify.calls if call.errors] == []
    assert len({call.variables["first"] for call in shopify.asked("ProductsPage")}) > 1
    budgets = {b["budget"]: b for b in (await sooner.get("/v1/reports/calls"))["budgets"]}
    assert budgets["shopify"]["by_job"] == {"reconcile": len(shopify.calls) - 2, "probe": 2}


async def test_a_throttled_query_is_repeated_and_a_costly_one_is_shrunk(sooner, shopify, shop):
    shop.place(shop.order())
    shop.faults.extend([None, TOO_COSTLY, THROTTLED])
    await sooner.connect_shop()

    await sooner.reconcile()

    first, shrunk, *_ = (call.variables["first"] for call in shopify.asked("OrdersPage"))
    assert (shrunk, await sooner.event_types()) == (first // 2, ["order.imported"])


async def test_workers_share_one_refresh_and_the_rotated_token_is_kept(start, shopify, shop):
    workers = [await start() for _ in range(3)]
    submitted = {"refresh_token": shop.refresh_token, "access_token": "expired", "scope": "x"}
    for key in ("shop", "twin"):
        await workers[0].connect_shop(key, "shop", credentials=submitted)
    await doubt(workers[0], shop)

    for refreshes in (1, 2):
        await asyncio.gather(*(w.refetch(key) for w in workers for key in ("shop", "twin")))
        assert [call.status for call in shopify.asked("refresh_token")] == [200] * refreshes
        assert len(await workers[0].products("twin")) == refreshes
        await workers[0].connect_shop(credentials=submitted)
        shop.tokens.clear()
        await doubt(workers[0], shop)

    stored = await workers[0].everything_stored()
    assert "shprt_" not in stored
    assert "shpat_" not in stored


async def abandon_a_refresh(sooner, shopify, shop):
    """Shopify has granted it, and holds its reply until the event that is returned is set."""
    await sooner.connect_shop(credentials={"refresh_token": shop.refresh_token})
    await doubt(sooner, shop)
    release = hold_replies(shopify)
    caller = asyncio.create_task(sooner.refetch())
    await eventually(lambda: shopify.asked("refresh_token"))
    caller.cancel()
    return release


async def test_a_refresh_is_stored_even_if_its_caller_is_cancelled(sooner, shopify, shop):
    release = await abandon_a_refresh(sooner, shopify, shop)

    release.set()
    await sooner.refetch()

    assert (await sooner.quantities(), len(shopify.asked("refresh_token"))) == ([7], 1)


async def test_a_process_that_stops_waits_for_a_refresh_that_has_begun(start, shopify, shop):
    stopping, next_one = await start(), await start()
    release = await abandon_a_refresh(stopping, shopify, shop)

    closing = asyncio.create_task(stopping.services.db.close())
    await next_one.channel()
    assert not closing.done()
    release.set()
    await closing

    assert await next_one.scalar("SELECT access_token IS NOT NULL FROM credentials")


async def test_client_credentials_are_asked_for_again_when_they_expire(sooner, shopify):
    await sooner.connect_shop(credentials={"grant_type": "client_credentials"})
    await sooner.reconcile()
    await sooner.sql("UPDATE credentials SET access_token_until = now()")

    await sooner.reconcile()

    assert len(shopify.asked("client_credentials")) == 2
    assert {call.status for call in shopify.calls} == {200}


@pytest.mark.parametrize(
    ("secret", "state", "said"),
    [(None, "needs_attention", "invalid_request"), ("wrong", "connected", "CLIENT_SECRET")],
)
async def test_only_the_shops_own_fault_parks_it(start, shopify, secret, state, said):
    sooner = await start(shopify__client_secret=secret or shopify.client_secret)
    await sooner.connect_shop(credentials={"refresh_token": "spent"})

    await sooner.reconcile()

    channel = await sooner.channel()
    assert (channel["state"], said in channel["last_error"]) == (state, True)


async def test_a_frozen_shop_is_left_for_an_hour_even_if_a_token_is_asked_for_first(sooner, shop):
    await sooner.connect_shop(credentials={"grant_type": "client_credentials"})
    shop.shut_with = 402

    assert (await sooner.reconcile_step()).again_in_seconds == 3600
    assert "frozen" in (await sooner.channel())["last_error"]


async def test_a_change_during_a_refetch_causes_another(sooner, shopify, shop):
    await sooner.connect_shop()
    product = Product()
    await doubt(sooner, shop, product)
    release = hold_replies(shopify)
    fetching = asyncio.create_task(sooner.refetch())
    await eventually(lambda: shopify.calls)

    await sooner.deliver(shop.set_stock(product, 2)[-1])
    release.set()
    await fetching

    assert (len(shopify.asked("StockItem")), await sooner.quantities()) == (2, [2])


async def test_a_refetch_backs_off_and_is_counted_if_it_is_given_up(start, shop):
    sooner = await start(inbox__first_retry_seconds=100)
    await sooner.connect_shop()
    await doubt(sooner, shop)
    shop.faults.extend([500] * refetches.MAX_TRIES)
    waits = []

    while shop.faults:
        await sooner.make_due("refetch")
        await sooner.refetch()
        waits.append((await sooner.refetch()).again_in_seconds)

    assert [round(wait, -2) for wait in waits[:3]] == [100, 300, 900]
    assert (waits[-1], await gate(sooner)) == (None, {"given_up": 1})


async def test_a_refetch_that_is_denied_is_counted_and_blocks_nothing(sooner, shop):
    await sooner.connect_shop()
    await doubt(sooner, shop)
    shop.granted.remove("read_inventory")

    assert (await sooner.refetch()).again_in_seconds is None
    assert await gate(sooner) == {"denied": 1}


@pytest.mark.parametrize(
    ("given", "read"),
    [
        ("orders/create,Orders/Paid", ("orders/create", "orders/paid")),
        ('["orders/create", "orders/paid"]', ("orders/create", "orders/paid")),
        ("all", topics.SUBSCRIBABLE),
    ],
)
async def test_topics_are_read_as_people_list_them(start, given, read):
    sooner = await start(shopify__subscribe_to=given)

    assert sooner.services.settings.shopify.subscribe_to == read


async def test_a_topic_that_does_not_exist_is_refused(start):
    with pytest.raises(Misconfigured, match="SOONER_SHOPIFY__SUBSCRIBE_TO: 'product_listings/del"):
        await start(shopify__subscribe_to="product_listings/delete")
