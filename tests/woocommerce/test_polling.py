import json
import random
from contextlib import aclosing, suppress
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from starlette.applications import Starlette
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse
from starlette.routing import Route
from temporalio.exceptions import ApplicationError

from domain.polling.tiers import Tier
from domain.work import TierTick
from marketplaces.http import Connections
from runtime.serving import serving
from simulator.woocommerce.api import error
from simulator.woocommerce.goods import Line, Order, now
from tests.dashboard.helpers import read, sign_in
from tests.harness import ago, eventually, instant

TOTALS = {"X-WP-Total": "0", "X-WP-TotalPages": "0"}


async def test_the_first_poll_takes_what_is_to_be_shipped_as_backlog(start, shop):
    old = {"created_at": ago(days=3), "modified_at": ago(days=3)}
    shop.place(waiting := Order(**old)), shop.place(Order(status="completed", **old))
    sooner = await start()
    await sooner.connect_woo()

    await sooner.poll()

    [order] = await sooner.orders()
    assert (order["platform_order_id"], order["imported"]) == (waiting.order_id, True)
    assert order["wait_seconds"] is None


async def test_a_poll_finds_what_no_webhook_told_the_trash_included(sooner, shop):
    shop.place(order := Order())
    await sooner.poll()
    shop.trash(order)
    shop.host.calls.clear()

    await sooner.poll()

    assert await sooner.event_types() == ["order.imported", "order.cancelled"]
    assert [call.query["status"] for call in shop.host.calls] == ["any", "trash"]
    budgets = {b["budget"]: b["calls"] for b in (await sooner.get("/v1/reports/calls"))["budgets"]}
    assert budgets["woocommerce"] == 5


@pytest.mark.parametrize("reader", ["poll", "reconcile"])
async def test_no_order_slips_between_pages_while_others_change(sooner, shop, monkeypatch, reader):
    monkeypatch.setattr("marketplaces.woocommerce.rest.PAGE_SIZE", 20)
    # Some one a second, then more in one second than two pages hold, then one a second again.
    began, ages = now(), [*range(115, 100, -1), *[100] * 50, *range(99, 74, -1)]
    orders = [Order(modified_at=began - timedelta(seconds=age)) for age in ages]
    for order in orders:
        shop.place(order)
    dice = random.Random(7)

    async def change_one_that_was_read(_call):
        read = {int(order["platform_order_id"]) for order in await sooner.orders()}
        if there := sorted(read & set(shop.orders)):
            shop.edit(shop.orders[dice.choice(there)], note="Changed")
            shop.delete(shop.orders[there[-1]]), shop.delete(shop.orders[there[0]])

    shop.host.before_reply = change_one_that_was_read
    await getattr(sooner, reader)()

    assert len(await sooner.orders(imported=True)) == len(orders)
    assert len([call for call in shop.host.calls if call.query.get("status") == "any"]) < 15


async def test_an_order_that_changed_as_its_page_was_built_hides_no_other(sooner, shop):
    first, second, third = (Order(modified_at=ago(seconds=age)) for age in (90, 80, 70))
    shop.place(first), shop.place(second), shop.place(third), shop.edit(second)
    page = JSONResponse([first.body(), second.body()], headers={"X-WP-TotalPages": "2"})
    shop.faults.append(page)

    await sooner.poll()

    assert (await sooner.order(third))["imported"]


async def test_whatever_is_not_the_list_is_a_failure_and_loses_nothing(sooner, shop):
    shop.place(order := Order())
    cursor = await sooner.scalar("SELECT cursor FROM channels")
    faults = {
        "200 with something other than JSON": HTMLResponse("<h1>Maintenance</h1>", headers=TOTALS),
        "503 with something other than JSON": HTMLResponse("<h1>Busy</h1>", 503),
        "401 with something other than JSON": HTMLResponse("Password, please", 401),
        "permalinks": HTMLResponse("Not found", 404),
        "redirect": RedirectResponse(f"{shop.url}-moved", 301),
        "200 with something other than what": JSONResponse({}, headers=TOTALS),
        "X-WP-TotalPages": JSONResponse([]),
        "rest_login_required": error(401, "rest_login_required"),
        "may not read": error(403, "woocommerce_rest_cannot_view"),
    }
    for told, fault in faults.items():
        shop.faults.append(fault)
        with pytest.raises(ApplicationError, match=told):
            await sooner.poll()
        channel = await sooner.channel()
        assert (channel["state"], told in channel["last_error"]) == ("connected", True)
    # The trash failing fails the poll too.
    shop.faults += [None, HTMLResponse("Slow down", 429, {"Retry-After": "600"})]
    with pytest.raises(ApplicationError):
        await sooner.poll()

    assert await sooner.scalar("SELECT cursor FROM channels") == cursor
    assert instant((await sooner.channel())["next_poll_at"]) > ago(seconds=-500)
    assert (await sooner.order(order))["imported"]


