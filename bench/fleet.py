"""A large installation, made by copying a few rows that Sooner itself has stored."""

import asyncio
from dataclasses import dataclass

import asyncpg
from sqlalchemy import Table

from db import tables

SAMPLE_SELLER, SAMPLE_SHOP = "sample-seller", "sample.myshopify.com"
ORDER_DAYS, POLL_DAYS = 30, 7
# One channel in so many is active, and one order in so many is skipped.
ACTIVE_ONE_IN, SKIPPED_ONE_IN = 6, 10
# The terms that a buyer is found by. One in 20 is a Sam.
_BUYER = (
    "CASE WHEN n % 20 = 17 THEN 'sam' ELSE 'name' || n % 500 END",
    "'smith' || n % 5000",
    "'buyer' || n || 'examplecom'",
    "'postcode' || n % 40000",
)


@dataclass(frozen=True)
class Fleet:
    db: asyncpg.Connection
    sellers: int
    shops: int
    orders: int

    async def fill(self) -> None:
        await self._channels()
        await self._orders()
        await self._polls()
        await _settle(self.db)

    async def ship(self) -> None:
        """A parcel for each order of the last week."""
        count, order = self.orders * 7 // ORDER_DAYS, "(SELECT max(id) FROM orders) - n"
        await _copy(self.db, tables.order_writers, count, "true", order_id=order)
        await _copy(
            self.db,
            tables.shipments,
            count,
            "true",
            key="'parcel-' || n",
            order_id=order,
            tracking_number="'1Z' || n",
            created_at=f"now() - interval '{ORDER_DAYS} days' * n / {self.orders}",
        )
        await _settle(self.db)

    async def list_goods(self) -> None:
        """Each shop lists 100 goods, of which 90 are among 10,000 products."""
        found = """json_build_object(
            'listing_id', n::text, 'variation_id', NULL, 'sole_variation', false,
            'sku', 'SKU-' || p, 'title', 'Stoneware mug ' || md5(p::text), 'budget', 'shopify')"""
        await self.db.execute(f"""
            INSERT INTO figures (product, on_hand, counted_at)
            SELECT 'product-' || n, 5, now() FROM generate_series(0, 9999) n;
            INSERT INTO shared_items (product, sku)
            SELECT 'product-' || n, 'SKU-' || n FROM generate_series(0, 9999) n;
            INSERT INTO inventory_channels (channel, checked_at)
            SELECT 'shop-' || s, now() FROM generate_series(1, {self.shops}) s;
            INSERT INTO listings (channel, id, found, listing_id, budget, batch, takes_zero,
                sells_past_zero, likelihood, sku, product, should_show, shows)
            SELECT 'shop-' || s, n || '/', {found}, n::text, 'shopify', '', true, false, 0,
                'SKU-' || p, CASE WHEN n <= 90 THEN 'product-' || p END, 5, 5
            FROM generate_series(1, {self.shops}) s, generate_series(1, 100) n,
                LATERAL (SELECT CASE WHEN n <= 10 THEN n ELSE (s * 100 + n) % 10000 END p) it""")
        await _settle(self.db)

    async def fall_behind(self) -> None:
        """Every channel is overdue, as after an outage."""
        await self.db.execute("""
            UPDATE channels SET next_poll_at = next_poll_at - interval '1 day',
                                last_polled_at = last_polled_at - interval '1 day'""")

    async def _channels(self) -> None:
        long_ago = "now() - interval '1 year'"
        await _copy(
            self.db,
            tables.channels,
            self.sellers,
            f"key = '{SAMPLE_SELLER}'",
            key="'seller-' || n",
            customer="'customer-' || n / 2",
            connected_at=long_ago,
            last_order_at=f"CASE WHEN n % {ACTIVE_ONE_IN} = 0 THEN now() ELSE {long_ago} END",
            next_poll_at="now() + interval '1 hour'",
        )
        await _copy(
            self.db,
            tables.channels,
            self.shops,
            f"key = '{SAMPLE_SHOP}'",
            key="'shop-' || n",
            customer="'customer-' || n",
            shop="'shop-' || n || '.myshopify.com'",
        )
        await _copy(
            self.db,
            tables.reconciliations,
            self.shops,
            f"channel = '{SAMPLE_SHOP}'",
            channel="'shop-' || n",
        )

    async def _orders(self) -> None:
        at = f"now() - interval '{ORDER_DAYS} days' * (1 - n::float / {self.orders})"
        seller = f"'seller-' || {ACTIVE_ONE_IN} * (1 + n % {self.sellers // ACTIVE_ONE_IN})"
        skipped, key = f"n % {SKIPPED_ONE_IN} = 0", "'order:ebay:order-' || n"
        head = await self.db.fetchval("SELECT max(position) FROM events")
        await _copy(
            self.db,
            tables.orders,
            self.orders,
            "imported_at IS NOT NULL",
            platform_order_id="'order-' || n",
            channel=seller,
            seen_by=f"ARRAY[{seller}]",
            first_seen_at=at,
            platform_order_created_at=at,
            skip_reason=f"CASE WHEN {skipped} THEN 'not_in_portfolio' END",
            imported_at=f"CASE WHEN NOT {skipped} THEN {at} END",
            tier="(ARRAY['active', 'active', 'quiet'])[1 + n % 3]",
            found_by="(ARRAY['schedule', 'visit', 'reconcile'])[1 + n % 7 % 3]",
            wait_seconds="random() * random() * 8000",
            wait_counts=f"NOT {skipped}",
            buyer="md5(n::text)",
            number="(1000 + n % 5000)::text",
            terms=f"ARRAY[{', '.join(map(_hashed, _BUYER))}]",
        )
        await _copy(
            self.db,
            tables.events,
            self.orders,
            f"type = 'order.imported' AND NOT {skipped}",
            position=f"{head} + n",
            key=key,
            channel=seller,
            occurred_at=at,
        )
        await _copy(
            self.db,
            tables.handovers,
            self.orders,
            f"NOT {skipped}",
            position=f"{head} + n",
            key=key,
            first_seen_at=at,
            imported_at=at,
            at=at,
        )

    async def _polls(self) -> None:
        # In the order of time, as they would have been written. Quiet ones are hourly all day.
        await self.db.execute(f"""
            INSERT INTO polls (channel, started_at, found_by, outcome, gap_seconds)
            SELECT 'seller-' || n,
                   now() - interval '15 min' * (quarter + 1 - n::float / {self.sellers}),
                   'schedule', 'polled',
                   random() + CASE WHEN n % {ACTIVE_ONE_IN} = 0 THEN 900 ELSE 3600 END
            FROM generate_series({POLL_DAYS * 96} - 1, 0, -1) quarter,
                 LATERAL generate_series(1 + 0 * quarter, {self.sellers}) n
            WHERE n % {ACTIVE_ONE_IN} = 0 OR (n + quarter) % 4 = 0""")


