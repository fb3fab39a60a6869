"""Pages that take too long, and lists that do not end."""

from itertools import count, cycle, islice

import pytest

from domain.shops import reconciliation
from marketplaces.shopify import pages
from simulator.shopify.goods import Product, Variant
from simulator.shopify.shop import Bucket
from tests.harness import hold_replies

GAVE_UP = {"errors": [{"message": "Timeout", "extensions": {"code": "TIMEOUT"}}]}
BUCKET = {"maximumAvailable": 2000, "currentlyAvailable": 0, "restoreRate": 1e6}
CHEAP = {
    "errors": [{"message": "Throttled", "extensions": {"code": "THROTTLED"}}],
    "extensions": {"cost": {"requestedQueryCost": 4, "throttleStatus": BUCKET}},
}


@pytest.fixture
async def sooner(start, shop):
    shop.bucket = Bucket(refill=10**6)
    sooner = await start(reconcile__first_retry_seconds=1e-6, inbox__first_retry_seconds=3600)
    await sooner.connect_shop()
    return sooner


def sizes(shopify, query):
    return [call.variables["first"] for call in shopify.asked(query)]


def going_on(cursor):
    return {"nodes": [], "pageInfo": {"hasNextPage": True, "endCursor": str(cursor)}}


async def step_until(sooner, stage):
    while ((await sooner.reconciliation())["running"] or {}).get("stage") != stage:
        await sooner.reconcile_step()


async def test_after_a_timeout_another_worker_asks_for_half(sooner, start, shopify, shop):
    for _ in range(5):
        shop.add(Product())
    await step_until(sooner, "products")
    hasty = await start(shopify__timeout_seconds=1, reconcile__first_retry_seconds=1e-6)
    release = hold_replies(shopify)

    await hasty.reconcile_step()

    assert (await sooner.channel())["last_error"] == "Shopify did not answer within 1 s."
    release.set()
    assert (await sooner.reconcile())["last_error"] is None
    assert (sizes(shopify, "ProductsPage"), len(await sooner.products())) == ([8, 4, 5], 5)


@pytest.mark.parametrize(
    ("fault", "later"), [(504, [125, 62, 62]), (GAVE_UP, [125, 62, 62]), (500, [250] * 3)]
)
async def test_a_cheap_page_does_not_grow_straight_back(sooner, shopify, shop, fault, later):
    for _ in range(25):
        shop.add(Product())
    await step_until(sooner, "products")
    shop.faults.extend([CHEAP, fault, fault, CHEAP, 500])

    for _ in range(3):
        await sooner.reconcile_step()

    assert sizes(shopify, "ProductsPage") == [8, 250, *later]
    await sooner.reconcile()
    assert len(await sooner.products()) == 25
    assert await sooner.scalar("SELECT largest_page FROM reconciliations") is None


async def test_a_refetch_that_times_out_asks_for_less_too(sooner, start, shopify, shop):
    shop.add(product := Product(variants=[Variant() for _ in range(30)]))
    await sooner.deliver(shop.set_stock(product, 7)[-1])
    shop.faults.extend([None, 504])
    await sooner.refetch()
    await sooner.make_due("refetch")

    await (await start()).refetch()

    assert (sizes(shopify, "ProductById")[:2], len(await sooner.quantities())) == ([50, 25], 30)


@pytest.mark.parametrize(
    ("cursors", "calls", "said"),
    [
        (cycle("abc"), 7, "led back to a page that it had already sent."),
        (count(), 200, "went on for 200 pages with nothing new."),
    ],
)
async def test_an_endless_scan_is_ended_and_told_of(sooner, shopify, shop, cursors, calls, said):
    await sooner.deliver(shop.add(Product()))
    await step_until(sooner, "products")
    shop.faults.extend({"data": {"products": going_on(at)}} for at in islice(cursors, 300))

    state = await sooner.reconcile()

    assert (state["running"], state["last_error"]) == (None, f"products: The shop's list {said}")
    assert (len(shopify.asked("ProductsPage")), await sooner.quantities()) == (calls, [10])
    assert said in (await sooner.command("doctor")).stdout
    shop.faults.clear()
    assert (await sooner.reconcile())["last_error"] is None


async def test_too_long_a_list_of_orders_does_not_count_as_compared(sooner, shop, monkeypatch):
    monkeypatch.setattr(reconciliation, "MOST_PAGES", 2)
    for _ in range(60):
        shop.place(shop.order())
    shop.add(Product())

    state = await sooner.reconcile()

    assert state["last_error"] == "orders: The shop's list ran past 2 pages."
    assert await sooner.scalar("SELECT orders_compared_at FROM reconciliations") is None
    assert await sooner.quantities() == [10]


@pytest.mark.parametrize(
    ("cursors", "calls", "said"),
    [(cycle("ab"), 3, "led back to a page"), (count(), 10, "ran past 10 pages")],
)
async def test_a_products_endless_variants_are_ended(
    sooner, shopify, shop, monkeypatch, cursors, calls, said
):
    monkeypatch.setattr(pages, "_MAX_PAGES", 10)
    shop.add(product := Product(variants=[Variant() for _ in range(16)]))
    await step_until(sooner, "products")
    shop.faults.append(None)
    for at in islice(cursors, 20):
        lists = {"variants": going_on(at), "media": going_on(at)}
        shop.faults.append(
            {"data": {"product": {"id": f"gid://shopify/Product/{product.id}"} | lists}}
        )

    state = await sooner.reconcile()

    assert (state["running"], said in state["last_error"]) == (None, True)
    assert len(shopify.asked("ProductById")) == calls
