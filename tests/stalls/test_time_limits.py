"""Whatever is held in PostgreSQL is let go, whoever freezes."""

import asyncio
from unittest import mock

import asyncpg
import pytest
from sqlalchemy import text

from db import database, limits
from db.database import Database, allow
from db.locks import Lock, lock
from domain.errors import Busy, DatabaseUnavailable
from tests.harness import eventually

SETTINGS = ("lock_timeout", "idle_in_transaction_session_timeout", "transaction_timeout")


async def in_force(tx):
    return [await tx.scalar(text(f"SHOW {name}")) for name in SETTINGS]


async def test_other_limits_last_for_one_transaction(start):
    db = (await start(database_pool_size=2)).services.db

    async with db.transaction(limits.ATTENDED) as tx:
        await allow(tx, limits.BULK)
        assert await in_force(tx) == ["1min", "1min", "0"]
    async with db.transaction() as tx:
        assert await in_force(tx) == ["5s", "15s", "25s"]


async def test_a_longer_limit_replaces_the_one_that_is_running(start, usual_limits):
    usual_limits(transaction=1)

    async with (await start()).services.db.transaction(limits.BULK) as tx:
        assert await tx.scalar(text("SELECT 1 FROM pg_sleep(1.2)")) == 1


async def test_a_frozen_holder_loses_its_lock_and_all_that_it_wrote(start, usual_limits):
    usual_limits(idle=1)
    sooner = await start()
    await sooner.connect()

    async def freeze_and_wake():
        async with sooner.services.db.transaction() as frozen:
            await lock(frozen, Lock.SEQUENCER)
            await frozen.execute(text("UPDATE channels SET customer = 'stale'"))
            assert await sooner.event_types("channel.") == ["channel.connected"]

    with pytest.raises(DatabaseUnavailable):
        await freeze_and_wake()
    assert (await sooner.channel())["customer"] == "acme"


async def test_the_feed_serves_what_has_a_number_while_the_sequencer_is_held(start, usual_limits):
    usual_limits(lock=0.1)
    sooner = await start()
    await sooner.connect("first")
    await sooner.events()

    async with sooner.services.db.transaction() as holder:
        await lock(holder, Lock.SEQUENCER)
        await sooner.connect("second")
        assert len(await sooner.events("channel.")) == 1
        with pytest.raises(Busy):
            async with sooner.services.db.transaction() as tx:
                await lock(tx, Lock.SEQUENCER)
    assert len(await sooner.events("channel.")) == 2


async def test_a_frozen_server_gives_every_caller_503_and_is_used_again_after(
    start, cable, monkeypatch
):
    monkeypatch.setattr(database, "_PROBE_SECONDS", 0.1)
    sooner = await start(database_url=cable.url, database_pool_size=2)
    await sooner.connect()
    # No other limit can end the wait.
    monkeypatch.setattr(database, "_GRACE_SECONDS", 3600)
    monkeypatch.setattr(database, "_POOL_TIMEOUT_SECONDS", 3600)

    with monkeypatch.context() as patch:
        patch.setattr(database, "_CONNECT_TIMEOUT_SECONDS", 0.3)
        cable.cut()
        paths = ["/v1/channels", "/v1/events", "/v1/reports/funnel"] * 10
        replies = await asyncio.wait_for(asyncio.gather(*map(sooner.api.get, paths)), 60)
    cable.mend()

    async def answers():
        return (await sooner.api.get("/v1/channels/shop")).is_success

    assert {reply.status_code for reply in replies} == {503}
    await eventually(answers)


async def test_a_connection_that_was_lost_in_silence_is_replaced(cable, usual_limits, monkeypatch):
    usual_limits(transaction=1)
    monkeypatch.setattr(database, "_GRACE_SECONDS", 0)
    db = Database(cable.url)

    async def ask():
        async with db.transaction() as tx:
            return await tx.scalar(text("SELECT 1"))

    await ask()
    cable.lose_connections()

    with pytest.raises(DatabaseUnavailable):
        await asyncio.wait_for(ask(), 60)
    assert await ask() == 1
    await db.close()


async def test_a_driver_that_a_dying_server_has_confused_is_an_outage_and_no_crash(start):
    db = (await start()).services.db
    confused = asyncpg.InternalClientError("cannot switch to state 15")

    async def ask():
        async with db.one_statement() as tx:
            with mock.patch.object(asyncpg.Connection, "prepare", side_effect=confused):
                await tx.exec_driver_sql("SELECT 'never prepared before'")

    with pytest.raises(DatabaseUnavailable):
        await ask()
