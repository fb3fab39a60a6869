"""One real PostgreSQL and one real Temporal for the run, and a fresh database for each test."""

import asyncio
import gc
import os
import shutil
import uuid
from contextlib import AsyncExitStack
from datetime import timedelta

import asyncpg
import pytest
import structlog
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings
from playwright.async_api import async_playwright, expect
from temporalio.api.operatorservice.v1 import DeleteNamespaceRequest
from temporalio.api.workflowservice.v1 import RegisterNamespaceRequest

from cli.embedded.postgres import postgres
from cli.embedded.temporal import temporal
from cli.sandbox import served
from db import schema
from db.database import Database
from runtime.home import Home
from runtime.logs import without_exception_text
from runtime.settings import load as load_settings
from scheduling import client
from simulator.stand_ins import StandIns
from simulator.stock.amazon import Amazon
from simulator.stock.rakuten import Rakuten
from tests.databases import Databases
from tests.harness import API_KEY, SUPPORT_KEY, open_sooner

# As in Sooner's own processes: by default, much of the time goes into collecting the modules.
gc.freeze()
gc.set_threshold(20_000)

hypothesis_settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
hypothesis_settings.load_profile("seeded")

# The default draws every traceback with its locals, which takes seconds.
structlog.configure(
    processors=[without_exception_text, structlog.processors.KeyValueRenderer()],
    logger_factory=structlog.stdlib.LoggerFactory(),
)

# The developer's own settings must not point a test at their data, or at a real platform.
for name in list(os.environ):
    if name.startswith(("SOONER_", "TEMPORAL_")) and not name.startswith("SOONER_EMBEDDED__"):
        del os.environ[name]
os.environ["TEMPORAL_CONFIG_FILE"] = os.devnull


@pytest.fixture(scope="session")
def embedded(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("settings"))
        patch.setenv("SOONER_HOME", str(folder))
        return load_settings().embedded


@pytest.fixture(scope="session")
async def postgres_server(tmp_path_factory, embedded):
    async with postgres(Home(tmp_path_factory.mktemp("postgres")), embedded, port=0) as server:
        admin = await asyncpg.connect(server.address)
        for setting in ("fsync", "full_page_writes", "autovacuum"):
            await admin.execute(f"ALTER SYSTEM SET {setting} = off")
        await admin.execute("SELECT pg_reload_conf()")
        await admin.close()
        # Every database made afterwards is a copy of this one.
        template = Database(server.address.replace("/postgres?", "/template1?"))
        await schema.migrate(template)
        await template.close()
        yield server


@pytest.fixture(scope="session")
async def temporal_server(tmp_path_factory, embedded):
    home = Home(tmp_path_factory.mktemp("temporal"))
    quick = ['--dynamic-config-value=system.namespaceCacheRefreshInterval="200ms"']
    async with temporal(home, embedded, port=0, extra_options=quick) as server:
        yield server


@pytest.fixture(scope="session")
async def in_background():
    """For tidying up, which is mostly waiting, and which the next test need not wait for."""
    chores = []
    yield lambda chore: chores.append(asyncio.create_task(chore))
    await asyncio.gather(*chores)


@pytest.fixture(scope="session")
async def databases(postgres_server):
    admin = await asyncpg.connect(postgres_server.address)
    yield (databases := Databases(postgres_server.address, admin))
    await databases.discard_the_kept()
    await admin.close()


@pytest.fixture
async def new_database(databases):
    urls = []

    async def create(template="template1"):
        urls.append(await databases.create(template))
        return urls[-1]

    yield create
    for url in urls:
        await databases.drop(url)


@pytest.fixture
async def database(databases):
    """Its URL, and any pool that is open to it already."""
    async with databases.lent() as lent:
        yield lent


@pytest.fixture
async def unused_database(databases):
    """For a test that reads PostgreSQL's statistics, which emptying a database leaves."""
    await databases.discard_the_kept()