async def keep_webhooks(db: asyncpg.Connection, count: int) -> None:
    """Rows and their events, as if the one product webhook so far had come that often in a day."""
    at = f"now() - interval '1 day' * (1 - n::float / {count})"
    while await db.fetchval("SELECT count(*) FROM events WHERE position IS NULL"):
        await asyncio.sleep(0.2)
    head = await db.fetchval("SELECT max(position) FROM events")
    shop = "'shop-' || n % 200 || '.myshopify.com'"
    await _copy(
        db,
        tables.inbox,
        count,
        "true",
        shop=shop,
        delivery_id="gen_random_uuid()",
        received_at=at,
        settled_at=at,
    )
    await _copy(
        db, tables.events, count, "type = 'product.updated'", position=f"{head} + n", occurred_at=at
    )
    await _settle(db)


def _hashed(term: str) -> str:
    """As `domain.reporting.searching` does it, in SQL."""
    return f"('x' || left(encode(sha256(({term})::bytea), 'hex'), 16))::bit(64)::bigint"


async def _settle(db: asyncpg.Connection) -> None:
    await db.execute("VACUUM ANALYZE")
    await db.execute("CHECKPOINT")


async def _copy(
    db: asyncpg.Connection, table: Table, count: int, sample: str, **changed: str
) -> None:
    """The conditions and the changes are SQL, in which `n` counts the copies."""
    values = {c.name: changed.get(c.name, f'"{c.name}"') for c in table.c if not c.identity}
    copied = await db.execute(f"""
        INSERT INTO {table.name} ({", ".join(f'"{name}"' for name in values)})
        SELECT {", ".join(values.values())}
        FROM {table.name}, generate_series(1, {count}) n WHERE {sample}""")
    if copied == "INSERT 0 0":
        raise SystemExit(f"There is no sample in {table.name}.")
