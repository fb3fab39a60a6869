import html
import re

import pytest

from cli.children import free_port
from simulator.ebay.orders import Item
from simulator.shopify.goods import Buyer, Product
from tests.dashboard.helpers import form_token, kill_a_row, read, sign_in, source
from tests.events.helpers import answering, give_up, put_endpoint, send_due, unaccepted
from tests.monitors.helpers import look, put_monitor
from tests.shipments.helpers import OnEbay

MARKUP = """"><script>alert('x')</script>"""


async def test_a_new_installation_is_all_clear(browser):
    page = await read(browser, "/")

    assert "Nothing is late" in page
    assert "Nothing is being dropped" in page


async def test_the_overview_tells_what_is_late_and_what_is_dropped(sooner, browser, ebay, shop):
    await sooner.connect("seller")
    await sooner.poll("seller")
    ebay.sell("seller")
    ebay.sell("seller", paid=False)
    await sooner.poll("seller")
    await sooner.connect_shop()
    await kill_a_row(sooner, shop)
    await sooner.sql(
        "UPDATE channels SET next_poll_at = now() - interval '1 hour' WHERE key = 'seller'"
    )

    page = await read(browser, "/", last="1h")

    assert "Is anything late? 1 channel overdue" in page
    assert "Is anything being dropped? 1 dead webhook" in page
    assert "Seen 2 Skipped: unpaid 1 Imported 1 Taken by your system 0 Waiting for it 1" in page
    assert re.search(r"median .* of 1 order ebay, active 1 in all.* Revisit", page)
    assert "2 100,000" in page


async def test_search_finds_an_order_a_channel_or_a_customer(sooner, browser, ebay, shop):
    sale, order = ebay.sell("seller"), shop.order()
    await sooner.connect("seller")
    await sooner.poll("seller")
    await sooner.connect_shop()
    await sooner.deliver(shop.place(order))

    async def found(words):
        return await read(browser, "/search", q=words)

    assert f"Order {sale.order_id} was imported" in await found(f" {sale.order_id} ")
    assert f"Order {order.order_id} (#1001) was imported" in await found(order.order_id)
    for event in (await sooner.get("/v1/events"))["items"]:
        if event["type"] == "order.imported":
            assert "was imported" in await found(event["key"])
    assert "Channel seller was last checked" in await found("seller")
    assert re.search("seller .* Poll now .* shop .* Ask the shop now", await found("acme"))
    assert "Channels 1" in await found("SELL")
    await put_endpoint(sooner)
    assert "has not seen" not in await found("ERP")
    for unknown in ("99-99999-99999", "%", f"order:shopify:{sale.order_id}"):
        assert f"Sooner has not seen order {unknown}." in await found(unknown)


@pytest.fixture
async def marked_up(sooner, ebay, shop, rakuten, receiver):
    """One of everything, with markup wherever a user or a marketplace can put it."""
    await put_endpoint(sooner)
    ebay.sell("seller", Item("110000000001", MARKUP, MARKUP))
    await sooner.connect("seller", customer=MARKUP)
    await sooner.poll("seller")
    await sooner.connect_shop()
    order = shop.order(Product(MARKUP), buyer=Buyer(MARKUP), note=MARKUP)
    await sooner.deliver(shop.place(order), shop.emit(MARKUP, {}))
    await kill_a_row(sooner, shop)
    rakuten.stock("shop:1", title=MARKUP, in_stock=True)
    await put_monitor(sooner, "shop:1")
    await look(sooner)
    receiver.answer = answering(500)
    await give_up(sooner)


