"""What each answer of a receiver leads to."""

import asyncio
import base64
import json
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from itertools import pairwise

import pytest
from starlette.responses import RedirectResponse, Response

from db.outbox import feed, sending
from domain.events import Event
from domain.outbox.deliveries import DOWN_AFTER, Delivering, EndpointReply, Outgoing
from simulator.shopify.goods import Buyer
from tests.events.helpers import (
    announce,
    answering,
    give_up,
    ids,
    prune_events,
    put_endpoint,
    retry_now,
    send_due,
    unaccepted,
)
from tests.harness import ago, eventually, instant


@pytest.fixture
async def sooner(start):
    # No retry falls due by itself.
    sooner = await start(delivery__first_retry_seconds=600)
    await put_endpoint(sooner)
    return sooner


def first_event(event):
    return event["id"] == 1


async def test_a_delivery_is_the_event_as_the_feed_gives_it(sooner, receiver, shop):
    await sooner.connect_shop()
    await sooner.deliver(shop.place(shop.order(note="ありがとう 🎁")))

    await send_due(sooner)

    assert sorted(receiver.accepted(), key=lambda e: e["id"]) == await sooner.events("")
    assert await unaccepted(sooner) == []


async def test_a_refused_event_holds_back_only_its_subject_and_keeps_its_id(sooner, receiver):
    receiver.answer = answering(500, first_event)
    await announce(sooner, "mug", "mug", "lamp")
    progress = await send_due(sooner)
    assert ids(receiver.accepted()) == [3]
    assert 590 < progress.again_in_seconds <= 720

    receiver.answer = None
    await retry_now(sooner)

    assert ids(receiver.accepted()) == [3, 1, 2]
    sent_as = {(d.event["id"], d.headers["webhook-id"]) for d in receiver.deliveries}
    assert len(sent_as) == len({webhook_id for _, webhook_id in sent_as}) == 3


async def test_a_slow_answer_delays_only_its_subject(sooner, receiver):
    release = asyncio.Event()

    async def hold_the_first(delivery):
        if first_event(delivery.event):
            await release.wait()

    receiver.answer = hold_the_first
    await announce(sooner, "mug", "mug", *["lamp"] * 60)
    sending = asyncio.create_task(send_due(sooner))
    await eventually(lambda: len(receiver.accepted()) == 60)
    assert ids(receiver.accepted()) == list(range(3, 63))

    release.set()
    await sending

    assert [event["id"] for event in receiver.accepted() if event["key"] == "mug"] == [1, 2]


def test_retries_back_off_for_a_day():
    rules, began = Delivering(), ago()
    event = Event(id=1, type="order.imported", key="a", occurred_at=began, data={})
    tries = [began]
    while at := rules.retry_at(
        Outgoing(event, len(tries) - 1, began), EndpointReply(tries[-1], 500, "")
    ):
        tries.append(at)

    gaps = [(later - at).total_seconds() for at, later in pairwise(tries)]
    assert all(due <= gap <= 1.2 * due for due, gap in zip((5, 15, 45), gaps, strict=False))
    assert 3600 <= max(gaps) <= 1.2 * 3600
    assert timedelta(hours=24) <= tries[-1] - began < timedelta(hours=26)


@pytest.mark.parametrize("as_date", [False, True])
async def test_retry_after_rests_the_whole_endpoint(sooner, receiver, as_date):
    until = datetime.now(UTC) + timedelta(hours=2)
    wait = format_datetime(until, usegmt=True) if as_date else "7200"
    receiver.answer = answering(Response(status_code=429, headers={"Retry-After": wait}))
    await announce(sooner, "mug")
    await send_due(sooner)
    await announce(sooner, "lamp")

    progress = await send_due(sooner)

    assert len(receiver.deliveries) == 1
    assert progress.again_in_seconds == pytest.approx(7200, abs=60)
    assert instant((await unaccepted(sooner))[0]["due_at"]) > until - timedelta(seconds=2)


async def test_410_disables_it_and_a_put_brings_the_backlog(sooner, receiver):
    receiver.answer = answering(410)
    await announce(sooner, "mug")
    await send_due(sooner)
    await announce(sooner, "mug", "lamp")
    await retry_now(sooner)
    assert len(receiver.deliveries) == 1
    assert (await sooner.get("/v1/endpoints/erp"))["disabled_at"]
    assert (await sooner.api.post("/v1/endpoints/erp/replay")).status_code == 409

    receiver.answer = None
    await put_endpoint(sooner)
    await send_due(sooner)

    assert sorted(ids(receiver.accepted())) == [1, 2, 3]


