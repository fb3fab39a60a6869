"""A Sooner inside the test's process, and the few verbs that most tests need."""

import asyncio
import copy
import inspect
import json
import os
import subprocess
import time
from collections import defaultdict
from contextlib import AsyncExitStack, asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from unittest import mock

import httpx
import pytest
from pydantic_core import to_jsonable_python
from sqlalchemy import text
from starlette.datastructures import State
from typer.testing import CliRunner

from activities.inbox import InboxActivities
from activities.polling import PollActivities
from activities.reconciling import ReconcileActivities
from activities.refetching import RefetchActivities
from activities.sweeping import SweepActivities
from cli.children import SOONER
from cli.main import app as command_line
from db.polling import poll_requests
from db.tables import metadata
from domain.intake.inbox import LANES
from domain.orders import FoundBy
from domain.work import ChannelPoll, ChannelRef, Sweep
from runtime import settings
from runtime.relay import keep_relaying
from runtime.services import Services, open_services
from runtime.web_server import build_backend
from scheduling.client import connect_when_up
from simulator.ebay.notifier import Notification
from simulator.stand_ins import StandIns
from simulator.tiktok import webhooks as tiktok
from simulator.woocommerce import webhooks as woocommerce
from web.app import create_app
from web.context import Backend
from worker import build_workers

API_KEY = "the-test-api-key"
SUPPORT_KEY = "the-test-support-key"
ROOT = Path(__file__).parent.parent
# Most tests place their orders first. One of the default gives `import_from=None`.
IMPORT_FROM = (datetime.now(UTC) - timedelta(days=50)).strftime("%Y-%m-%dT00:00:00Z")
_USUAL = {"portfolio_only": False, "import_from": IMPORT_FROM}
_ADDING_CHANNEL = ContextVar("adding_channel", default=False)


def shared_data(name):
    """Official specifications and samples, which their licences keep out of this repository."""
    path = ROOT.parent / "shared/data" / name
    if not path.exists():
        # In CI a skip would pass for a check of the specification.
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"../shared/data/{name} is not beside this checkout")
    return path


def ago(**span):
    return datetime.now(UTC) - timedelta(**span)


def instant(text):
    return datetime.fromisoformat(text)


async def eventually(condition, timeout=60):
    """The condition's first true value. The timeout only ends a test that has already failed."""
    deadline = time.monotonic() + timeout
    while True:
        value = condition()
        if value := await value if inspect.isawaitable(value) else value:
            return value
        assert time.monotonic() < deadline, f"never came true: {inspect.getsource(condition)}"
        await asyncio.sleep(0.03)


@asynccontextmanager
async def going_on(job):
    """Runs it beside the block, and stops it afterwards."""
    task = asyncio.create_task(job)
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def hold_replies(stand_in):
    """The stand-in makes each reply, and sends it only once the returned event is set."""
    release = asyncio.Event()

    async def wait(_call):
        await release.wait()

    stand_in.before_reply = wait
    return release


async def run_sooner(env, *arguments):
    """The `sooner` command, as a process."""
    return await asyncio.to_thread(
        subprocess.run, [*SOONER, *arguments], env=env, capture_output=True, text=True, timeout=120
    )