@pytest.mark.usefixtures("marked_up")
async def test_every_link_works_and_all_text_stays_text(browser):
    seen, ahead = {}, ["/"]
    while ahead:
        if (path := ahead.pop()) not in seen:
            seen[path] = await source(browser, path)
            links = map(html.unescape, re.findall('(?:href|src)="(.*?)"', seen[path]))
            # Any other host would be asked for here, and fail.
            outside = ("http://temporal.test/", "https://item.rakuten.example/")
            ahead += [link for link in links if not link.startswith(outside)]
            assert all(link.startswith("/") for link in ahead)

    assert [path for path, page in seen.items() if "<script" in page and ".csv" not in path] == []
    quoting = {re.sub(r"\?.*", "", path) for path, page in seen.items() if "&lt;script" in page}
    assert quoting >= {"/inbox", "/search", "/monitors/cards", "/channels/shop/order"}
    assert "/workflows/poll-seller" in seen["/channels/seller"]
    assert "default-src 'none'" in (await browser.get("/")).headers["content-security-policy"]


@pytest.mark.usefixtures("marked_up")
async def test_nothing_lies_off_a_phone_s_screen(sooner, desk, shop, ebay):
    sold = await OnEbay(sooner, "a-seller-whose-key-is-long-and-has-no-spaces-at-all").place()
    sold.cancel()
    await sold.ship()
    ebay.sell("seller")
    await sooner.poll("seller")
    await sooner.post_webhook(shop.emit("orders/create", {}), secret="wrong")
    await desk.page.set_viewport_size({"width": 390, "height": 844})
    beyond = """() => [...document.querySelectorAll('body *')].filter(it =>
        it.checkVisibility() && (it.getBoundingClientRect().right > 390.5
            || (it.matches('.card') && it.scrollWidth > it.clientWidth))
    ).map(it => it.outerHTML.slice(0, 80))"""

    for path in (
        *(
            "/?last=1h",
            "/orders",
            "/shipments",
            "/channels",
            "/inbox",
            "/inbox/refused",
            "/troubles",
        ),
        *("/customer?name=acme", "/channels/shop", "/channels/seller", "/search?q=e"),
        *("/monitors/cards", "/watches", "/restocks", "/endpoints/erp", f"/search?q={sold.key}"),
    ):
        await desk.open(path)
        assert await desk.page.evaluate(beyond) == [], path
    await desk.open("/?last=1h")
    assert await desk.page.locator(".chart circle").last.is_visible()
    assert await desk.page.get_by_role("columnheader", name="Overdue").is_visible()


@pytest.mark.usefixtures("marked_up")
async def test_the_buttons_do_what_they_say(sooner, browser, receiver):
    form = {"token": await form_token(browser), "next": "/inbox"}
    [dead], [failed, *_] = await sooner.rows(state="dead"), await unaccepted(sooner)
    await sooner.reconcile()
    receiver.answer = None

    for action in (
        "/channels/seller/poll",
        "/channels/shop/reconcile",
        f"/inbox/{dead['id']}/dismiss",
        f"/endpoints/erp/deliveries/{failed['id']}/dismiss",
        "/endpoints/erp/replay",
    ):
        reply = await browser.post(action, data=form, follow_redirects=True)
        assert 'role="status"' in reply.text, action
    await send_due(sooner)

    assert (await sooner.poll_if_due("seller")).outcome == "polled"
    assert await sooner.scalar("SELECT due_at <= now() FROM jobs WHERE kind = 'reconcile'")
    assert (await sooner.rows(state="dead"), await unaccepted(sooner)) == ([], [])
    assert failed["id"] not in [event["id"] for event in receiver.accepted()]


@pytest.mark.parametrize(
    ("path", "status"),
    [("/channels/none", 404), ("/monitors/none", 404), ("/?last=1y", 422), ("/search?q=%00", 422)],
)
async def test_a_mistake_is_told_as_a_page(browser, path, status):
    reply = await browser.get(path)

    assert (reply.status_code, "That did not work" in reply.text) == (status, True)


async def test_without_the_database_it_says_so(start):
    browser = await sign_in(await start(database_url=f"postgres://127.0.0.1:{free_port()}/gone"))

    reply = await browser.get("/")

    assert (reply.status_code, "PostgreSQL is not available" in reply.text) == (503, True)