@pytest.fixture
async def namespace(temporal_server, monkeypatch):
    """A Temporal namespace of the test's own, for one that runs workers or schedules."""
    name = f"test-{uuid.uuid4().hex}"
    monkeypatch.setenv("TEMPORAL_NAMESPACE", name)
    connected = await client.connect(temporal_server.address)
    request = RegisterNamespaceRequest(
        namespace=name, workflow_execution_retention_period=timedelta(days=1)
    )
    await connected.workflow_service.register_namespace(request)
    yield name
    # Deleting it ends its schedules, which would otherwise tick for the rest of the run.
    await connected.operator_service.delete_namespace(DeleteNamespaceRequest(namespace=name))


@pytest.fixture(scope="session")
async def chromium():
    found = shutil.which("chromium") or shutil.which("google-chrome")
    if found is None:
        pytest.skip("Chromium is not on PATH")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(
            executable_path=found, args=["--disable-gpu", "--disable-quic"]
        )
        expect.set_options(timeout=60_000)
        yield browser
        await browser.close()


@pytest.fixture
async def page(chromium):
    async with await chromium.new_context() as context:
        yield await context.new_page()


@pytest.fixture
def stand_ins():
    return StandIns(rakuten=Rakuten(least_gap_seconds=0), amazon=Amazon(least_gap_seconds=0))


@pytest.fixture
def ebay(stand_ins):
    return stand_ins.ebay


@pytest.fixture
def shopify(stand_ins):
    return stand_ins.shopify


@pytest.fixture
def tiktok(stand_ins):
    return stand_ins.tiktok


@pytest.fixture
def rakuten(stand_ins):
    return stand_ins.rakuten


@pytest.fixture
def amazon(stand_ins):
    return stand_ins.amazon


@pytest.fixture
def pager(stand_ins):
    return stand_ins.pager


@pytest.fixture
def receiver(stand_ins):
    return stand_ins.receiver


@pytest.fixture
def shop(shopify):
    return shopify.shop("shop")


@pytest.fixture
async def stand_in_settings(stand_ins, in_background):
    serving = AsyncExitStack()
    yield await serving.enter_async_context(served(stand_ins))
    in_background(serving.aclose())


@pytest.fixture
async def start(database, temporal_server, stand_ins, stand_in_settings, tmp_path, monkeypatch):
    """Starts a Sooner in this process, with settings such as `polling__tick_seconds=1`.

    Those started by one test share their database and stand-ins, as two processes would.
    """
    monkeypatch.chdir(tmp_path)
    url, *pools = database
    async with AsyncExitStack() as cleanup:
        base = stand_in_settings | {
            "SOONER_HOME": str(tmp_path),
            "SOONER_DATABASE_URL": url,
            "SOONER_API_KEY": API_KEY,
            "SOONER_SUPPORT_KEY": SUPPORT_KEY,
            "SOONER_SECRET_KEY": "the test's secret key",
            "SOONER_STOP_GRACE_SECONDS": "0",
            "SOONER_TIKTOK__CALLS_PER_SECOND": "1000",
            "SOONER_RAKUTEN__CALL_GAP_SECONDS": "0.03",
            "SOONER_RAKUTEN__TIMEOUT_SECONDS": "100",
            "SOONER_AMAZON__TIMEOUT_SECONDS": "100",
            "SOONER_AMAZON__CALL_GAP_SECONDS": "0.03",
            "SOONER_AMAZON__CALLS_PER_DAY": str(10**8),
            "TEMPORAL_ADDRESS": temporal_server.address,
        }

        async def start(temporal_address=None, **settings):
            env = base | {f"SOONER_{name.upper()}": str(value) for name, value in settings.items()}
            env["TEMPORAL_ADDRESS"] = temporal_address or env["TEMPORAL_ADDRESS"]
            is_usual = not any(name.startswith("database") for name in settings)
            pool = pools.pop() if pools and is_usual else None
            return await cleanup.enter_async_context(open_sooner(env, stand_ins, pool))

        yield start


@pytest.fixture
async def sooner(start):
    return await start()


def pytest_collection_modifyitems(items):
    # The longest begin at once, on one worker, while the others share out the rest.
    items.sort(key=lambda item: item.path.parent.name != "system")
    for item in items:
        is_slow = item.path.parent.name in ("system", "manual", "upgrades")
        if not is_slow and not {"embedded", "chromium"} & set(item.fixturenames):
            item.add_marker(pytest.mark.rule)
