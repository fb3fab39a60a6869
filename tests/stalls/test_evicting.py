"""A process can freeze where PostgreSQL's own idle limit does not run. The others see to that."""

import asyncio
from urllib.parse import urlsplit

import asyncpg
import pytest
from sqlalchemy import text

import worker
from cli.children import free_port
from db import limits
from db.database import Database
from db.locks import Lock, lock
from domain.errors import DatabaseUnavailable
from runtime import evicting, web_server
from runtime.evicting import Evictor
from tests.harness import eventually, going_on

IDLE = evicting.PATIENCE_SECONDS
NO_LIMITS = limits.Limits(lock=None, idle=None, transaction=None)


async def driver_of(tx):
    return (await tx.get_raw_connection()).driver_connection


async def waits_for(sooner, connection, event):
    query = "SELECT wait_event = :event FROM pg_stat_activity WHERE pid = :pid"
    await eventually(lambda: sooner.scalar(query, event=event, pid=connection.get_server_pid()))


async def freeze_in_a_statement(sooner, connection):
    """As when a process stops after the driver has prepared a statement, and before it runs it."""
    statement = await connection.prepare("SELECT 'awake'")
    await waits_for(sooner, connection, "ClientRead")
    return statement


async def look_at(sooner, *moments):
    evictor = Evictor(sooner.services.db)
    for moment in moments:
        await evictor.look(moment)


async def evictions(sooner):
    return (await sooner.get("/v1/reports/calls"))["gates"]["evictions"]


@pytest.mark.parametrize("within", ["BULK", "CALLING_OUT", "ATTENDED"])
async def test_one_frozen_in_a_statement_loses_its_locks_and_all_that_it_wrote(sooner, within):
    await sooner.connect()

    async def freeze_and_wake():
        async with sooner.services.db.transaction(getattr(limits, within)) as frozen:
            await frozen.execute(text("UPDATE channels SET customer = 'stale'"))
            await freeze_in_a_statement(sooner, await driver_of(frozen))
            await look_at(sooner, 0, IDLE)
            await sooner.patch(mode="shadow")

    with pytest.raises(DatabaseUnavailable):
        await freeze_and_wake()
    channel = await sooner.channel()
    assert (channel["customer"], channel["mode"]) == ("acme", "shadow")
    assert await evictions(sooner) == {"ended": 1}


async def test_so_does_one_that_stops_reading_a_large_result(start, cable):
    sooner = await start(database_url=cable.server_url)
    far = Database(cable.url)

    async with far.session() as reader:
        await reader.execute(NO_LIMITS.as_sql(reader.get_server_version().major, local=False))
        async with sooner.services.db.transaction() as holder:
            await lock(holder, Lock.SEQUENCER)
            large = f"""BEGIN; SELECT pg_advisory_xact_lock({Lock.SEQUENCER}, 0);
                SELECT repeat('x', 1000000) FROM generate_series(1, 500)"""
            reading = asyncio.create_task(reader.execute(large))
            await waits_for(sooner, reader, "advisory")
            cable.cut()

        async def is_evicted():
            await look_at(sooner, 0, IDLE)
            return await evictions(sooner)

        assert await eventually(is_evicted) == {"ended": 1}
        async with sooner.services.db.transaction() as tx:
            await lock(tx, Lock.SEQUENCER)
        reading.cancel()


async def test_it_has_the_usual_idle_limit_for_each_statement(sooner):
    evictor = Evictor(sooner.services.db)

    async with sooner.services.db.transaction(limits.BULK) as slow:
        connection = await driver_of(slow)
        for began in (0, IDLE, 2 * IDLE):
            statement = await freeze_in_a_statement(sooner, connection)
            await evictor.look(began)
            await evictor.look(began + IDLE - 1)
            assert await statement.fetchval() == "awake"
    assert await evictions(sooner) == {}


async def test_one_that_waits_for_a_platform_or_a_lock_is_left_to_its_own_limits(sooner):
    db = sooner.services.db

    async with db.transaction(limits.CALLING_OUT) as waiter:
        async with db.transaction(limits.CALLING_OUT) as caller:
            await lock(caller, Lock.SHOP_TOKENS)
            await waits_for(sooner, await driver_of(caller), "ClientRead")
            connection = await driver_of(waiter)
            waiting = asyncio.create_task(lock(waiter, Lock.SHOP_TOKENS))
            await waits_for(sooner, connection, "advisory")
            await look_at(sooner, 0, 3600)
        await waiting
    assert await evictions(sooner) == {}


@pytest.mark.parametrize("other", ["program", "database", "user"])
async def test_only_this_installations_sessions_are_ended(sooner, new_database, other):
    url, name, user = sooner.env["SOONER_DATABASE_URL"], "sooner", None
    match other:
        case "program":
            name = "the warehouse"
        case "database":
            url = await new_database()
        case "user":
            user = f"analyst_{await sooner.scalar('SELECT current_database()')}"
            password = urlsplit(url).password
            await sooner.sql(f"CREATE ROLE {user} LOGIN PASSWORD '{password}'")
    connection = await asyncpg.connect(url, user=user, server_settings={"application_name": name})
    await connection.execute("BEGIN")
    statement = await freeze_in_a_statement(sooner, connection)

    await look_at(sooner, 0, 3600)

    assert await statement.fetchval() == "awake"
    await connection.close()


@pytest.mark.parametrize("process", [worker.work_until_cancelled, web_server.serve_until_cancelled])
async def test_any_worker_or_web_process_does_it(namespace, start, monkeypatch, process):
    monkeypatch.setattr(evicting, "PATIENCE_SECONDS", 2)
    monkeypatch.setattr(evicting, "_LOOK_EVERY_SECONDS", 0.1)
    sooner = await start(port=free_port(), stop_notice_seconds=0)

    async with sooner.services.db.session() as frozen, going_on(process(sooner.services)):
        await frozen.execute(NO_LIMITS.as_sql(frozen.get_server_version().major, local=False))
        await frozen.execute("BEGIN")
        await frozen.prepare("SELECT")

        await eventually(frozen.is_closed)
        assert await eventually(lambda: evictions(sooner))