async def test_a_redirect_is_a_failure_and_is_not_followed(sooner, receiver):
    receiver.answer = answering(RedirectResponse(receiver.endpoint("elsewhere")["url"]))
    await announce(sooner, "mug")

    await send_due(sooner)

    assert [delivery.endpoint for delivery in receiver.deliveries] == ["erp"]
    [waiting] = await unaccepted(sooner)
    assert waiting["last_error"] == "It answered 307, and redirects are not followed."


async def test_a_receiver_that_never_answers_is_a_failure(start, receiver):
    sooner, release = await start(delivery__timeout_seconds=0.2), asyncio.Event()
    receiver.answer = lambda _: release.wait()
    await put_endpoint(sooner)
    await announce(sooner, "mug")

    await send_due(sooner)
    receiver.answer = None
    release.set()

    assert (await unaccepted(sooner))[0]["last_error"] == "It did not answer within 0.2 s."


async def test_a_receiver_that_is_down_is_probed_and_gets_everything_once_back(sooner, receiver):
    receiver.answer = answering(503)
    await announce(sooner, *(f"mug-{number}" for number in range(DOWN_AFTER + 10)))
    await send_due(sooner)
    before = len(receiver.deliveries)

    await retry_now(sooner)
    assert len(receiver.deliveries) == before + 1

    receiver.answer = None
    await retry_now(sooner)
    assert len(receiver.accepted()) == DOWN_AFTER + 10


async def test_after_a_day_it_is_given_up_and_a_replay_ends_on_the_latest(sooner, receiver):
    receiver.answer = answering(500, first_event)
    await announce(sooner, "mug", "mug", "mug")
    await give_up(sooner)
    [failed] = await unaccepted(sooner, state="failed")
    assert (failed["id"], failed["tries"], failed["overtaken_by"]) == (1, 2, 3)
    listed = await sooner.command("deliveries", "failed", "erp", "--json")
    assert json.loads(listed.stdout)["items"] == [failed]
    assert "It answered 500." in (await sooner.command("deliveries", "failed", "erp")).stdout

    receiver.answer = None
    assert "to be sent: 1" in (await sooner.command("deliveries", "replay", "erp")).stdout
    await send_due(sooner)

    assert ids(receiver.accepted()) == [2, 3, 1, 3]
    assert await unaccepted(sooner) == []


async def test_failed_events_are_replayed_or_dismissed_one_by_one(sooner, receiver):
    receiver.answer = answering(500)
    await announce(sooner, "mug", "lamp", "towel")
    await give_up(sooner)
    receiver.answer = None

    unknown = await sooner.api.post("/v1/endpoints/erp/replay", json={"ids": [1, 9]})
    assert (unknown.status_code, len(await unaccepted(sooner, state="failed"))) == (404, 3)
    await sooner.call("POST", "/v1/endpoints/erp/replay", {"ids": [1]})
    await sooner.call("DELETE", "/v1/endpoints/erp/deliveries/2")
    await send_due(sooner)

    assert (ids(receiver.accepted()), ids(await unaccepted(sooner))) == ([1], [3])


async def test_an_attempt_that_was_given_up_for_dead_sends_no_further_run(sooner, receiver):
    release = asyncio.Event()

    async def hold_once(_delivery):
        receiver.answer = None
        await release.wait()
        return 500

    receiver.answer = hold_once
    await announce(sooner, "mug", "mug")
    stale = asyncio.create_task(send_due(sooner))
    await eventually(lambda: receiver.deliveries)

    await send_due(sooner)
    release.set()
    await stale

    assert ids(receiver.accepted()) == [1, 2]
    assert (await sooner.get("/v1/endpoints/erp"))["failing_since"] is None


async def test_an_erasure_reaches_what_has_not_been_sent_yet(sooner, receiver, shop):
    await sooner.connect_shop()
    await sooner.deliver(shop.place(shop.order(buyer=(erika := Buyer("Erika Mustermann")))))
    receiver.answer = answering(500)
    await send_due(sooner)
    assert "Erika" in str(receiver.deliveries)

    await sooner.deliver(shop.redact_buyer(erika))
    receiver.answer = None
    await retry_now(sooner)

    assert "order.imported" in [event["type"] for event in receiver.accepted()]
    assert "Erika" not in str(receiver.accepted()) + await sooner.everything_stored()


