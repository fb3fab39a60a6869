import pytest
from playwright.async_api import expect

from cli.children import free_port
from runtime.serving import serving
from simulator.tiktok.orders import Order as TikTokOrder
from simulator.woocommerce.goods import Order
from tests.connecting.helpers import link
from tests.harness import API_KEY, IMPORT_FROM, app_for, eventually

PHONE = {"width": 320, "height": 568}


@pytest.fixture
async def sooner(namespace, start, stand_ins):
    url = f"http://127.0.0.1:{(port := free_port())}"
    sooner = await start(public_url=url)
    stand_ins.register(url)
    async with serving(app_for(sooner.backend), port=port, grace_seconds=1), sooner.working():
        yield sooner


@pytest.mark.parametrize("platform", ["ebay", "shopify", "woocommerce", "tiktok"])
async def test_a_seller_declines_connects_revokes_reconnects_and_allows_more(
    sooner, page, ebay, shop, site, tiktok, platform
):
    stall = tiktok.shop("mugmaker")
    stall.seller.scopes = {"seller.authorization.info", "seller.order.info"}
    theirs, sell, revoke = {
        "ebay": (None, lambda: ebay.sell("mugmaker"), lambda: ebay.withdraw_access("mugmaker")),
        "shopify": (shop, lambda: shop.place(shop.order()), shop.uninstall),
        "woocommerce": (site, lambda: site.place(Order()), site.revoke_keys),
        "tiktok": (
            stall,
            lambda: stall.place(TikTokOrder(status="AWAITING_SHIPMENT")),
            stall.deauthorize,
        ),
    }[platform]

    async def open_link(**fields):
        await page.goto(await link(sooner, theirs, channel="mugs", return_url=None, **fields))

    async def press(button, heading):
        if platform in ("ebay", "tiktok"):
            await page.get_by_label("Seller's name").fill("mugmaker")
        await page.get_by_role("button", name=button).click()
        await expect(page.get_by_role("heading", name=heading)).to_be_visible()
        assert await page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]

    async def imported(count):
        return await sooner.event_types() == ["order.imported"] * count

    async def is_parked():
        await sooner.api.post("/v1/channels/mugs/reconcile")
        return (await sooner.channel("mugs"))["state"] == "needs_attention"

    await page.set_viewport_size(PHONE)
    sell()
    await open_link(import_from=IMPORT_FROM)
    await press("Decline", "You declined")
    await page.get_by_role("link", name="Try again").click()
    await press("Agree", "is connected")
    await eventually(lambda: imported(1))

    revoke()
    await eventually(is_parked)
    sell()
    await open_link()
    await press("Agree", "is connected")
    await eventually(lambda: imported(2))

    stall.seller.scopes |= {"seller.fulfillment.basic", "seller.logistics"}
    await open_link(permissions=["ship"])
    await press("Agree", "is connected")
    await page.goto(f"{sooner.env['SOONER_PUBLIC_URL']}/channels/mugs")
    await page.get_by_label("API key").fill(API_KEY)
    await page.get_by_role("button", name="Sign in").click()
    await expect(page.get_by_text("read, ship")).to_be_visible()
