from starlette.responses import HTMLResponse

from simulator.woocommerce.goods import Product
from tests.harness import ago


def mug_in(*colours):
    return Product(variations=[Product(colour, f"MUG-{colour.upper()}") for colour in colours])


async def test_stock_never_goes_back_not_even_within_a_second(sooner, shop):
    older = shop.add(mug := Product(modified_at=ago(seconds=5)))
    tied = shop.edit(mug, quantity=9)
    await sooner.deliver(shop.edit(mug, quantity=8, modified_at=mug.modified_at))

    await sooner.deliver(older, tied)
    assert await sooner.quantities() == [8]
    await sooner.deliver(shop.edit(mug, quantity=7, modified_at=mug.modified_at))
    await sooner.refetch()

    stock = [event["data"]["variants"][0]["quantity"] for event in await sooner.events("product.")]
    assert stock == [8, 7]


async def test_a_product_is_shown_as_text_and_without_a_price_cannot_be_bought(sooner, shop):
    await sooner.deliver(shop.add(Product("Salt &amp; pepper", price="", quantity=None)))

    [product] = await sooner.products()
    [variant] = product["variants"]
    assert (product["title"], product["tags"]) == ("Salt & pepper", ["Cups & mugs"])
    assert (variant["price"], variant["quantity"], variant["available"]) == (None, None, False)


async def test_a_variations_webhooks_change_its_product(sooner, shop):
    mug = mug_in("Blue", "Red", "Green")
    blue, red, _ = mug.variations
    for sent in (shop.add(mug), shop.edit(blue, quantity=0), shop.trash(red)):
        await sooner.deliver(sent)
        await sooner.refetch()

    [product] = await sooner.products()
    assert product["options"] == [{"name": "Colour", "values": ["Blue", "Red", "Green"]}]
    assert [(v["title"], v["sku"], v["available"]) for v in product["variants"]] == [
        ("Blue", "MUG-BLUE", False),
        ("Green", "MUG-GREEN", True),
    ]


async def test_the_trash_removes_a_product_until_it_is_restored(sooner, shop):
    await sooner.deliver(shop.add(mug := Product()))
    late = shop.edit(mug, quantity=3)
    for change in (shop.trash, lambda _: late, shop.restore, shop.delete):
        await sooner.deliver(change(mug))
        await sooner.refetch()

    assert await sooner.event_types("product.") == ["product.updated", "product.removed"] * 2


async def test_reconciliation_repairs_what_no_webhook_told(sooner, shop):
    mugs = [*(Product() for _ in range(30)), mug_in("Blue")]
    for mug in mugs:
        shop.add(mug)
    assert (await sooner.reconcile())["last"]["drift"]["products_added"] == 31
    shop.trash(mugs[0]), shop.delete(mugs[1]), shop.edit(mugs[-1].variations[0], quantity=2)

    drift = (await sooner.reconcile())["last"]["drift"]

    assert drift == {"products_removed": 2, "stock_changed": 1}
    assert await sooner.quantities() == [10] * 28 + [2]


async def test_an_error_page_removes_nothing_and_a_poll_does_not_hide_it(sooner, shop):
    await sooner.deliver(shop.add(Product()))
    await sooner.reconcile()
    shop.blocked["products"] = HTMLResponse("<h1>Maintenance</h1>")

    state = await sooner.reconcile()
    await sooner.poll()

    assert (state["running"]["stage"], len(await sooner.products())) == ("products", 1)
    assert "error page" in " ".join(
        (await sooner.get("/v1/why", platform_order_id=1, channel="shop"))["story"]
    )
