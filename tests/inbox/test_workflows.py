import asyncio
import uuid
from collections import Counter
from unittest import mock

import pytest
from temporalio.api.enums.v1 import EventType

from cli.children import free_port
from domain import work
from domain.intake.inbox import lane_of
from domain.work import names, wakeups
from scheduling.signals import Signals
from simulator.shopify.goods import Product
from tests.harness import eventually
from tests.inbox.helpers import refusing, stock_webhook
from workflows.sweep import SweepWorkflow


@pytest.fixture
async def sooner(namespace, start):
    sooner = await start(inbox__first_retry_seconds=0.05, inbox__tries=50)
    async with sooner.working():
        await sooner.connect_shop()
        await eventually(lambda: finished(sooner))
        yield sooner


async def finished(sooner, cause="connected"):
    last = (await sooner.reconciliation())["last"]
    return last and last["cause"] == cause


async def has_quantities(sooner, *expected):
    return await sooner.quantities() == list(expected)


async def sweep(sooner, subject):
    return await sooner.temporal.execute_workflow(
        SweepWorkflow.run, work.Sweep(subject), id=str(uuid.uuid4()), task_queue=names.INBOX_QUEUE
    )


async def history(sooner, job):
    return (await sooner.temporal.get_workflow_handle(job.id).fetch_history()).events


async def test_webhooks_wake_their_lane_and_then_a_refetch(sooner, shop):
    product = Product()
    await sooner.send(shop.add(product), shop.place(shop.order(product)))
    await eventually(lambda: has_quantities(sooner, 10))

    await sooner.send(shop.set_stock(product, 4)[-1])
    await eventually(lambda: has_quantities(sooner, 4))

    assert await sooner.event_types() == ["order.imported"]
    jobs = [
        wakeups.lane(lane_of(shop.domain)),
        wakeups.refetch(work.ChannelRef("shop", "shopify")),
        wakeups.reconcile(work.ChannelRef("shop", "shopify")),
    ]
    for job in jobs:
        recorded = b"".join(event.SerializeToString() for event in await history(sooner, job))
        assert not any(secret in recorded for secret in (b"Sample Buyer", b"shpat_", b"Enamel"))


async def test_a_lane_wakes_by_itself_for_a_retry(sooner, shop):
    async def tried_twice():
        return (await sooner.rows())[0]["tries"] >= 2

    async with refusing(sooner, "mug"):
        await sooner.send(stock_webhook(shop, Product(), 3, 0))
        await eventually(tried_twice)

    await eventually(lambda: has_quantities(sooner, 3))


async def test_the_sweeps_pick_up_work_whose_wake_up_was_lost(start, sooner, shop):
    deaf = await start(temporal_address=f"127.0.0.1:{free_port()}")
    await sooner.backend.signals.flush()
    await sooner.temporal.get_workflow_handle(wakeups.lane(lane_of(shop.domain)).id).terminate()
    await deaf.send(shop.add(Product())[0])
    await deaf.call("POST", "/v1/channels/shop/reconcile")

    assert await sweep(sooner, work.Swept.INBOX) == 1
    await eventually(lambda: has_quantities(sooner, 10))
    assert await sweep(sooner, work.Swept.RECONCILIATIONS) == 1
    await eventually(lambda: finished(sooner, "manual"))

    assert {await sweep(sooner, subject) for subject in work.Swept} == {0}


async def test_the_sweep_frees_a_row_that_was_set_aside_as_its_channel_was_made(sooner, shop):
    await sooner.send(shop.emit("new/topic", {}))
    await eventually(lambda: sooner.rows(state="ignored"))
    await sooner.sql("UPDATE inbox SET state = 'waiting', outcome = 'unknown_shop'")

    await sweep(sooner, work.Swept.INBOX)

    await eventually(lambda: sooner.rows(state="ignored"))


async def test_a_lane_goes_on_after_continuing_as_new(sooner, shop):
    handle = sooner.temporal.get_workflow_handle(wakeups.lane(lane_of(shop.domain)).id)
    first_run, product = (await handle.describe()).run_id, Product()

    with mock.patch("temporalio.workflow.Info.is_continue_as_new_suggested", return_value=True):
        for quantity in (1, 2):
            await sooner.send(stock_webhook(shop, product, quantity, quantity))
            await eventually(lambda: has_quantities(sooner, quantity))  # noqa: B023

    assert (await handle.describe()).run_id != first_run
    [started, *_] = (await handle.fetch_history()).events
    assert started.event_type == EventType.EVENT_TYPE_WORKFLOW_EXECUTION_STARTED


async def test_a_burst_of_wake_ups_is_merged_and_the_last_is_sent():
    sent, answer = Counter(), asyncio.Event()

    class Recording(Signals):
        async def wake(self, job):
            sent[job.id] += 1
            return await answer.wait()

    signals = Recording(None, None)
    signals.wake_lanes({0: 1, 1: 1})
    await eventually(lambda: len(sent) == 2)
    for _ in range(5):
        signals.wake_lanes({0: 1})
    answer.set()
    await signals.flush()

    assert sent == {"inbox-0": 2, "inbox-1": 1}
