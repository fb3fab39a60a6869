"""An endpoint that has asked for many events in a request."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from domain.events import Event
from domain.outbox.deliveries import MAX_BATCH_BYTES, Outgoing, in_batches
from tests.events.helpers import (
    announce,
    answering,
    give_up,
    ids,
    put_endpoint,
    retry_now,
    send_due,
    unaccepted,
)
from tests.harness import ago


@pytest.fixture
async def sooner(start):
    sooner = await start(delivery__first_retry_seconds=600)
    await put_endpoint(sooner, batch_size=100)
    return sooner


def with_the_second(body):
    return 2 in ids(body["items"])


async def test_a_batch_has_the_events_as_the_feed_gives_them_and_the_101st_follows(
    sooner, receiver
):
    await announce(sooner, *(f"mug-{number}" for number in range(101)))

    await send_due(sooner)

    assert sorted(len(delivery.event["items"]) for delivery in receiver.deliveries) == [1, 100]
    assert sorted(receiver.accepted(), key=lambda e: e["id"]) == await sooner.events("")
    assert len({delivery.headers["webhook-id"] for delivery in receiver.deliveries}) == 2
    assert (await sooner.get("/v1/endpoints/erp"))["batch_size"] == 100


async def test_a_subject_with_more_events_than_a_batch_holds_keeps_its_order(sooner, receiver):
    await put_endpoint(sooner, batch_size=3)
    await announce(sooner, *["mug", "lamp"] * 10)

    await send_due(sooner)

    assert ids(e for e in receiver.accepted() if e["key"] == "mug") == list(range(1, 21, 2))
    assert max(len(delivery.events) for delivery in receiver.deliveries) == 3


async def test_an_event_that_is_always_refused_takes_no_other_with_it(sooner, receiver):
    receiver.answer = answering(500, with_the_second)
    await announce(sooner, "mug", "lamp", "lamp", "vase")
    await send_due(sooner)
    assert [d["tries"] for d in await unaccepted(sooner)] == [1, 1, 0, 1]

    await retry_now(sooner)
    assert sorted(ids(receiver.accepted())) == [1, 4]
    await give_up(sooner)

    assert [(d["id"], d["state"]) for d in await unaccepted(sooner)] == [(2, "failed")]
    assert ids(receiver.accepted())[-1] == 3


async def test_one_unanswered_batch_does_not_count_as_an_endpoint_that_is_down(sooner, receiver):
    receiver.answer = answering(503)
    await announce(sooner, *(f"mug-{number}" for number in range(50)))

    await send_due(sooner)

    assert await sooner.sql("SELECT unanswered, rest_until FROM endpoints") == [(1, None)]


async def test_a_null_batch_size_goes_back_to_one_event_a_request(sooner, receiver):
    await put_endpoint(sooner, batch_size=None)
    await announce(sooner, "mug")

    await send_due(sooner)

    assert [delivery.event["id"] for delivery in receiver.deliveries] == [1]
    too_large = receiver.endpoint() | {"batch_size": 501}
    assert (await sooner.api.put("/v1/endpoints/erp", json=too_large)).status_code == 422


@given(
    st.lists(st.lists(st.tuples(st.booleans(), st.integers(1, 600_000)), min_size=1), max_size=9),
    st.integers(1, 6),
)
def test_each_subject_s_first_events_go_in_one_batch_that_is_within_its_limits(lines, size):
    event = Event(id=0, type="order.imported", key="", occurred_at=ago(), data={})
    runs = [
        [
            Outgoing(event.model_copy(update={"id": id_, "key": str(key)}), tries, None, bytes_)
            for id_, (tries, bytes_) in enumerate(line)
        ]
        for key, line in enumerate(lines)
    ]

    batches = in_batches(runs, size)

    for run in runs:
        parts = ([o for o in batch if o.event.key == run[0].event.key] for batch in batches)
        [sent] = filter(None, parts)
        assert sent == run[: len(sent)]
    for batch in (batch for batch in batches if len(batch) > 1):
        assert len(batch) <= size
        assert sum(outgoing.size for outgoing in batch) <= MAX_BATCH_BYTES
        assert not any(outgoing.tries for outgoing in batch)
