import asyncio
import random
from datetime import UTC, datetime

import jsonschema
import pytest

from db.connections import expiries
from db.outbox import listener
from domain.events import EventType
from simulator.shopify.goods import Buyer, Product
from tests.events.helpers import announce, prune_events, write
from tests.inventory.helpers import Wholesaler
from tests.monitors.helpers import look, put_monitor
from tests.shipments.helpers import OTHER_NUMBER, OnEbay


async def read(sooner, after, limit=100):
    feed = await sooner.get("/v1/events", after=after, limit=limit)
    return [event["key"] for event in feed["items"]], feed["next"]


async def test_an_event_that_commits_late_is_not_stepped_over(sooner):
    db = sooner.services.db
    async with db.transaction() as slow:
        await write(slow, "written first")
        async with db.transaction() as quick:
            await write(quick, "committed first")
        first, cursor = await read(sooner, "")

    second, _ = await read(sooner, cursor)

    assert (first, second) == (["committed first"], ["written first"])


async def test_the_cursor_is_never_null(sooner):
    assert await sooner.get("/v1/events") == {"items": [], "next": "0"}
    await sooner.connect()
    _, cursor = await read(sooner, "0")

    assert await read(sooner, cursor) == ([], cursor)


async def test_racing_readers_all_get_every_committed_event_in_one_order(sooner):
    chance, committed = random.Random(1), []

    async def writer(name):
        for number in range(30):
            async with sooner.services.db.transaction() as tx:
                await write(tx, key := f"{name}-{number}")
                await asyncio.sleep(chance.random() / 100)
                if chance.random() < 0.2:
                    await tx.rollback()
                else:
                    committed.append(key)

    writing = asyncio.gather(*(writer(name) for name in "abcde"))

    async def reader():
        seen, cursor = [], ""
        while True:
            finished = writing.done()
            keys, cursor = await read(sooner, cursor, limit=7)
            seen += keys
            if finished and not keys:
                return seen

    one, other, third = await asyncio.gather(reader(), reader(), reader())

    assert one == other == third
    assert sorted(one) == sorted(committed)


async def test_a_waiting_reader_is_answered_when_another_process_commits(start, monkeypatch):
    # Only the bell can end the wait.
    monkeypatch.setattr("web.api.events._LOOK_EVERY_SECONDS", 1000)
    reader, writer = await start(), await start()
    assert await listener.heard(reader.backend.listener.next_notification(), 30)
    waiting = asyncio.create_task(reader.get("/v1/events", wait=60))
    assert (await reader.get("/v1/events", wait=0.2))["items"] == []
    assert not waiting.done()

    await announce(writer, "mug")

    assert [event["key"] for event in (await asyncio.wait_for(waiting, 30))["items"]] == ["mug"]


async def test_a_waiting_reader_is_let_go_when_the_server_stops(sooner):
    waiting = asyncio.create_task(sooner.get("/v1/events", wait=60))
    await sooner.get("/v1/events", wait=0.2)
    assert not waiting.done()

    await sooner.backend.listener.close()

    assert await asyncio.wait_for(waiting, 30) == {"items": [], "next": "0"}


async def test_a_malformed_request_is_refused(sooner):
    causes = dict.fromkeys(["after=x", "after=-1", f"after={10**19}"], "That is no cursor.")
    causes |= {
        "wait=61": "wait",
        "wait=nan": "wait",
        "cursor=3": "It takes: after, limit, wait, peek.",
    }

    for query, cause in causes.items():
        refused = await sooner.api.get(f"/v1/events?{query}")
        assert (refused.status_code, cause in refused.text) == (422, True), query


async def test_a_cursor_older_than_retention_is_told_so_and_where_to_go_on(sooner):
    await announce(sooner, "read", "missed")
    _, behind = await read(sooner, "", limit=1)
    _, caught_up = await read(sooner, behind)
    await prune_events(sooner)
    await announce(sooner, "new")

    lost = await sooner.api.get("/v1/events", params={"after": behind})

    assert (lost.status_code, lost.json()["reason"]) == (410, "pruned")
    assert "events 2 to 2 are pruned" in lost.json()["detail"]
    for cursor in (lost.json()["next"], caught_up, ""):
        assert (await read(sooner, cursor))[0] == ["new"]


async def test_numbers_go_on_after_every_event_is_pruned(sooner):
    await announce(sooner, "a", "b")
    await prune_events(sooner)
    assert await read(sooner, "") == ([], "2")

    await announce(sooner, "c")

    assert [event["id"] for event in await sooner.events("")] == [3]


@pytest.mark.parametrize("written_since", [0, 1, 5])
async def test_a_cursor_from_before_a_restore_is_told_so_even_once_overtaken(sooner, written_since):
    await announce(sooner, "backed up", "lost")
    _, cursor = await read(sooner, "")
    await sooner.sql("DELETE FROM events WHERE key = 'lost'")
    await announce(sooner, *["new"] * written_since)

    lost = await sooner.api.get("/v1/events", params={"after": cursor})

    assert (lost.status_code, lost.json()["reason"]) == (410, "restored")
    assert (await read(sooner, lost.json()["next"]))[0] == ["backed up", *["new"] * written_since]


async def test_every_type_of_event_fits_its_published_schema(sooner, shop, ebay, rakuten):
    await sooner.connect_shop()
    product, order = Product(), shop.order(buyer=(buyer := Buyer()))
    await sooner.deliver(shop.add(product), shop.place(order))
    await sooner.deliver(shop.update(order, note="Ring twice"), shop.delete(product))
    await sooner.deliver(shop.delete_order(order), shop.request_data(buyer))
    await put_monitor(sooner, "shop:1")
    for in_stock in (True, False):
        rakuten.stock("shop:1", in_stock=in_stock)
        await look(sooner)
    sold = await OnEbay(sooner, "seller").place()
    await sold.ship("told", units={"MUG": 3})
    await sold.put("too-late", OTHER_NUMBER)
    sold.cancel()
    await sold.work("too-late")
    await (us := Wholesaler(sooner)).state(mug=-1)
    await us.recount()
    await sooner.sql("UPDATE channels SET access_expires_at = now() + interval '1 day'")
    async with sooner.services.db.transaction() as tx:
        await expiries.announce(tx, sooner.services.settings.polling, datetime.now(UTC))
    ebay.revoke(ebay.refresh_token("seller"))
    await sooner.poll("seller")
    await sooner.deliver(shop.uninstall())
    before_erasure = await sooner.events("")
    await sooner.deliver(shop.redact())

    schemas, found = await sooner.get("/v1/events/schemas"), await sooner.events("")

    assert {event["type"] for event in found} == set(schemas) == set(EventType)
    for event in before_erasure + found:
        jsonschema.validate(event, schemas[event["type"]])
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(found[0] | {"data": {}}, schemas[found[0]["type"]])
    assert await sooner.get("/v1/events/schemas/order.imported") == schemas["order.imported"]
    assert (await sooner.api.get("/v1/events/schemas/order.lost")).status_code == 404


async def test_a_waiter_that_is_cancelled_just_as_the_bell_rings_does_stop():
    waiting = asyncio.create_task(listener.heard(ring := asyncio.Event(), 60))
    await asyncio.sleep(0.01)

    ring.set()
    waiting.cancel()

    with pytest.raises(asyncio.CancelledError):
        await waiting
