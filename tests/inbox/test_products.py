import json
from dataclasses import replace

import pytest

from simulator.shopify.goods import Product, Variant
from tests.inbox.helpers import altered, at, of_topic, stock_webhook


@pytest.fixture
async def sooner(start):
    sooner = await start(shopify__search_lag_seconds=0.001)
    await sooner.connect_shop()
    await sooner.connect_shop("listed", "shop", catalogue="listings")
    return sooner


@pytest.fixture
def product(shop):
    shop.add(product := Product())
    return product


async def wanted(sooner):
    return await sooner.sql(
        "SELECT subject, split_part(item, ':', 1) FROM jobs WHERE kind = 'refetch' ORDER BY 1, 2"
    )


def removal(shop, product, seconds):
    return replace(shop.unpublish(product)[0], triggered_at=at(seconds))


async def test_a_product_is_shown_and_announced_alike_from_either_topic(sooner, shop):
    variant = Variant("Blue", "MUG-BLUE", "12.5", 3)
    product = Product(variants=[variant], updated_at=at(0))

    await sooner.deliver(shop.add(product))

    [shown], [listed] = await sooner.products(), await sooner.products("listed")
    assert shown == {
        "key": f"product:shop:{product.id}",
        "channel": "shop",
        "platform_product_id": str(product.id),
        "updated_at": at(0).isoformat().replace("+00:00", "Z"),
        "title": "Enamel mug",
        "description_html": "<p>Holds 350 ml.</p>",
        "vendor": "Sample Works",
        "status": "active",
        "tags": ["enamel", "kitchen"],
        "images": ["https://cdn.example/mug.jpg"],
        "options": [{"name": "Title", "values": ["Blue"]}],
        "variants": [
            {
                "platform_variant_id": str(variant.id),
                "title": "Blue",
                "sku": "MUG-BLUE",
                "price": "12.50",
                "quantity": 3,
                "available": True,
            }
        ],
    }
    assert listed == shown | {"key": listed["key"], "channel": "listed", "status": None}
    assert [event["data"] for event in await sooner.events("product.")] == [shown, listed]
    assert await wanted(sooner) == []


async def test_a_channel_follows_one_catalogue(sooner, shopify):
    other = shopify.shop("other")
    await sooner.connect_shop("other", catalogue="none")
    product = Product()

    await sooner.deliver(other.add(product), other.set_stock(product, 1))

    assert set(await sooner.outcomes()) == {"other_catalogue"}
    assert (await sooner.products("other"), await wanted(sooner)) == ([], [])


async def test_instants_are_compared_and_not_their_text(sooner, shop, product):
    later = altered(stock_webhook(shop, product, 0, 0), updated_at="2026-03-01T09:00:00-05:00")
    earlier = altered(stock_webhook(shop, product, 10, 5), updated_at="2026-03-01T20:00:00+07:00")

    await sooner.deliver(later, earlier)

    assert (await sooner.quantities(), await sooner.outcomes()) == ([0], ["applied", "stale"])


@pytest.mark.parametrize("step", [1, -1])
async def test_in_one_second_the_later_trigger_wins_and_shopify_is_asked(
    sooner, shop, product, step
):
    sent = [stock_webhook(shop, product, 10, 0.2), stock_webhook(shop, product, 4, 0.7)]
    product.variants[0].quantity = 3

    await sooner.deliver(sent[::step])
    assert (await sooner.quantities(), await wanted(sooner)) == ([4], [("shop", "product")])

    await sooner.refetch()
    assert (await sooner.quantities(), await wanted(sooner)) == ([3], [])


async def test_a_copy_that_changes_nothing_announces_and_asks_nothing(sooner, shop, product):
    await sooner.deliver([stock_webhook(shop, product, 4, seconds) for seconds in (0.1, 0.2, 9)])

    assert await sooner.outcomes() == ["applied", "unchanged", "unchanged"]
    assert (len(await sooner.events("product.")), await wanted(sooner)) == (1, [])


async def test_a_tombstone_stops_a_late_update_but_not_a_new_listing(sooner, shop, product):
    def listing(verb, seconds):
        return stock_webhook(shop, product, 5, seconds, f"product_listings/{verb}")

    await sooner.deliver(listing("add", 0), removal(shop, product, 20), listing("update", 10))
    assert await sooner.products("listed") == []

    # Publishing need not move `updated_at`.
    await sooner.deliver(replace(listing("add", 10), triggered_at=at(30)))
    await sooner.deliver(removal(shop, product, 25))

    assert await sooner.quantities("listed") == [5]
    types = await sooner.event_types("product.")
    assert types == ["product.updated", "product.removed", "product.updated"]


