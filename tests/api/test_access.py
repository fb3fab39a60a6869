import re

import pytest

from cli.children import free_port
from tests.harness import API_KEY
from web.access import MAX_BODY_BYTES


async def test_every_v1_route_wants_the_key(sooner):
    paths = (await sooner.get("/openapi.json"))["paths"]
    routes = [(m, p) for p, methods in paths.items() for m in methods if p.startswith("/v1/")]
    assert len(routes) > 15

    for method, path in routes:
        for header in ("", "Bearer wrong", f"Basic {API_KEY}", "Bearer é".encode("latin-1")):
            url = re.sub(r"\{.*?\}", "x", path)
            reply = await sooner.api.request(method, url, headers={"Authorization": header})
            assert reply.status_code == 401, (method, path, header)
            assert ("none of Sooner's keys" in reply.text) == (header[:6] in ("Bearer", b"Bearer"))


async def test_a_body_over_the_limit_is_refused_before_its_end(sooner):
    sent = 0

    async def endless():
        nonlocal sent
        while True:
            sent += 2**20
            yield b" " * 2**20

    reply = await sooner.api.put("/v1/channels/shop", content=endless())

    assert reply.status_code == 413
    assert sent <= MAX_BODY_BYTES + 2**20


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b'{"platform": "ebay", "credentials": {"refresh_token": "s3cret"}}', "customer: a new"),
        (b'{"credentials": "s3cret", "platform": "ebay", "customer": "a"}', "credentials: "),
        (b'{"credentials": {"refresh_token": "s3cret"', "not JSON"),
        (b'{"s3cret": ' + b"[" * 100_000, "pars"),
    ],
    ids=["missing", "mistyped", "cut_short", "nested"],
)
async def test_a_refusal_names_the_fault_and_never_echoes_the_body(sooner, content, said):
    headers = {"Content-Type": "application/json"}

    reply = await sooner.api.put("/v1/channels/shop", content=content, headers=headers)

    assert reply.status_code in (400, 422)
    assert said in reply.json()["detail"]
    assert "s3cret" not in reply.text


async def test_without_the_database_the_process_is_alive_but_not_ready(start):
    sooner = await start(database_url=f"postgres://sooner:s3cret@127.0.0.1:{free_port()}/gone")

    alive, ready, orders = [await sooner.api.get(p) for p in ("/healthz", "/readyz", "/v1/orders")]

    assert (alive.status_code, ready.status_code, orders.status_code) == (200, 503, 503)
    assert ready.json() == {"database": False, "temporal": True}
    assert "s3cret" not in orders.text


async def test_a_database_that_was_never_migrated_says_what_to_run(start, new_database):
    sooner = await start(database_url=await new_database(template="template0"))

    assert "sooner migrate" in (await sooner.api.get("/v1/orders")).json()["detail"]
    assert (await sooner.command("migrate")).exit_code == 0
    assert (await sooner.api.get("/readyz")).status_code == 200


async def test_a_time_at_the_end_of_the_calendar_is_refused(sooner):
    reply = await sooner.api.get("/v1/reports/wait", params={"split_at": "0001-01-01T00:00+10:00"})

    assert reply.status_code == 422


async def test_a_process_that_is_stopping_is_not_ready_and_still_answers(sooner):
    sooner.backend.stopping.set()

    assert (await sooner.api.get("/readyz")).status_code == 503
    assert (await sooner.api.get("/v1/channels")).status_code == 200
