import json
import runpy

import httpx
import pytest

from cli.children import free_port
from runtime.serving import serving
from tests.events.helpers import put_endpoint, send_due
from tests.harness import API_KEY, ROOT, app_for


@pytest.fixture
def example(monkeypatch):
    def load(name, **env):
        for variable, value in (env | {"no_proxy": "127.0.0.1"}).items():
            monkeypatch.setenv(variable, value)
        return runpy.run_path(str(ROOT / "examples" / name))

    return load


@pytest.mark.parametrize("batch_size", [None, 10])
async def test_the_receiver_keeps_each_order_once_in_its_last_state(
    sooner, example, ebay, batch_size
):
    secret = (await put_endpoint(sooner, secret=None))["secret"]
    receiver = example("receiver.py", WEBHOOK_SECRET=secret)
    async with serving(receiver["app"]) as url, httpx.AsyncClient(trust_env=False) as stranger:
        await put_endpoint(sooner, url=f"{url}/sooner", secret=None, batch_size=batch_size)
        sale = ebay.sell("shop")
        await sooner.connect()
        await sooner.poll()
        sale.cancel(ebay.now())
        await sooner.poll()
        await send_due(sooner)
        # The import comes once more, and last.
        await sooner.sql("""
            INSERT INTO deliveries (endpoint, position, type, key, occurred_at, due_at)
            SELECT 'erp', position, type, key, now(), now() FROM events WHERE type LIKE '%imported'
        """)
        assert (await send_due(sooner)).done == 1
        forged = await stranger.post(f"{url}/sooner", json=(await sooner.events())[0])

    [(data,)] = receiver["db"].execute("SELECT data FROM orders")
    receiver["db"].close()
    assert json.loads(data) == await sooner.order(sale)
    assert (json.loads(data)["status"], forged.status_code) == ("cancelled", 401)


async def view_page(hook):
    async with hook["sooner"], httpx.AsyncClient(transport=httpx.ASGITransport(hook["app"])) as web:
        return await web.get("http://site.test/customers/acme/orders")


async def test_the_hook_turns_a_page_view_into_a_poll(sooner, example, ebay):
    await sooner.connect()
    await sooner.poll()
    sale = ebay.sell("shop")

    async with serving(app_for(sooner.backend)) as url:
        await view_page(example("visit_hook.py", SOONER_URL=url, SOONER_API_KEY=API_KEY))
    await sooner.poll_if_due()

    assert (await sooner.order(sale))["found_by"] == "visit"


async def test_the_hooks_page_works_without_sooner(example):
    nowhere = f"http://127.0.0.1:{free_port()}"

    page = await view_page(example("visit_hook.py", SOONER_URL=nowhere, SOONER_API_KEY=API_KEY))

    assert page.status_code == 200