async def test_a_hosts_404_does_not_cancel_an_order(sooner, shop):
    await sooner.deliver(shop.place(order := Order()))
    shop.faults.append(HTMLResponse("Not found", 404))

    await sooner.deliver(shop.emit("order.deleted", {"id": order.id}))
    await sooner.refetch()

    assert await sooner.event_types() == ["order.imported"]
    assert (await sooner.get("/v1/reports/inbox"))["refetches_pending"] == 1


async def test_a_refused_key_parks_the_channel_and_names_the_way_round(sooner, shop):
    shop.drops_authorization = True
    await sooner.poll()
    await sooner.deliver(shop.place(Order()))
    shop.place(Order())

    channel = await sooner.channel()
    assert (channel["state"], "A link" in channel["last_error"]) == ("needs_attention", True)
    assert not any("consumer_key" in call.query for call in shop.host.calls)
    assert len(await sooner.events()) == 1

    await sooner.patch(credentials=shop.credentials() | {"keys_in_url": True})
    await sooner.poll()
    assert len(await sooner.events()) == 2
    stored = await sooner.everything_stored()
    assert not any(secret in stored for secret in ("cs_shop", "wh_shop"))


async def test_no_cookie_is_kept():
    async def echo(request):
        return JSONResponse(request.cookies, headers={"Set-Cookie": "PHPSESSID=1"})

    async with (
        serving(Starlette(routes=[Route("/", echo)])) as url,
        aclosing(Connections()) as http,
    ):
        replies = [await http.exchange("A shop", 60, "GET", url) for _ in range(2)]

    assert [(r.document, r.headers["set-cookie"]) for r in replies] == [({}, "PHPSESSID=1")] * 2


async def test_without_a_quota_adaptive_makes_the_calls_that_tiers_would(start, shop, tmp_path):
    sooner = await start(polling__policy="adaptive")
    await sooner.connect_woo()
    await sooner.connect_woo("quiet", connected_at=ago(days=400))

    await sooner.polls.find_due_channels(TierTick(Tier.ACTIVE))

    channels = (await sooner.get("/v1/channels"))["items"]
    assert sum(86_400 / c["interval_seconds"] for c in channels) == pytest.approx(96 + 18, 0.01)

    (tmp_path / "t.csv").write_text("channel,placed_at\na,2026-03-01T10:00Z\na,2026-03-20T10:00Z")
    ran = await sooner.command("simulate", "t.csv", "--platform", "woocommerce", "--json")
    calls = {name: score["calls_per_day"] for name, score in json.loads(ran.stdout).items()}
    assert calls["adaptive"] == pytest.approx(calls["tiers"], 0.05)


async def test_a_visit_polls_it_and_the_order_is_reported_like_any(namespace, start, shop):
    sooner = await start(polling__active_every_seconds=10**8)
    await sooner.connect_woo()
    await sooner.sql("UPDATE channels SET added_at = :at", at=ago(minutes=1))
    await sooner.poll()
    await sooner.reconcile()
    shop.place(order := Order())

    async with sooner.working():
        assert await sooner.visit() == 1
        await eventually(sooner.events)

    assert (await sooner.order(order))["found_by"] == "visit"
    assert (await sooner.get("/v1/reports/wait"))["groups"][0]["platform"] == "woocommerce"
    browser = await sign_in(sooner)
    assert "was imported" in await read(browser, "/search", q=(await sooner.order(order))["key"])
    page = await read(browser, "/channels/shop")
    assert all(told in page for told in ("was last checked", "was last compared", "Poll now"))


async def test_an_old_order_is_to_be_shipped_however_lately_it_was_touched(sooner, shop):
    old = {"created_at": ago(days=45), "paid_at": ago(days=45)}
    shop.place(Order(**old)), shop.place(held := Order(status="on-hold", **old))
    held.modified_at -= timedelta(seconds=2)
    await sooner.poll()
    assert "ready to ship" not in (await sooner.command("why", held.order_id)).stdout

    shop.edit(held, status="processing")
    await sooner.poll()

    assert await sooner.event_types() == ["order.imported"] * 2
    assert (await sooner.order(held))["wait_seconds"] < 600


