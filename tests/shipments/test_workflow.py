import asyncio

import pytest
from temporalio.api.enums.v1 import EventType
from temporalio.worker import Replayer

from db.shipping import waiting_line
from domain.work import OrderRef, Swept, names, wakeups
from scheduling.client import DATA_CONVERTER
from tests.harness import ago, eventually
from tests.shipments.helpers import NUMBER, OTHER_NUMBER, OURS, OnEbay, OnWoo
from workflows.ship_order import ShipOrderWorkflow

QUICK = {"shipments__first_retry_seconds": 0.05, "shipments__settle_seconds": 0.05}


@pytest.fixture
async def sooner(namespace, start):
    return await start(**QUICK)


def run_of(sold):
    job = wakeups.ship(sold.ref, sold.order.order_id, ago(), "shop")
    return sold.sooner.temporal.get_workflow_handle(job.id)


async def comes_to(sold, standing, key="parcel"):
    async def is_so():
        return await sold.standing(key) == standing

    await eventually(is_so)


async def test_one_run_waits_out_a_hold_and_sends_each_of_its_orders_parcels(sooner):
    sold = await OnWoo(sooner).place(OURS)
    sold.hold()
    async with sooner.working():
        await sold.put(units={"MUG": 3})
        await comes_to(sold, "pending: on_hold")
        await sold.put("second", OTHER_NUMBER)
        sold.hold(False)
        await comes_to(sold, "confirmed", "second")
        await run_of(sold).result()

    history = await run_of(sold).fetch_history()
    assert (sorted(sold.told()), sold.order.status) == (
        [(OTHER_NUMBER, None), (NUMBER, None)],
        "completed",
    )
    assert [word for word in ("Sample Buyer", NUMBER) if word in str(history.events)] == []
    await Replayer(workflows=[ShipOrderWorkflow], data_converter=DATA_CONVERTER).replay_workflow(
        history
    )


async def test_a_write_whose_activity_dies_is_not_repeated_but_waited_for_and_read(
    namespace, start, monkeypatch
):
    sooner = await start(**QUICK, ebay__timeout_seconds=2, shipments__send_within_seconds=2)
    sold, shipper = await OnEbay(sooner).place(), sooner.services.platforms["ebay"].shipper
    write = shipper.write

    async def write_and_die(*arguments):
        await write(*arguments)
        raise RuntimeError

    monkeypatch.setattr(shipper, "write", write_and_die)
    async with sooner.working():
        await sold.put()
        await comes_to(sold, "confirmed")

    kinds = [event.event_type for event in (await run_of(sold).fetch_history()).events]
    assert EventType.EVENT_TYPE_TIMER_FIRED in kinds
    assert sold.told() == [(NUMBER, OURS)]


async def test_a_shipment_whose_signal_was_lost_is_started_by_the_sweep(sooner, monkeypatch):
    sold, signals = await OnEbay(sooner).place(), sooner.backend.signals
    monkeypatch.setattr(signals, "wake_soon", lambda _: None)
    await sold.put()

    async with sooner.working():
        await sooner.sweep(Swept.THE_REST)
        await comes_to(sold, "confirmed")


async def test_a_run_that_is_woken_again_and_again_keeps_its_history_short(sooner, monkeypatch):
    monkeypatch.setattr("workflows.draining.LONGEST_HISTORY", 20)
    sold = await OnEbay(sooner).place()
    await sooner.patch(mode="paused")
    async with sooner.working():
        await sold.put()
        await comes_to(sold, "pending: channel_stopped")
        first = (await run_of(sold).describe()).run_id

        async def is_another_run():
            await run_of(sold).signal(names.WAKE_SIGNAL)
            return (await run_of(sold).describe()).run_id != first

        await eventually(is_another_run)
        await sooner.call("DELETE", "/v1/shipments/parcel")
        await asyncio.wait_for(run_of(sold).result(), 60)


def test_the_nearer_an_order_is_due_the_sooner_it_is_read():
    due = [ago(hours=1), ago(hours=-12), ago(hours=-48), ago(days=-9), None]

    assert [OrderRef(1, "ebay", at).priority(ago()) for at in due] == [2, 3, 4, 5, 5]


async def test_a_long_line_is_let_in_by_turns_with_the_nearest_due_first(sooner, monkeypatch):
    monkeypatch.setattr(waiting_line, "FRONT", 1)
    monkeypatch.setattr(waiting_line, "OF_A_CHANNEL", 1)
    woken, signals = [], sooner.backend.signals
    monkeypatch.setattr(signals, "wake_soon", woken.extend)
    orders = [await OnEbay(sooner, f"seller-{n}").place() for n in range(4)]
    for number, sold in enumerate(orders):
        await sold.put(f"parcel-{number}", f"1Z{number}")
    await sooner.sql("UPDATE shipments SET ship_by = now() - id * interval '1 minute'")
    assert [job.workflow for job in woken] == [names.SHIP_WORKFLOW, *[names.SHIP_LINE_WORKFLOW] * 3]

    async with sooner.working():
        await signals.wake(woken[-1])
        await eventually(lambda: all(sold.told() for sold in orders))

    begun = [(await run_of(sold).describe()).start_time for sold in orders]
    assert begun == sorted(begun, reverse=True)


async def test_one_channels_batch_leaves_room_in_the_line_for_its_neighbours(sooner, monkeypatch):
    monkeypatch.setattr(waiting_line, "FRONT", 3)
    monkeypatch.setattr(waiting_line, "OF_A_CHANNEL", 2)
    orders = [await OnEbay(sooner, name).place() for name in (*["big"] * 4, "small")]
    for number, sold in enumerate(orders):
        await sold.put(f"parcel-{number}", f"1Z{number}")

    async with sooner.services.db.transaction() as tx:
        jobs, more = await waiting_line.front(tx, "ebay", ago())

    assert [job.id for job in jobs] == [run_of(orders[n]).id for n in (0, 1, 4)]
    assert more
