"""Replies that are small as they are sent, and huge once they are expanded or parsed."""

import asyncio
import gzip
import threading
import time
from contextlib import asynccontextmanager, contextmanager
from functools import cache
from unittest import mock

import psutil
import pytest
from starlette.responses import JSONResponse, Response
from temporalio.exceptions import ApplicationError

from marketplaces import http
from marketplaces.reading import HeavyReplies, ReplyLimit
from simulator.shopify.webhooks import Webhook
from simulator.woocommerce.goods import Order
from tests.events.helpers import announce, put_endpoint, send_due, unaccepted
from tests.monitors.helpers import look, put_monitor


@cache
def body_of(kind):
    match kind:
        case "gzipped twice":
            return "gzip, gzip", gzip.compress(body_of("one long string")[1])
        case "one long string":
            return "gzip", gzip.compress(b'"' + b"a" * 100 * 2**20 + b'"', 1)
        case "many values":
            return "gzip", gzip.compress(b"[" + b"{}," * 20_000_000 + b"{}]", 1)
        case "many tags":
            return "gzip", gzip.compress(b"<a>" + b"<b/>" * 15_000_000 + b"</a>", 1)
    return "gzip", b"not compressed at all"


SAID = {
    "gzipped twice": "compressed more than once",
    "one long string": "over 10 MB",
    "many values": "over 500,000 values",
    "many tags": "over 500,000 values",
    "mislabelled": "cannot be expanded",
}


def reply_of(kind):
    encoding, body = body_of(kind)
    return Response(body, headers={"Content-Encoding": encoding, "X-WP-TotalPages": "1"})


@asynccontextmanager
async def serving(kind):
    """Answer every request with that body."""
    encoding, body = body_of(kind)
    head = f"HTTP/1.1 200 OK\r\nContent-Encoding: {encoding}\r\nContent-Length: {len(body)}\r\n\r\n"

    async def answer(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(head.encode() + body)
        await asyncio.gather(reader.read(), return_exceptions=True)
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"


@contextmanager
def capped(megabytes):
    """The cap on time is far above the need, so that only a runaway reaches it."""
    # Not tracemalloc, which can crash the process if it is stopped while other threads run.
    process, began, done = psutil.Process(), time.process_time(), threading.Event()
    sizes = [process.memory_info().rss]

    def sample():
        while not done.wait(0.005):
            sizes.append(process.memory_info().rss)

    (sampler := threading.Thread(target=sample)).start()
    try:
        yield
    finally:
        done.set()
        sampler.join()
    assert max(sizes) - sizes[0] < megabytes * 2**20
    assert time.process_time() - began < 30


@pytest.mark.parametrize("kind", SAID)
async def test_ten_shops_that_send_one_fail_alone_and_say_why(sooner, stand_ins, kind):
    keys = [f"shop-{number}" for number in range(10)]
    for key in keys:
        await sooner.connect_woo(key)
        stand_ins.woocommerce.shop(key).blocked["orders"] = reply_of(kind)

    with capped(300):
        failures = await asyncio.gather(*map(sooner.poll, keys), return_exceptions=True)

    assert all(SAID[kind] in str(failure) for failure in failures), failures


@pytest.mark.parametrize("kind", ["gzipped twice", "many values"])
async def test_every_platform_s_client_refuses_one(start, kind):
    sound = await start()
    await sound.connect("ebay"), await sound.connect_tiktok("tiktok")
    await sound.connect_shop("shopify"), await put_monitor(sound, "shop:1")
    async with serving(kind) as url:
        hosts = ("ebay__api", "tiktok__api", "tiktok__auth", "shopify__admin", "rakuten__api")
        sooner = await start(**{f"{host}_url": url for host in hosts})

        with capped(120):
            for key in ("ebay", "tiktok"):
                with pytest.raises(ApplicationError, match=SAID[kind]):
                    await sooner.poll(key)
            reconciliation = await sooner.reconcile("shopify")
            await look(sooner)

    assert SAID[kind] in str(reconciliation)
    assert SAID[kind] in str(await sooner.get("/v1/monitors"))


async def test_an_endpoint_s_reply_is_not_expanded(sooner):
    async with serving("one long string") as url:
        await put_endpoint(sooner, url=url)
        await announce(sooner, "product:1")

        with capped(120):
            await send_due(sooner)

    assert await unaccepted(sooner) == []


async def test_a_webhook_with_too_many_values_is_set_aside(sooner, shop):
    await sooner.connect_shop()
    body = b'{"id": 1, "line_items": [' + b"{}," * 3_000_000 + b"{}]}"

    with capped(120):
        await sooner.deliver(Webhook(shop.domain, "orders/create", body))

    assert [row["problem"] for row in await sooner.rows()] == ["The body has over 500,000 values."]


async def test_a_page_with_more_items_than_any_shop_sends_is_refused(sooner, stand_ins):
    await sooner.connect_woo()
    page = JSONResponse([{}] * 200_000, headers={"X-WP-TotalPages": "1"})
    stand_ins.woocommerce.shop("shop").blocked["orders"] = page

    with capped(120), pytest.raises(ApplicationError, match="over 2,000 items"):
        await sooner.poll()


async def test_a_compressed_reply_within_the_limits_is_read_whole(sooner, stand_ins):
    await sooner.connect_woo()
    shop = stand_ins.woocommerce.shop("shop")
    shop.place(order := Order())
    body = JSONResponse([order.body() | {"padding": "a" * 3 * 2**20}]).body
    headers = {"Content-Encoding": "gzip", "X-WP-TotalPages": "1"}
    shop.blocked["orders"] = Response(gzip.compress(body), headers=headers)

    await sooner.poll()

    assert await sooner.event_types() == ["order.imported"]


async def test_a_shop_whose_orders_are_large_is_read_in_smaller_pages(
    sooner, stand_ins, monkeypatch
):
    monkeypatch.setitem(http.Connections.exchange.__kwdefaults__, "limit", ReplyLimit(values=4000))
    await sooner.connect_woo()
    shop = stand_ins.woocommerce.shop("shop")
    for _ in range(130):
        shop.place(Order())

    await sooner.poll()

    assert await sooner.event_types() == ["order.imported"] * 130
    assert "20" in {call.query.get("per_page") for call in stand_ins.woocommerce.calls}


async def test_only_a_heavy_reply_waits_behind_another(monkeypatch):
    monkeypatch.setattr("marketplaces.reading.asyncio", clock := mock.AsyncMock())
    heavy = HeavyReplies()

    for values in (500_000, 40_000, 500_000, 60_000):
        await heavy.wait(values)

    assert [round(call.args[0]) for call in clock.sleep.call_args_list] == [0, 2, 4]
