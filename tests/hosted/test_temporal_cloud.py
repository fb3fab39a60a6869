import asyncio
import socket
import sys
from pathlib import Path

import pytest
from structlog.testing import capture_logs

from domain.monitors import Monitor
from scheduling import client, patrol_schedules
from tests.harness import eventually, going_on

KEY = "the-namespaces-key"


@pytest.fixture
async def cloud(temporal_server, monkeypatch):
    """The gateway's address. It has a process of its own, since gRPC's threads upset a fork."""
    monkeypatch.setenv("TEMPORAL_API_KEY", KEY)
    monkeypatch.setenv("TEMPORAL_TLS", "false")
    script = Path(__file__).with_name("cloud.py")
    gateway = await asyncio.create_subprocess_exec(
        sys.executable, script, temporal_server.address, KEY, stdout=asyncio.subprocess.PIPE
    )
    yield (await gateway.stdout.readline()).decode().strip()
    gateway.kill()
    await gateway.wait()


async def test_a_namespaces_key_is_enough_to_be_ready(start, cloud):
    sooner = await start(temporal_address=cloud)

    async def is_ready():
        return (await sooner.api.get("/readyz")).json() == {"database": True, "temporal": True}

    await eventually(is_ready)
    assert "Temporal" not in await sooner.faults()


async def test_doctor_gives_clouds_own_command_for_search_attributes(start, cloud, namespace):
    sooner = await start(temporal_address=cloud)

    said = " ".join(await sooner.findings("setup"))

    assert f"tcld namespace search-attributes add --namespace {namespace} --search-" in said


async def test_a_refused_key_is_not_taken_for_an_outage(start, cloud, monkeypatch):
    monkeypatch.setenv("TEMPORAL_API_KEY", "another")
    sooner = await start(temporal_address=cloud)

    with capture_logs() as logged:
        async with going_on(client.connect_when_up(cloud)):
            await eventually(lambda: logged)

    assert logged[0]["event"] == "temporal.refused"
    assert "refused the key" in (await sooner.faults())["Temporal"]


async def test_a_process_that_can_store_webhooks_is_ready_while_temporal_hangs(start, shop):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        sooner = await start(temporal_address=f"127.0.0.1:{silent.getsockname()[1]}")

        ready = await sooner.api.get("/readyz")

    assert (ready.status_code, ready.json()) == (200, {"database": True, "temporal": False})


async def test_under_up_only_the_first_answer_waits_for_a_worker(start, namespace):
    sooner = await start(ready_needs_worker=True)
    assert (await sooner.api.get("/readyz")).status_code == 503

    sooner.backend.has_been_ready.set()

    assert (await sooner.api.get("/readyz")).status_code == 200


def test_monitors_do_not_all_fire_at_once():
    monitors = [
        Monitor(key=f"m{n}", source="rakuten", every_seconds=60, targets=()) for n in range(200)
    ]

    offsets = [patrol_schedules.of(each).schedule().spec.intervals[0].offset for each in monitors]

    assert max(map(offsets.count, offsets)) <= 10
