from playwright.async_api import expect

from runtime.serving import serving
from simulator.ebay.orders import Item
from tests.dashboard.helpers import kill_a_row
from tests.harness import API_KEY, app_for


async def test_an_operator_learns_why_an_order_was_skipped_and_replays_a_row(
    sooner, page, ebay, shop
):
    sale = ebay.sell("seller", Item("110000000099", "NOT-OURS", "<b>Bicycle bell</b>"))
    await sooner.connect("seller", portfolio_only=True)
    await sooner.poll("seller")
    await sooner.connect_shop()
    await kill_a_row(sooner, shop)
    asked, complaints = [], []
    page.on("request", lambda request: asked.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))

    async with serving(app_for(sooner.backend)) as url:
        await page.goto(url)
        await page.get_by_label("API key").fill(API_KEY)
        await page.get_by_role("button", name="Sign in").click()
        await expect(page.get_by_text("1 dead webhook")).to_be_visible()

        await page.get_by_role("searchbox").fill(sale.order_id)
        await page.keyboard.press("Enter")
        reason = "was not imported: none of its items was in the channel's portfolio"
        await expect(page.get_by_text(reason)).to_be_visible()
        await expect(page.get_by_role("cell", name="<b>Bicycle bell</b>")).to_be_visible()

        await page.get_by_role("link", name="Inbox").click()
        await page.get_by_role("button", name="Replay", exact=True).click()
        await expect(page.get_by_text("No row is dead.")).to_be_visible()
        await page.close()
    await sooner.drain()

    assert await sooner.quantities() == [7]
    assert (complaints, [other for other in asked if not other.startswith(url)]) == ([], [])


async def test_the_api_is_described_and_can_be_tried_with_no_other_host(sooner, page):
    await sooner.connect("seller")
    asked, complaints = [], []
    page.on("request", lambda request: asked.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))

    async with serving(app_for(sooner.backend)) as url:
        await page.goto(f"{url}/docs")
        await page.get_by_role("button", name="Authorize", exact=True).click()
        await page.get_by_label("auth-bearer-value").fill(API_KEY)
        await page.get_by_role("button", name="Apply credentials").click()
        await page.get_by_role("button", name="Close", exact=True).click()
        await page.get_by_text("List Channels", exact=True).click()
        await expect(page.get_by_text('"bert.myshopify.com"')).to_be_visible()

        await page.get_by_role("button", name="Try it out").click()
        await page.get_by_role("button", name="Execute").click()
        await expect(page.get_by_text('"seller"').first).to_be_visible()
        await page.close()

    assert (complaints, [other for other in asked if not other.startswith(url)]) == ([], [])
