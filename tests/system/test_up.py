"""`sooner up` as a user runs it: its own processes, servers and home."""

import asyncio
import os
import shutil
import signal
import subprocess
from contextlib import suppress

import psutil
import pytest

from cli.sandbox import sandbox
from tests.harness import Api, eventually, run_sooner

SLOW_SCHEDULE = {
    "SOONER_POLLING__TICK_SECONDS": "1",
    "SOONER_POLLING__ACTIVE_EVERY_SECONDS": "100000000",
    "SOONER_POLLING__VISIT_COOLDOWN_SECONDS": "0.001",
}


@pytest.fixture
async def running(stand_ins):
    async with sandbox(stand_ins, SLOW_SCHEDULE) as running:
        yield running


@pytest.fixture
def sooner(running, stand_ins):
    return Api(running.api, stand_ins)


def alive(processes):
    def is_alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return [process for process in processes if is_alive(process)]


async def polled(sooner):
    return (await sooner.channel())["last_polled_at"]


async def test_it_starts_again_after_kill_9_and_leaves_nothing_after_ctrl_c(running, sooner, ebay):
    sale = ebay.sell("shop")
    await sooner.connect()
    await eventually(sooner.events)
    second = await run_sooner(running.env, "up")
    assert (second.returncode, "already running" in second.stderr) == (1, True)

    os.kill(running.up.pid, signal.SIGKILL)
    await running.start()

    assert "was imported" in (await run_sooner(running.env, "why", sale.order_id)).stdout
    ebay.sell("shop")
    await sooner.visit()
    await eventually(lambda: sooner.orders(after=1))
    assert await sooner.event_types() == ["order.imported"] * 2
    metrics = (await running.api.get("/metrics")).text
    assert ("sooner_calls_total" in metrics, "temporal_request" in metrics) == (True, True)

    family = psutil.Process(running.up.pid).children(recursive=True)
    assert len(family) > 4
    os.kill(running.up.pid, signal.SIGINT)
    await running.up.finish()
    assert alive(family) == []


async def test_a_copy_of_the_home_that_is_put_back_is_known_for_a_restore(running, tmp_path):
    def copy(source, target):
        subprocess.run(["cp", "-a", source, target], check=True)

    async def is_restored_after_a_start():
        await running.start()
        told = (await run_sooner(running.env, "doctor")).stdout
        await running.up.stop()
        return "A restore from a backup" in told

    await running.up.stop()
    home = running.home.path
    copy(home, tmp_path / "copy")
    assert not await is_restored_after_a_start()

    shutil.rmtree(home)
    copy(tmp_path / "copy", home)

    assert await is_restored_after_a_start()


async def test_a_worker_killed_between_pages_loses_and_doubles_nothing(running, sooner, ebay):
    sales = [ebay.sell("shop") for _ in range(5)]
    ebay.largest_page = 2

    async def kill_at_second_page(call):
        if call.query["offset"] != "0":
            ebay.before_reply = None
            running.home.process("worker").kill()

    ebay.before_reply = kill_at_second_page
    await sooner.connect()
    await eventually(lambda: polled(sooner))

    announced = [event["data"]["platform_order_id"] for event in await sooner.events()]
    assert sorted(announced) == sorted(sale.order_id for sale in sales)
    assert [call.query["offset"] for call in ebay.asked()] == ["0", "2", *["0", "2", "4"] * 2]


async def test_a_visit_is_answered_without_temporal_and_served_after(running, sooner, ebay):
    await sooner.connect()
    await eventually(lambda: polled(sooner))
    sale = ebay.sell("shop")

    # While `up` is frozen, nothing starts Temporal again.
    up = psutil.Process(running.up.pid)
    up.suspend()
    try:
        running.home.process("temporal").kill()
        await eventually(lambda: not running.home.process("temporal"))
        assert await asyncio.wait_for(sooner.visit(), 30) == 1
        assert (await running.api.get("/readyz")).json()["temporal"] is False
    finally:
        up.resume()

    await eventually(sooner.events)
    assert (await sooner.order(sale))["found_by"] == "visit"