async def test_a_deletion_that_overtakes_the_creation_still_holds(sooner, shop):
    product = Product()
    created = shop.add(product)

    await sooner.deliver(shop.delete(product), created)

    assert await sooner.products() == await sooner.products("listed") == []
    assert await sooner.events("product.") == []


async def test_an_update_sent_after_a_removal_is_checked_with_shopify(sooner, shop, product):
    echo = stock_webhook(shop, product, 5, 10.7, "product_listings/update")

    await sooner.deliver(removal(shop, product, 10.2), echo)
    assert (await sooner.products("listed"), await wanted(sooner)) == ([], [("listed", "product")])

    product.listed = True
    await sooner.refetch("listed")
    assert await sooner.quantities("listed") == [5]


@pytest.mark.parametrize("key", ["shop", "listed"])
async def test_variants_past_the_first_hundred_are_fetched_and_kept(sooner, shop, key):
    shop.bucket.refill = 10**6
    product = Product(variants=[Variant(f"Size {n}", quantity=n + 1) for n in range(260)])
    await sooner.deliver(shop.add(product))
    await sooner.refetch(key)
    assert await sooner.quantities(key) == list(range(1, 261))

    del product.variants[200:]
    await sooner.deliver(shop.set_stock(product, 999)[:2])
    assert await sooner.quantities(key) == [999, *range(2, 261)]

    await sooner.refetch(key)
    assert await sooner.quantities(key) == [999, *range(2, 201)]


async def test_a_variant_missing_from_a_whole_list_is_deleted(sooner, shop):
    product = Product(variants=[Variant("S", quantity=1), Variant("M", quantity=2)])
    first = shop.add(product)

    await sooner.deliver(shop.edit(product, variants=product.variants[1:]), first)

    assert await sooner.quantities() == await sooner.quantities("listed") == [2]


async def test_inventory_topics_only_ask_and_are_served_by_one_fetch(
    sooner, shopify, shop, product
):
    await sooner.deliver(stock_webhook(shop, product, 50, 0))
    levels = [of_topic("inventory_levels/update", shop.set_stock(product, n)) for n in (9, 8, 6)]
    gone = {"inventory_item_id": product.variants[0].inventory_item_id, "location_id": 1}

    await sooner.deliver(levels, shop.emit("inventory_levels/disconnect", gone))
    assert await sooner.quantities() == [50]

    await sooner.refetch()
    assert await sooner.quantities() == [6]
    assert [call.operation for call in shopify.calls] == ["StockItem", "ProductById"]


async def test_untracked_stock_is_available(sooner, shop):
    variants = [Variant(quantity=0, tracked=False), Variant(quantity=0, policy="continue")]
    product = Product(variants=[*variants, Variant(quantity=0)], updated_at=at(0))

    async def available(key):
        return [v["available"] for v in (await sooner.products(key))[0]["variants"]]

    await sooner.deliver(shop.add(product))
    assert await available("listed") == [True, True, False]
    # A product's webhook does not say what is tracked.
    assert await available("shop") == [False, True, False]
    await sooner.refetch()
    assert await available("shop") == [True, True, False]

    await sooner.deliver(shop.edit(product, title="Renamed"))
    assert await available("shop") == [True, True, False]


async def test_a_trimmed_body_erases_nothing(sooner, shop, product):
    whole = stock_webhook(shop, product, 5, 0)
    trimmed = {"id": product.id, "title": "Renamed", "updated_at": at(9).isoformat()}

    await sooner.deliver(whole, replace(whole, id="2", body=json.dumps(trimmed).encode()))

    [shown] = await sooner.products()
    assert (shown["title"], shown["vendor"]) == ("Renamed", "Sample Works")
    assert await sooner.quantities() == [5]


async def test_products_are_listed_in_pages_across_channels(sooner, shop):
    await sooner.deliver(*(shop.add(Product()) for _ in range(3)))
    keys, after = [], ""

    while after is not None:
        page = await sooner.get("/v1/products", limit=2, after=after)
        keys, after = keys + [item["key"] for item in page["items"]], page["next"]

    assert len(keys) == len(set(keys)) == 6
