import asyncio
import json
import os
import re
import signal
import subprocess
import sys
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest
import yaml

from cli.children import Child, free_port
from runtime.home import Home
from tests.crash.cluster import Balancer
from tests.harness import API_KEY, ROOT, Api, bearer, eventually, hold_replies
from tests.rig import sending

TEXT = (ROOT / "docker-compose.yml").read_text()
DOCKERFILE = (ROOT / "Dockerfile").read_text()
SERVICES = yaml.safe_load(TEXT)["services"]


def filled(text, dot_env):
    def value(found):
        name, kind, otherwise = found.groups()
        return dot_env[name] if kind == "?" else dot_env.get(name, otherwise)

    return re.sub(r"\$\{(\w+):([?-])(.*?)}", value, text)


def test_ports_are_published_on_loopback_alone():
    ports = [port for service in SERVICES.values() for port in service.get("ports", [])]

    assert len(ports) == 4
    assert all(port.startswith("127.0.0.1:") for port in ports)


def test_each_required_secret_is_in_the_example_and_has_no_value_there():
    required = set(re.findall(r"\$\{(\w+):\?", TEXT))

    assert len(required) == 4
    assert required <= set(re.findall(r"^(\w+)=$", (ROOT / ".env.example").read_text(), re.M))


def test_temporal_gets_room_to_grow_without_a_setting():
    assert filled(SERVICES["temporal"]["environment"]["NUM_HISTORY_SHARDS"], {}) == "128"


def test_each_mounted_file_exists():
    mounted = re.findall(r"\./(deploy[^:]*):", TEXT) + re.findall(r"\[/(deploy/.*)\]", TEXT)

    assert len(mounted) == 5
    assert [path for path in mounted if not (ROOT / path).exists()] == []


def test_the_demo_runs_only_when_asked_for_and_is_given_no_secret():
    demo = SERVICES["demo"]

    assert [name for name, service in SERVICES.items() if "profiles" in service] == ["demo"]
    assert (demo["command"], demo["profiles"]) == (["demo"], ["demo"])
    assert not demo.keys() & {"env_file", "depends_on", "volumes"}
    assert set(demo["environment"]) == {"SOONER_HOST", "SOONER_PORT"}


@dataclass
class Compose:
    """Runs a service as its container would, but for the addresses, which are on loopback."""

    home: Home
    dot_env: dict[str, str]
    addresses: dict[str, str]
    cleanup: AsyncExitStack

    async def start(self, name):
        service, port = SERVICES[name], free_port()
        given = {key: filled(value, self.dot_env) for key, value in service["environment"].items()}
        own = {"SOONER_PORT": str(port), "SOONER_WORKER_METRICS_ADDRESS": f"127.0.0.1:{port}"}
        assert given.keys() >= (own | self.addresses).keys()
        env = self.dot_env | given | own | self.addresses
        [program] = json.loads(re.findall(r"^ENTRYPOINT (.*)", DOCKERFILE, re.M)[0])
        command = [Path(sys.executable).with_name(program), *service["command"]]
        options = {"cwd": self.home.path}
        child = Child(f"{name}-{port}", self.home, command, env, logged=True, options=options)
        self.cleanup.push_async_callback(child.stop)
        await child.start()
        return child


@pytest.fixture
async def compose(tmp_path, new_database, temporal_server, namespace, stand_in_settings):
    secrets = dict.fromkeys(re.findall(r"\$\{(\w+):\?", TEXT), API_KEY)
    patient = {f"SOONER_{name}_SECONDS": "200" for name in ("EBAY__TIMEOUT", "DELIVERY__TIMEOUT")}
    # A tick of the tiers would poll too, and would cover for a wake-up that a restart dropped.
    patient["SOONER_POLLING__TICK_SECONDS"] = str(365 * 86_400)
    addresses = {
        "SOONER_HOST": "127.0.0.1",
        "SOONER_DATABASE_URL": await new_database(template="template0"),
        "TEMPORAL_ADDRESS": temporal_server.address,
        "TEMPORAL_NAMESPACE": namespace,
    }
    dot_env = secrets | stand_in_settings | patient | {"SOONER_HOME": str(tmp_path)}
    async with AsyncExitStack() as cleanup:
        yield Compose(Home(tmp_path), dot_env | {"HOME": str(tmp_path)}, addresses, cleanup)