@dataclass
class Api:
    """Shorthand for the routes, against any running Sooner."""

    api: httpx.AsyncClient
    stand_ins: StandIns

    async def call(self, method, path, body=None, **query):
        reply = await self.api.request(method, path, json=body, params=query)
        assert reply.is_success, reply.text
        return reply.json() if reply.content else None

    async def get(self, path, **query):
        return await self.call("GET", path, **query)

    def ebay_channel(self, seller, **fields):
        return (
            {
                "platform": "ebay",
                "customer": "acme",
                "credentials": {"refresh_token": self.stand_ins.ebay.refresh_token(seller)},
            }
            | _USUAL
            | to_jsonable_python(fields)
        )

    async def connect(self, key="shop", seller=None, **fields):
        return await self.call(
            "PUT", f"/v1/channels/{key}", self.ebay_channel(seller or key, **fields)
        )

    async def connect_shop(self, key="shop", name=None, **fields):
        shop = self.stand_ins.shopify.shop(name or key)
        tokens, fields = {"access_token": shop.lasting_token}, {"catalogue": "products"} | fields
        return await self._put_shop(key, "shopify", shop.domain, tokens, fields)

    async def connect_woo(self, key="shop", name=None, **fields):
        shop = self.stand_ins.woocommerce.shop(name or key)
        return await self._put_shop(key, "woocommerce", shop.url, shop.credentials(), fields)

    async def connect_tiktok(self, key="shop", name=None, **fields):
        shop = self.stand_ins.tiktok.shop(name or key)
        return await self._put_shop(
            key, "tiktok", shop.id, {"refresh_token": shop.refresh_token}, fields
        )

    async def _put_shop(self, key, platform, shop, credentials, fields):
        usual = {"platform": platform, "customer": "acme", "shop": shop, "credentials": credentials}
        return await self.call(
            "PUT", f"/v1/channels/{key}", usual | _USUAL | to_jsonable_python(fields)
        )

    async def post_webhook(self, webhook, secret=None, path=None):
        if isinstance(webhook, woocommerce.Webhook):
            name = webhook.source.rpartition("/")[2]
            headers = webhook.headers(secret or f"wh_{name}")
            path = path or f"/webhooks/woocommerce/{name}"
            return await self.api.post(path, content=webhook.body, headers=headers)
        if isinstance(webhook, Notification | tiktok.Webhook):
            path = "/webhooks/ebay" if isinstance(webhook, Notification) else "/webhooks/tiktok"
            return await self.api.post(path, content=webhook.body, headers=webhook.headers)
        headers = webhook.headers(secret or self.stand_ins.shopify.client_secret)
        return await self.api.post(
            path or "/webhooks/shopify", content=webhook.body, headers=headers
        )

    async def send(self, *sent, **options):
        """Webhooks, or the lists of them that a stand-in shop returns."""
        for item in sent:
            for webhook in item if isinstance(item, list) else [item]:
                reply = await self.post_webhook(webhook, **options)
                assert reply.status_code == 200, reply.text

    async def products(self, key="shop"):
        return (await self.get("/v1/products", channel=key, limit=1000))["items"]

    async def quantities(self, key="shop"):
        return [v["quantity"] for product in await self.products(key) for v in product["variants"]]

    async def rows(self, **query):
        return (await self.get("/v1/inbox", limit=1000, **query))["items"]

    async def outcomes(self, **query):
        return [row["outcome"] for row in await self.rows(**query)]

    async def reconciliation(self, key="shop"):
        return await self.get(f"/v1/channels/{key}/reconciliation")

    async def patch(self, key="shop", **fields):
        return await self.call("PATCH", f"/v1/channels/{key}", to_jsonable_python(fields))

    async def channel(self, key="shop"):
        return await self.get(f"/v1/channels/{key}")

    async def set_portfolio(self, *items, key="shop"):
        await self.call("PUT", f"/v1/channels/{key}/portfolio", {"items": list(items)})

    async def visit(self, customer="acme"):
        return (await self.call("POST", "/v1/visits", {"customer": customer}))["polls_requested"]

    async def orders(self, **query):
        return (await self.get("/v1/orders", limit=1000, **query))["items"]

    async def order(self, sale):
        [order] = await self.orders(platform_order_id=getattr(sale, "order_id", sale))
        return order

    async def events(self, prefix="order."):
        feed = await self.get("/v1/events", limit=1000)
        return [event for event in feed["items"] if event["type"].startswith(prefix)]

    async def event_types(self, prefix="order."):
        return [event["type"] for event in await self.events(prefix)]


