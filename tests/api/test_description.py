"""Sooner keeps to its own OpenAPI document. EXAMPLES=300 makes a longer search."""

import asyncio
import os
import random
import socket
import subprocess
import sys

import pytest
import schemathesis
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from runtime.serving import serving
from simulator.shopify.goods import Product
from tests.events.helpers import answering, give_up, put_endpoint
from tests.harness import API_KEY, ROOT, app_for, bearer, eventually
from tests.manual.pages import BLOCK
from tests.monitors.helpers import look, put_monitor, shelve
from tests.orders.test_properties import drawn
from tests.shipments.helpers import OnEbay

EXAMPLES = int(os.environ.get("EXAMPLES", 3))
CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]
# What exists, since a made-up name would meet nothing but 404.
KNOWN = {"key": "shop", "product": "mug", "row_id": 1, "event_id": 1, "request_id": 1}
# What is read first, before it is changed or deleted.
METHODS = ("GET", "PATCH", "POST", "PUT", "DELETE")


@pytest.fixture
def loopback_alone(monkeypatch):
    """The addresses that are made up must not be looked for."""
    resolve = socket.getaddrinfo

    def guarded(host, *arguments, **options):
        if host not in ("127.0.0.1", b"127.0.0.1"):
            raise socket.gaierror(socket.EAI_NONAME, "Not on loopback")
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)


@pytest.fixture
async def url(namespace, sooner, loopback_alone):
    async with serving(app_for(sooner.backend)) as url:
        yield url


async def one_of_everything(sooner, stand_ins):
    stand_ins.receiver.answer = answering(500)
    await put_endpoint(sooner, "shop")
    await (await OnEbay(sooner).place()).ship("shop")
    await sooner.call("PUT", "/v1/inventory/mug", {"quantity": 5, "cursor": "0"})
    await sooner.connect_shop("store")
    store = stand_ins.shopify.shop("store")
    await sooner.deliver(store.add(Product()), store.place(store.order()))
    await put_monitor(sooner, *shelve(stand_ins.rakuten, 1), key="shop")
    await look(sooner)
    await give_up(sooner, "shop")


def cases_of(operation, chance):
    for mode in GenerationMode:
        if mode is GenerationMode.POSITIVE or operation.body or list(operation.iter_parameters()):
            for number, case in enumerate(drawn(operation.as_strategy(mode), EXAMPLES)):
                if number == 0 or chance.random() < 0.7:
                    named = case.path_parameters
                    named |= {name: KNOWN[name] for name in KNOWN.keys() & named}
                # Or a request would wait for an event.
                if isinstance(case.query, dict) and case.query.get("wait"):
                    case.query["wait"] = 0.01
                yield case


def faults_of(document, url):
    chance, faults, statuses = random.Random(1), {}, set()
    operations = [it.ok() for it in schemathesis.openapi.from_dict(document).get_all_operations()]
    for operation in sorted(operations, key=lambda it: METHODS.index(it.method.upper())):
        for case in cases_of(operation, chance):
            response = case.call(url, headers=bearer(API_KEY))
            statuses.add(response.status_code)
            try:
                case.validate_response(response, checks=CHECKS)
            except BaseExceptionGroup as found:
                faults.setdefault(operation.label, found.message)
    return faults, statuses


@pytest.mark.timeout(600 + 20 * EXAMPLES)
async def test_no_request_gets_a_500_or_a_reply_outside_its_schema(sooner, stand_ins, url):
    await one_of_everything(sooner, stand_ins)

    faults, statuses = await asyncio.to_thread(faults_of, await sooner.get("/openapi.json"), url)

    assert not faults, "\n".join(f"{operation}: {fault}" for operation, fault in faults.items())
    assert statuses >= {200, 202, 204, 404, 422}


async def test_a_generated_client_runs_the_tutorial_s_program(sooner, url, tmp_path):
    if not (uv := ROOT / ".tools/bin/uv").exists():
        pytest.skip("`make install` fetches uv")
    # Its dependencies conflict with Sooner's, so it runs in an environment of its own.
    generate = [uv, "tool", "run", "--python", sys.executable, "openapi-python-client@0.29.1"]
    generate += ["generate", "--url", f"{url}/openapi.json", "--meta=none", "--fail-on-warning"]
    (config := tmp_path / "config.yaml").write_text("post_hooks: []")
    await asyncio.to_thread(subprocess.run, [*generate, "--config", config], check=True)
    tutorial = BLOCK.findall((ROOT / "docs/tutorial.md").read_text())
    [program] = [block for kind, block in tutorial if kind == "python"]
    by_hand = (
        'sooner.get("/events", params={"after": cursor, "wait": 30}).raise_for_status().json()'
    )
    assert by_hand in program
    program = f"""
from sooner_client import AuthenticatedClient
from sooner_client.api.events import read_feed_v1_events_get as read_feed
client = AuthenticatedClient({url!r}, {API_KEY!r}, raise_on_unexpected_status=True)
{program.replace(by_hand, "read_feed.sync(client=client, after=cursor, wait=30).to_dict()")}"""
    sold = await OnEbay(sooner).place()
    await sold.ship()
    await sold.fetch()

    with (screen := tmp_path / "screen").open("w") as output:
        env = {"SOONER_API_KEY": API_KEY}
        running = await asyncio.create_subprocess_exec(
            sys.executable, "-c", program, env=env, stdout=output
        )
    try:
        await eventually(
            lambda: screen.read_text().count("order.updated") == 2 or running.returncode
        )
    finally:
        running.returncode or running.kill()
        await running.wait()

    told = [line.partition(": ")[2] for line in screen.read_text().splitlines()]
    assert told == [
        "PICK 3 x mug, 1 x jug for 1 Example Street",
        *["NOTHING to pick, and it is open"] * 2,
    ]
