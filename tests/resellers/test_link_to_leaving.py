"""A reseller's whole life, in a browser. Only the link and the leaving are calls to the API."""

import pytest

from cli.children import free_port
from domain.work import Swept
from runtime.serving import serving
from simulator.resellers import KINDS
from tests.connecting.helpers import link
from tests.dashboard.helpers import Desk
from tests.harness import API_KEY, app_for, bearer, eventually
from tests.inventory.helpers import Wholesaler

PHONE = {"width": 320, "height": 568}
TOKEN_KEY = "the-test-token-key"


@pytest.fixture
async def sooner(namespace, start, stand_ins):
    url = f"http://127.0.0.1:{(port := free_port())}"
    sooner = await start(public_url=url, business_name="Mug & Co", token_key=TOKEN_KEY)
    stand_ins.register(url)
    async with serving(app_for(sooner.backend), port=port, grace_seconds=1), sooner.working():
        yield sooner


@pytest.mark.parametrize("platform", ["ebay", "shopify", "woocommerce", "tiktok"])
async def test_a_reseller_from_link_to_leaving(sooner, page, stand_ins, platform):
    async def shows(desk, path, words):
        async def is_there():
            return words in await desk.open(path)

        await eventually(is_there)
        assert await page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]

    async def agree():
        await page.goto(url)
        if platform in ("ebay", "tiktok"):
            await page.get_by_label("Seller's name").fill("mugmaker")
        await page.get_by_role("button", name="Agree").click()
        await page.get_by_role("heading", name="is connected").wait_for()
        return await page.locator("main").inner_text()

    await sooner.call("PUT", "/v1/portfolio/mug", {"sku": "MUG-BLUE"})
    await Wholesaler(sooner).state(mug=4)
    reseller = KINDS[platform](stand_ins, "mugmaker")
    reseller.put_on_sale("mug_blue", 10)
    terms = {
        "portfolio_only": True,
        "shared_portfolio": True,
        "return_url": None,
        "channel": "mugs",
    }
    stock = {"inventory_sync": "live", "inventory_buffer": 1, "permissions": ["ship"]}
    url = await link(sooner, getattr(reseller, "shop", None), **terms, **stock)
    await page.set_viewport_size(PHONE)

    first = await agree()
    await page.reload()
    assert await page.locator("main").inner_text() == first == await agree()
    assert "mugmaker" in first
    assert "to Mug & Co" in first

    desk = Desk(page, sooner.env["SOONER_PUBLIC_URL"])
    await page.request.post(f"{desk.url}/sign-in", form={"key": API_KEY})
    await shows(desk, "/unmatched?of=listings&customer=ACME", "mug_blue")
    order = reseller.sell("mug_blue")
    await desk.open("/channels/mugs")
    await desk.press("Ask the shop now" if platform == "shopify" else "Poll now")
    await shows(desk, "/unmatched?customer=acme", "1 order")
    await desk.press("Map to mug")
    await shows(desk, "/orders?imported=true", "1 order")
    await shows(desk, "/product?name=mug", "3 available, less a buffer of 1.")
    await eventually(lambda: reseller.shows() == {"mug_blue": 2})

    lent = await sooner.api.get("/v1/channels/mugs/token", headers=bearer(TOKEN_KEY))
    keys = {"consumer_key", "consumer_secret"} if platform == "woocommerce" else {"access_token"}
    assert lent.json().keys() == {*keys, "expires_at"}

    assert (await sooner.api.delete("/v1/channels/mugs?listings=zero")).status_code == 409
    reseller.cancel(order)
    await desk.open("/channels/mugs")
    await desk.press("Ask the shop now" if platform == "shopify" else "Poll now")
    await shows(desk, "/orders?status=cancelled", "1 order")
    await sooner.call("DELETE", "/v1/channels/mugs", listings="zero")

    async def is_gone():
        await sooner.sweep(Swept.THE_REST)
        return not await sooner.sql("SELECT 1 FROM credentials")

    await eventually(is_gone)
    assert reseller.shows() == {"mug_blue": 0}
    await shows(desk, "/channels/mugs", "mugs closed")
