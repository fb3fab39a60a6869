import html
import re
from contextlib import asynccontextmanager
from dataclasses import dataclass

import httpx
from playwright.async_api import Page

from db.tables import metadata
from runtime.serving import serving
from simulator.shopify.goods import Product
from tests.harness import API_KEY, app_for
from tests.inbox.helpers import refusing, stock_webhook


def browser_for(sooner):
    transport = httpx.ASGITransport(app_for(sooner.backend))
    return httpx.AsyncClient(transport=transport, base_url="http://sooner.test")


async def sign_in(sooner, key=API_KEY):
    browser = browser_for(sooner)
    assert (await browser.post("/sign-in", data={"key": key})).status_code == 303
    return browser


async def source(browser, path, **query):
    reply = await browser.get(path, params=query or None, follow_redirects=True)
    assert reply.status_code == 200, reply.text
    return reply.text


async def read(browser, path, **query):
    """The page's words."""
    return " ".join(
        html.unescape(re.sub("<.*?>", " ", await source(browser, path, **query))).split()
    )


async def form_token(browser):
    return re.search(r'name="token" value="(.*?)"', await source(browser, "/"))[1]


async def kill_a_row(sooner, shop):
    """Needs `inbox__tries=1`. Its replay will work."""
    async with refusing(sooner, "mug"):
        await sooner.deliver(stock_webhook(shop, Product(), 7, 0))


@dataclass
class Desk:
    """Somebody at the dashboard, in Chromium. Each verb returns the words that are then shown."""

    page: Page
    url: str

    async def words(self, within="main"):
        return " ".join((await self.page.locator(within).inner_text()).split())

    async def open(self, path):
        assert (await self.page.goto(self.url + path)).status != 500
        return await self.words()

    async def follow(self, name):
        return await self._arriving(
            self.page.get_by_role("link", name=name, exact=True).first.click()
        )

    async def press(self, name):
        return await self._arriving(
            self.page.get_by_role("button", name=name, exact=True).first.click()
        )

    async def type_in(self, label, words):
        return await self._arriving(self._enter(self.page.get_by_label(label, exact=True), words))

    async def search(self, words):
        return await self.type_in("Search", words)

    async def sign_in(self, key=API_KEY):
        return await self.type_in("API key or support key", key)

    async def dismiss(self):
        await self.page.get_by_text("Dismiss", exact=True).first.click()
        return await self.press("Yes, dismiss")

    async def green(self):
        return await self.page.locator(".tag.good").all_inner_texts()

    @property
    def path(self):
        return self.page.url.removeprefix(self.url)

    async def _enter(self, box, words):
        await box.fill(words)
        await box.press("Enter")

    async def _arriving(self, action):
        async with self.page.expect_navigation() as arrival:
            await action
        assert (await arrival.value).status != 500
        return await self.words()


@asynccontextmanager
async def open_desk(sooner, page, key=API_KEY):
    async with serving(app_for(sooner.backend), grace_seconds=0) as url:
        await page.request.post(f"{url}/sign-in", form={"key": key, "next": "/sign-in"})
        yield Desk(page, url)
        await page.context.close()


async def copy_rows(sooner, table, count, where="true", **changed):
    """Of the first row that fits. The changes are SQL, in which `n` counts the copies."""
    columns = [c.name for c in metadata.tables[table].c if not c.identity]
    values = ", ".join(changed.get(name, f'"{name}"') for name in columns)
    await sooner.sql(
        f"""INSERT INTO {table} ("{'", "'.join(columns)}") SELECT {values}
        FROM (SELECT * FROM {table} WHERE {where} LIMIT 1) it, generate_series(1, {count}) n"""
    )
