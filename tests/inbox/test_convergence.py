"""However a product's webhooks are reordered, repeated, failed or dropped, the truth wins."""

import random
from dataclasses import replace
from datetime import timedelta
from unittest import mock

import pytest

from db.intake import inbox_batches
from db.shops import products
from simulator.shopify import bodies
from simulator.shopify.goods import Product, Variant
from tests.inbox.helpers import at, skip_back_off

PRODUCTS = 25


def live_a_life(shop, chance):
    """A product's changes, many of them within one second, and the webhooks that they cause."""
    clock = at(0)
    product = Product(updated_at=clock)
    sent = [replace(webhook, triggered_at=clock) for webhook in shop.add(product)]
    for _ in range(chance.randint(1, 8)):
        clock += timedelta(seconds=chance.choice([0.1, 0.3, 2]))
        with mock.patch("simulator.shopify.shop.now", return_value=clock):
            webhooks = _change(shop, product, chance)
        sent += [replace(webhook, triggered_at=clock) for webhook in webhooks]
        if product.id not in shop.products:
            break
    return [webhook for webhook in sent if not webhook.topic.startswith("inventory")]


def _change(shop, product, chance):
    match chance.choices(["stock", "title", "variants", "listing", "delete"], [8, 2, 2, 4, 1]):
        case ["stock"]:
            return shop.set_stock(product, chance.randint(0, 3), chance.choice(product.variants))
        case ["title"]:
            return shop.edit(product, title=f"Mug {chance.randint(1, 99)}")
        case ["variants"]:
            kept = [variant for variant in product.variants if chance.random() < 0.6]
            return shop.edit(product, variants=[*kept, Variant(quantity=chance.randint(0, 3))])
        case ["listing"]:
            return shop.unpublish(product) if product.listed else shop.publish(product)
        case _:
            return shop.delete(product)


def truth(shop, key):
    listings = (
        bodies.listing(product)["product_listing"]
        for product in shop.products.values()
        if product.listed or key == "shop"
    )
    return {
        str(it["product_id"]): (
            it["title"],
            [(str(v["id"]), v["inventory_quantity"], v["available"]) for v in it["variants"]],
        )
        for it in listings
    }


def summary(product):
    variants = product["variants"]
    return product["title"], [
        (v["platform_variant_id"], v["quantity"], v["available"]) for v in variants
    ]


async def assert_true_state(sooner, shop):
    feed = await sooner.events("product.")
    for key in ("shop", "listed"):
        stored = {p["platform_product_id"]: summary(p) for p in await sooner.products(key)}
        latest = {e["data"]["platform_product_id"]: e for e in feed if e["data"]["channel"] == key}
        told = {
            id_: summary(e["data"]) for id_, e in latest.items() if e["type"] == "product.updated"
        }
        assert stored == told == truth(shop, key)


async def deliver_badly(sooner, webhooks, chance):
    """Shuffled, some twice, in batches of any size, while storing fails now and then."""
    repeats = [replace(w, id=chance.choice([w.id, w.id + "b"])) for w in webhooks]
    webhooks = webhooks + [webhook for webhook in repeats if chance.random() < 0.3]
    chance.shuffle(webhooks)
    store = products.store

    async def flaky(tx, offered, *arguments, **options):
        results = await store(tx, offered, *arguments, **options)
        if any(chance.random() < 0.2 for _ in offered):
            raise RuntimeError("injected")
        return results

    await sooner.send(webhooks)
    with mock.patch.object(products, "store", flaky):
        while await sooner.rows(state="pending"):
            await skip_back_off(sooner)
            with mock.patch.object(inbox_batches, "BATCH_ROWS", chance.randint(1, 30)):
                await sooner.drain()
    assert (await sooner.get("/v1/reports/inbox"))["outcomes"].keys() & {"failed", "retried"}
    await sooner.call("POST", "/v1/inbox/replay")
    await sooner.drain()


@pytest.fixture
async def sooner(start, shop):
    shop.bucket.refill = 10**6
    sooner = await start(inbox__tries=1)
    await sooner.connect_shop()
    await sooner.connect_shop("listed", "shop", catalogue="listings")
    return sooner


@pytest.mark.parametrize(("seed", "tries"), [(1, 1), (2, 2)])
async def test_any_delivery_ends_in_the_true_state_without_asking(start, sooner, shop, seed, tries):
    chance = random.Random(seed)
    webhooks = [webhook for _ in range(PRODUCTS) for webhook in live_a_life(shop, chance)]

    await deliver_badly(await start(inbox__tries=tries), webhooks, chance)

    await assert_true_state(sooner, shop)


@pytest.mark.parametrize("seed", [3, 4])
async def test_one_reconciliation_makes_up_for_dropped_deliveries(sooner, shop, seed):
    chance = random.Random(seed)
    webhooks = [webhook for _ in range(PRODUCTS) for webhook in live_a_life(shop, chance)]
    await deliver_badly(sooner, [w for w in webhooks if chance.random() < 0.6], chance)

    drifts = [(await sooner.reconcile(key))["last"]["drift"] for key in ("shop", "listed")]

    assert all(drifts)
    await assert_true_state(sooner, shop)
    assert (await sooner.reconcile())["last"]["drift"] == {}
