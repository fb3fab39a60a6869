"""Bodies that are slow, many or costly."""

import asyncio
import json

import pytest

from simulator.shopify.goods import Product
from web import large_bodies, uploads

JSON = {"Content-Type": "application/json"}


def left_open(size, sent):
    async def body():
        yield bytes(size)
        sent.release()
        await asyncio.Future()

    return body()


async def test_a_body_that_never_ends_gets_408_and_is_counted(sooner, monkeypatch):
    monkeypatch.setattr(uploads, "DEADLINE_SECONDS", 0.05)

    for path in ("/webhooks/shopify", "/v1/visits"):
        reply = await sooner.api.post(path, content=left_open(10, asyncio.Semaphore()))
        assert (reply.status_code, reply.headers["connection"]) == (408, "close")

    await sooner.backend.intake.report_counts()
    assert await sooner.scalar("SELECT total FROM tallies WHERE label = 'too_slow'") == 1


async def test_large_uploads_fill_only_their_own_room_and_give_it_back(sooner, shop, monkeypatch):
    monkeypatch.setattr(uploads, "MOST_BYTES", 2 * 2**20)
    sent, path = asyncio.Semaphore(0), "/webhooks/shopify"
    held = [
        asyncio.create_task(sooner.api.post(path, content=left_open(2**20, sent))) for _ in "ab"
    ]
    for _ in held:
        await sent.acquire()

    assert (await sooner.api.post(path, content=bytes(2**20))).status_code == 503
    await sooner.send(shop.add(Product()))
    await sooner.connect()

    held[0].cancel()
    await asyncio.wait(held[:1])
    assert (await sooner.api.post(path, content=bytes(2**20))).status_code == 401
    held[1].cancel()


MANY = [{"product": f"product-{n}", "sku": f"SKU-{n}"} for n in range(3000)]


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ({"items": [{}] * large_bodies.MOST_VALUES}, "over 2,000,000 values"),
        ({"items": [dict.fromkeys(map(str, range(20_000)))]}, "over 1,000 fields"),
        ({"items": [*MANY, {"product": "mug"}]}, "items.3000: give a sku"),
        ({"items": [*MANY, {"product": "mug", "sku": "SKU-7"}]}, "have the same sku"),
    ],
    ids=["values", "fields", "last item", "clash"],
)
async def test_a_large_body_is_refused_with_its_cause(sooner, body, said):
    await sooner.connect()

    reply = await sooner.api.put("/v1/channels/shop/portfolio", json=body)

    assert (reply.status_code, said in reply.json()["detail"]) == (422, True), reply.text


async def test_a_large_body_is_read_like_a_small_one(sooner):
    await sooner.connect()
    path, body = "/v1/channels/shop/portfolio", json.dumps({"items": MANY})

    reply = await sooner.api.put(path, content=body, headers=JSON)

    assert reply.json() == {"items": 3000, "removed": []}
    assert "not JSON" in (await sooner.api.put(path, content=body[:-1], headers=JSON)).text