@dataclass
class Sooner(Api):
    env: dict[str, str]
    services: Services
    backend: Backend

    @property
    def temporal(self):
        return self.backend.temporal

    async def call(self, method, path, body=None, **query):
        """A new channel's first poll is left to the test. `api.put` hurries it, as for a user."""
        adding = _ADDING_CHANNEL.set(method == "PUT" and path.startswith("/v1/channels/"))
        try:
            return await super().call(method, path, body, **query)
        finally:
            _ADDING_CHANNEL.reset(adding)

    def __post_init__(self):
        hurry = (signals := self.backend.signals).hurry_polls
        signals.hurry_polls = lambda keys: _ADDING_CHANNEL.get() or hurry(keys)

    @property
    def polls(self):
        s = self.services
        return PollActivities(
            s.db, s.caller, s.platforms, s.settings.polling, self.backend.signals.labels
        )

    async def request_poll(self, key="shop", by=FoundBy.MANUAL):
        async with self.services.db.transaction() as tx:
            await poll_requests.request(tx, key, by, datetime.now(UTC))

    async def poll(self, key="shop"):
        """Run the poll activity as the schedule would, once the channel's slot has come."""
        return await self.polls.poll_channel(ChannelPoll(key, slot=ago(days=-1)))

    async def poll_if_due(self, key="shop"):
        return await self.polls.poll_channel(ChannelPoll(key))

    @property
    def inbox(self):
        s = self.services
        return InboxActivities(
            s.db, s.platforms, self.backend.signals, s.settings.polling, s.settings.inbox
        )

    async def drain(self):
        """Apply every inbox row that is due, as the lanes would."""
        for lane in range(LANES):
            while (await self.inbox.apply_batch(lane))[0]:
                pass

    async def deliver(self, *sent, **options):
        await self.send(*sent, **options)
        await self.drain()

    async def sweep(self, subject):
        s = self.services
        sweeps = SweepActivities(
            s.db, self.temporal, self.backend.signals, s.settings.polling, s.platforms, s.sources
        )
        return await sweeps.wake_due_work(Sweep(subject))

    async def refetch(self, key="shop"):
        s = self.services
        return await RefetchActivities(s.db, s.caller, s.settings.inbox).refetch(ChannelRef(key))

    async def reconcile_step(self, key="shop"):
        s = self.services
        steps = ReconcileActivities(s.db, s.caller, self.backend.signals, s.settings.reconcile)
        return await steps.reconcile_step(ChannelRef(key))

    async def reconcile(self, key="shop"):
        """Step until the run ends or fails, beginning one if none is due."""
        state = await self.reconciliation(key)
        if state["due_at"] and instant(state["due_at"]) > datetime.now(UTC):
            async with self.services.db.transaction() as tx:
                await poll_requests.request_reconciliation(tx, key, datetime.now(UTC))
        while (await self.reconcile_step(key)).again_in_seconds == 0:
            pass
        return await self.reconciliation(key)

    async def everything_stored(self):
        """The text of every row of every table."""
        dump = []
        for table in metadata.tables.values():
            dump += [str(tuple(row)) for row in await self.sql(f"SELECT * FROM {table.name}")]
        return "\n".join(dump)

    async def sql(self, statement, **values):
        async with self.services.db.transaction() as tx:
            result = await tx.execute(text(statement), values)
            return result.all() if result.returns_rows else None

    async def make_due(self, kind, where="true"):
        await self.sql(f"UPDATE jobs SET due_at = now() WHERE kind = '{kind}' AND {where}")

    async def scalar(self, statement, **values):
        [(value,)] = await self.sql(statement, **values)
        return value

    @asynccontextmanager
    async def working(self):
        temporal = await connect_when_up(self.services.settings.temporal())
        async with AsyncExitStack() as running:
            for worker in build_workers(
                self.services, temporal, await self.services.signals(temporal)
            ):
                await running.enter_async_context(worker)
            s = self.services
            async with going_on(keep_relaying(s.db, s.listener, self.backend.signals)):
                yield

    async def command(self, *arguments):
        """The `sooner` command, in a thread. An error is the result's `exception`."""
        # Logging is left as pytest set it, since the runner's streams are closed afterwards.
        with mock.patch("runtime.logs.configure"):
            return await asyncio.to_thread(
                CliRunner().invoke, command_line, [str(a) for a in arguments], env=self.env
            )

    async def findings(self, kind):
        """What `sooner doctor` says of one kind of trouble."""
        told = json.loads((await self.command("doctor", "--json")).stdout)["findings"]
        return [f"{f['subject']}: {f['problem']} {f['remedy']}" for f in told if f["kind"] == kind]

    async def faults(self):
        """What `sooner doctor` finds wrong, and how to mend it, by subject."""
        told = defaultdict(str)
        for found in json.loads((await self.command("doctor", "--json")).stdout)["findings"]:
            if found["level"] == "fault":
                told[found["subject"]] += f"{found['problem']} {found['remedy']} "
        return dict(told)


@cache
def _built_app():
    return create_app(None)


def app_for(backend):
    """Building the routes takes longer than most tests, so they share them."""
    app = copy.copy(_built_app())
    app.state = State({"backend": backend})
    return app


@asynccontextmanager
async def open_sooner(env, stand_ins, pool=None):
    with mock.patch.dict(os.environ, env):
        loaded = settings.load()
    async with open_services(loaded) as services:
        if pool:
            services.db = pool
        backend = await build_backend(services)
        async with httpx.AsyncClient(
            transport=httpx.ASGITransport(app_for(backend)),
            base_url="http://sooner.test",
            headers={"Authorization": f"Bearer {API_KEY}"},
        ) as api:
            yield Sooner(api, stand_ins, env, services, backend)
            await backend.signals.flush()
