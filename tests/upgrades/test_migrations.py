import asyncio
import json
from collections import defaultdict
from contextlib import asynccontextmanager

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from db import key_rotation, recounts, schema
from db.database import Database
from db.tables import metadata
from tests.harness import ago
from tests.inventory.helpers import Wholesaler
from tests.upgrades import recordings

DESCRIBE = """
    SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' AND tablename <> 'alembic_version'
    UNION ALL
    SELECT conname || ' ' || pg_get_constraintdef(oid) FROM pg_constraint
    WHERE connamespace = 'public'::regnamespace AND conname NOT LIKE 'alembic%'
    UNION ALL
    SELECT concat_ws(' ', table_name, column_name, udt_name, collation_name, column_default)
    FROM information_schema.columns
    WHERE table_schema = 'public' AND table_name <> 'alembic_version'
"""


async def test_the_migrations_add_up_to_the_declared_tables(start, new_database):
    migrated = await start()
    declared = await start(database_url=await new_database(template="template0"))
    async with declared.services.db.transaction() as tx:
        await tx.run_sync(metadata.create_all)

    async with migrated.services.db.transaction() as tx:
        differences = await tx.run_sync(
            lambda connection: compare_metadata(MigrationContext.configure(connection), metadata)
        )

    # It takes PostgreSQL's line breaks in this one's expression for a difference.
    assert [each for each in differences if "listings_in_turn" not in str(each)] == []
    # Alembic does not compare checks, collations or the conditions of partial indexes.
    assert set(await migrated.sql(DESCRIBE)) == set(await declared.sql(DESCRIBE))


async def test_two_processes_may_migrate_at_once(new_database):
    url = await new_database(template="template0")
    one, other = Database(url), Database(url)

    await asyncio.gather(schema.migrate(one), schema.migrate(other))

    async with one.transaction() as tx:
        assert await schema.is_current(tx)
    await asyncio.gather(one.close(), other.close())


@asynccontextmanager
async def opened(url):
    db = Database(url)
    try:
        yield db
    finally:
        await db.close()


async def fill(db, rows):
    """Those of the tables and columns that the database has so far, and that are still empty."""
    async with db.transaction() as tx:
        for table, its_rows in rows.items():
            if await tx.scalar(text(f"SELECT to_regclass('{table}')")) is None:
                continue
            if not await tx.scalar(text(f"SELECT count(*) FROM {table}")):
                await tx.execute(
                    text(f"""INSERT INTO {table} OVERRIDING SYSTEM VALUE
                             SELECT * FROM json_populate_recordset(NULL::{table}, :rows)"""),
                    {"rows": json.dumps(its_rows)},
                )
                if isinstance(its_rows[0].get("id"), int):
                    counter = f"pg_get_serial_sequence('{table}', 'id')"
                    await tx.execute(text(f"SELECT setval({counter}, max(id)) FROM {table}"))


def recorded_rows(version):
    first, *lines = recordings.lines(version, "rows.jsonl")
    rows = defaultdict(list)
    for line in lines:
        rows[line["table"]].append(line["row"])
    return first["revision"], rows


def holds(now, then):
    """A later version may add a field, and may not lose or change one."""
    if isinstance(then, dict):
        return all(name in now and holds(now[name], value) for name, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


# 0.2.0 had these as still to ship: another supplier's tea, and goods that had left.
TEA = {"TEA": {"quantity_to_ship": 0}}
GONE = {sku: {"quantity_to_ship": 0, "quantity_shipped": n} for sku, n in (("MUG", 3), ("JUG", 1))}
CORRECTED = {"0.2.0": {"577000000000000010": TEA, "165": TEA | GONE, "175": TEA | GONE}}


async def assert_answers_as_recorded(sooner, version):
    then, corrected = defaultdict(list), CORRECTED.get(version, {})
    for answer in recordings.lines(version, "answers.jsonl"):
        then[answer["path"]].append(answer["item"])
    for order in then["/v1/orders"]:
        if right := corrected.get(order["platform_order_id"]):
            order["lines"] = [line | right.get(line["sku"], {}) for line in order["lines"]]
    news = [o for id_ in corrected for o in then["/v1/orders"] if o["platform_order_id"] == id_]
    then["/v1/events"] += [{"type": "order.updated", "data": order} for order in news]
    for path in recordings.LISTS:
        assert then[path]
        assert holds((await sooner.get(path, limit=1000))["items"], then[path]), path


async def upgraded(start, url, revision, rows):
    async with opened(url) as db:
        await schema.migrate(db, revision)
        await fill(db, rows)
        await schema.migrate(db)
    return await start(database_url=url, secret_key=recordings.SECRET_KEY)


async def test_what_was_available_still_is_and_no_listing_rises(start, new_database):
    revision, rows = recorded_rows("0.2.0")
    available = {
        figure["product"]: figure["quantity"]
        - sum(
            sale["units"]
            for sale in rows["units_sold"]
            if sale["product"] == figure["product"] and sale["imported_at"] > figure["as_of"]
        )
        for figure in rows["figures"]
    }
    us = Wholesaler(await upgraded(start, await new_database(template="template0"), revision, rows))

    async with us.sooner.services.db.transaction() as tx:
        await recounts.for_products(
            tx, [(recounts.Trigger.COUNT, p, None) for p in available], ago()
        )
    await us.recount()

    stock = (await us.sooner.get("/v1/inventory"))["items"]
    assert {each["product"]: each["available"] for each in stock} == available
    assert set(await us.sooner.sql("SELECT channel, id, should_show FROM listings")) == {
        (each["channel"], each["id"], each["should_show"]) for each in rows["listings"]
    }


@pytest.mark.parametrize("version", recordings.versions())
async def test_what_a_version_stored_opens_whole_and_its_work_goes_on(start, new_database, version):
    revision, rows = recorded_rows(version)

    sooner = await upgraded(start, await new_database(template="template0"), revision, rows)

    await assert_answers_as_recorded(sooner, version)
    assert len((await sooner.get("/v1/channels"))["items"]) == len(rows["channels"])
    assert len((await sooner.get("/v1/monitors"))["items"]) == len(rows["monitors"])
    assert await key_rotation.reseal(sooner.services.db, sooner.services.cipher) == (0, {})
    orders, pending = await sooner.orders(), await sooner.rows(state="pending")
    await sooner.drain()
    assert pending
    assert {row["state"] for row in await sooner.rows()} == {"done"}
    assert len(await sooner.orders()) == len(orders) + 1
    assert (await sooner.poll("seller-1")).outcome == "polled"


async def test_each_migration_runs_on_filled_tables(start, new_database):
    version = recordings.versions()[0]
    url, (last, rows) = await new_database(template="template0"), recorded_rows(version)
    async with opened(url) as db:
        for number in range(1, int(last) + 1):
            await schema.migrate(db, f"{number:04}")
            await fill(db, rows)
        await schema.migrate(db)

    sooner = await start(database_url=url, secret_key=recordings.SECRET_KEY)

    await assert_answers_as_recorded(sooner, version)
    weights = await sooner.sql("SELECT order_weight FROM channels WHERE last_order_at IS NOT NULL")
    assert min(weight for (weight,) in weights) >= 1