@pytest.mark.parametrize("reader", ["poll", "reconcile"])
async def test_a_plugins_status_is_swept_too_in_the_shops_that_have_it(start, shop, reader):
    sooner = await start(
        woocommerce__statuses__ready_to_ship="processing",
        woocommerce__statuses__another_shops="processing",
    )
    shop.statuses = {"ready-to-ship"}
    for status in ("ready-to-ship", "processing"):
        shop.place(Order(status=status, created_at=ago(days=35), modified_at=ago(days=35)))
    await sooner.connect_woo()

    await getattr(sooner, reader)()

    assert await sooner.event_types() == ["order.imported"] * 2


@pytest.mark.parametrize("reader", ["poll", "reconcile"])
async def test_an_order_whose_refunds_cannot_be_had_holds_up_no_other(sooner, shop, reader):
    refunded = Order([Line(quantity=2, refunded=1)])
    shop.place(Order()), shop.place(refunded), shop.place(Order())
    shop.blocked[f"orders/{refunded.id}/refunds"] = HTMLResponse("Critical error", 500)

    with suppress(ApplicationError):
        await getattr(sooner, reader)()
    assert len(await sooner.orders(imported=True)) == 2
    if reader == "poll":
        assert f"Order {refunded.id}'s refunds" in (await sooner.channel())["last_error"]

    shop.blocked.clear()
    await sooner.poll()
    assert (await sooner.order(refunded))["lines"][0]["quantity_to_ship"] == 1


# In London the clocks went from 01:00 to 02:00 that day, so WordPress reads 01:20 as 02:20.
SPRING = datetime(2026, 3, 29, 1, tzinfo=UTC)


async def test_a_poll_in_the_hour_that_the_clocks_skip_sees_its_orders(sooner, shop):
    shop.zone, placed_at = ZoneInfo("Europe/London"), SPRING + timedelta(minutes=35)
    await sooner.patch(import_from=SPRING)
    await sooner.sql("UPDATE channels SET cursor = :at", at=SPRING + timedelta(minutes=30))
    shop.place(order := Order(created_at=placed_at, modified_at=placed_at))

    await sooner.poll()

    assert (await sooner.order(order))["imported"]


@pytest.mark.parametrize("minutes", [55, 200])
async def test_pages_that_end_in_that_hour_skip_no_order(sooner, shop, monkeypatch, minutes):
    monkeypatch.setattr("marketplaces.woocommerce.rest.PAGE_SIZE", 20)
    shop.zone = ZoneInfo("Europe/London")
    await sooner.sql("UPDATE channels SET cursor = :at", at=SPRING)
    for minute in range(-5, minutes):
        shop.place(Order(created_at=SPRING, modified_at=SPRING + timedelta(minutes=minute)))

    await sooner.poll()

    assert len(await sooner.orders()) == len(shop.orders)


NOTICE = "<br />\n<b>Warning</b>: Undefined array key [] in <b>/a.php</b> on line 3<br />\n"


@pytest.mark.parametrize(
    "noise",
    [
        (NOTICE, ""),
        ("", "\n<!-- cached [0.02 s] -->"),
        ("\ufeff\n", NOTICE),
        ("Array", "Served from the cache"),
    ],
)
async def test_text_around_a_reply_hides_no_order(sooner, shop, noise):
    shop.noise = noise
    shop.place(order := Order([Line(quantity=2, refunded=1)]))

    await sooner.poll()

    assert (await sooner.order(order))["lines"][0]["quantity_to_ship"] == 1


@pytest.mark.parametrize(
    ("text", "total"),
    [
        ("<html><script>var orders = [];</script></html>", 0),
        ("<!doctype html><html><body>\n[]\n</body></html>", 0),
        ("<b>Fatal error</b>: Uncaught Error in load\n[]\n", 0),
        ("Notice: [] operator not supported for strings", 0),
        (NOTICE + "[]", 1),
        (NOTICE + '[{"id":1,"line_items":[{"id":2}],"refunds":[]', 1),
        (NOTICE + '[{"id":1,"line_items":[{"id":2}]', 1),
        ('{"debug":1}\n[]', 0),
        (NOTICE + '[{"a":' * 100_000, 1),
    ],
    ids=range(9),
)
async def test_an_error_page_with_brackets_in_it_is_no_list(sooner, shop, text, total):
    totals = dict.fromkeys(TOTALS, str(total))
    shop.faults.append(HTMLResponse(text, headers=totals))

    with pytest.raises(ApplicationError, match="something other than JSON"):
        await sooner.poll()

    assert await sooner.orders() == []


async def test_a_list_that_php_wrote_as_an_object_is_read(sooner, shop):
    order = Order()
    shop.faults.append(JSONResponse({"1": order.body()}, headers=dict.fromkeys(TOTALS, "1")))

    await sooner.poll()

    assert (await sooner.order(order))["imported"]