def port_of(web):
    return int(web.env["SOONER_PORT"])


async def readiness(web):
    with suppress(httpx.TransportError):
        async with httpx.AsyncClient(trust_env=False) as http:
            return (await http.get(f"http://127.0.0.1:{port_of(web)}/readyz")).status_code


async def until_healthy(web):
    async def is_ready():
        return await readiness(web) == 200

    await web.wait_until(is_ready)
    _, _, *check = SERVICES["web"]["healthcheck"]["test"]
    check[-1] = check[-1].replace(":8000/", f":{port_of(web)}/")
    await asyncio.to_thread(subprocess.run, [sys.executable, *check], env=web.env, check=True)


async def begin_to_stop(child):
    os.kill(child.pid, signal.SIGTERM)
    await eventually(lambda: "process.stopping" in child.log_path.read_text())


async def test_its_commands_run_and_a_rolling_restart_drops_nothing(
    compose, stand_ins, ebay, shopify, shop, receiver
):
    ours = {name for name, service in SERVICES.items() if "env_file" in service}
    assert ours == {"migrate", "schedules", "web", "worker"}
    for job in ("migrate", "schedules"):
        await (await compose.start(job)).finish()
    web, worker, new_web = [await compose.start(name) for name in ("web", "worker", "web")]
    await asyncio.gather(until_healthy(web), until_healthy(new_web))
    proxy, placed = Balancer([port_of(web), port_of(new_web)]), []
    api = httpx.AsyncClient(
        transport=proxy, base_url="http://127.0.0.1", headers=bearer(API_KEY), timeout=60
    )
    sooner = Api(api, stand_ins)
    await sooner.connect("seller")
    await sooner.connect_shop()
    await sooner.call(
        "PUT", "/v1/endpoints/erp", receiver.endpoint() | {"types": ["order.imported"]}
    )

    async def keep_selling():
        """Each webhook is sent once, and must get its 200."""
        while not closing_time.is_set():
            placed.append(order := shop.order())
            await sooner.send(shop.place(order))
            await asyncio.sleep(0.1)

    # A poll, a delivery and a webhook are each under way as their process is told to stop.
    closing_time, release = asyncio.Event(), hold_replies(ebay)
    receiver.answer = ebay.before_reply
    placed.append(ebay.sell("seller"))
    await sooner.visit()
    selling = asyncio.create_task(keep_selling())
    await eventually(lambda: ebay.asked() and receiver.deliveries)
    placed.append(slow := shop.order())
    request = sending.request(shop.place(slow)[0], shopify.client_secret)
    reader, writer = await asyncio.open_connection("127.0.0.1", port_of(web))
    writer.write(request[:-10])

    await begin_to_stop(worker)
    release.set()
    await begin_to_stop(web)
    proxy.ports.remove(port_of(web))
    await compose.start("worker")

    async def has_stopped_listening():
        return await readiness(web) is None

    await eventually(has_stopped_listening)
    writer.write(request[-10:])
    assert await reader.readline() == b"HTTP/1.1 200 OK\r\n"
    writer.close()
    await asyncio.gather(worker.finish(), web.finish())
    closing_time.set()
    await selling

    await eventually(lambda: len(receiver.accepted()) >= len(placed))
    received = [delivery.event["data"]["platform_order_id"] for delivery in receiver.deliveries]
    assert sorted(received) == sorted(order.order_id for order in placed)
    # The first poll was finished, and not begun again. Any later one goes on from its cursor.
    assert sum("lastmodifieddate" not in str(call.query) for call in ebay.asked()) == 1