async def test_what_is_pruned_unsent_is_counted_and_holds_nothing_back(sooner, receiver):
    await announce(sooner, "mug")
    await prune_events(sooner)
    await announce(sooner, "mug")

    await send_due(sooner)

    assert ids(receiver.accepted()) == [2]
    assert (await sooner.get("/v1/reports/calls"))["gates"]["deliveries"]["expired"] == 1


@pytest.mark.usefixtures("unused_database")
async def test_a_burst_after_a_quiet_time_does_not_read_the_queue_for_each_event(sooner):
    await put_endpoint(sooner)
    async with sooner.services.db.session() as connection:
        await connection.execute("VACUUM ANALYZE deliveries")
    # PostgreSQL settles on a plan after five uses.
    for _ in range(12):
        await announce(sooner, "mug")
        await send_due(sooner)

    await announce(sooner, *(f"cup-{number}" for number in range(500)))
    await send_due(sooner)

    # A connection reports what it has read when it closes.
    await sooner.services.db.close()
    read = """SELECT seq_tup_read FROM pg_stat_user_tables
              WHERE relname = 'deliveries' AND n_tup_del = 512"""
    [(rows,)] = await eventually(lambda: sooner.sql(read))
    assert rows < 500 * 20


async def test_a_url_s_login_is_sent_in_utf_8(sooner, receiver):
    url = receiver.endpoint()["url"].replace("//", "//m%C3%BCller:p%40ss@")
    await put_endpoint(sooner, url=url)
    await announce(sooner, "mug")

    await send_due(sooner)

    [delivery] = receiver.deliveries
    login = base64.b64encode("müller:p@ss".encode()).decode()
    assert delivery.headers["authorization"] == f"Basic {login}"


async def test_the_environment_s_proxy_is_used(sooner, receiver, monkeypatch):
    asked = []

    async def proxy(reader, writer):
        asked.append(await reader.readline())
        writer.write(b"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(proxy, "127.0.0.1") as server:
        monkeypatch.setenv("http_proxy", f"127.0.0.1:{server.sockets[0].getsockname()[1]}")
        await put_endpoint(sooner, url=(url := receiver.endpoint()["url"] + "?token=a%2Fb"))
        for no_proxy in ("", "127.0.0.1"):
            monkeypatch.setenv("no_proxy", no_proxy)
            await announce(sooner, "mug")
            await send_due(sooner)

    assert asked == [f"POST {url} HTTP/1.1\r\n".encode()]
    assert ids(receiver.accepted()) == [2]


async def to_be_signalled(sooner):
    await feed.sequence_all(sooner.services.db)
    async with sooner.services.db.one_statement() as tx:
        return await sending.due_endpoints(tx, datetime.now(UTC))


async def test_a_sender_at_work_takes_new_events_without_a_signal(sooner, receiver):
    await put_endpoint(sooner)
    await announce(sooner, "mug")
    assert await to_be_signalled(sooner) == ["erp"]
    release = asyncio.Event()

    async def slowly(_):
        await release.wait()

    receiver.answer = slowly
    at_work = asyncio.create_task(send_due(sooner))
    await eventually(lambda: receiver.deliveries)
    await announce(sooner, "jug")

    assert await to_be_signalled(sooner) == []
    await eventually(lambda: len(receiver.deliveries) == 2)
    release.set()
    assert (await at_work).done == 2
    await announce(sooner, "cup")
    assert await to_be_signalled(sooner) == ["erp"]


async def test_an_event_that_comes_as_the_sender_ends_is_signalled(sooner, monkeypatch):
    await put_endpoint(sooner)
    await announce(sooner, "mug")
    release, looks = sending.release, []

    async def just_too_late(*arguments):
        await announce(sooner, "jug")
        looks.append(asyncio.create_task(to_be_signalled(sooner)))
        waiting = """SELECT 1 FROM pg_stat_activity
                     WHERE datname = current_database() AND wait_event_type = 'Lock'"""
        await eventually(lambda: sooner.sql(waiting))
        await release(*arguments)

    monkeypatch.setattr(sending, "release", just_too_late)
    await send_due(sooner)

    assert await asyncio.gather(*looks) == [["erp"]]


async def test_a_sender_that_has_died_at_work_is_signalled_again(sooner):
    await put_endpoint(sooner)
    await announce(sooner, "mug")

    await sooner.sql("UPDATE endpoints SET at_work_until = now() - interval '1 s'")

    assert await to_be_signalled(sooner) == ["erp"]
