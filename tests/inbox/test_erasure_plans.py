"""An erasure holds its shop's locks and its lane, so it must not read everybody else's rows."""

import re
from contextlib import contextmanager

import pytest
from sqlalchemy import Engine, event

from simulator.shopify.goods import Buyer, Product

OTHER_SHOPS = (
    """INSERT INTO orders (platform_order_id, platform, scope, channel, seen_by, first_seen_at,
                           status, products, imported_at, steps, wait_counts, dormant, buyer)
       SELECT n, 'shopify', 'shop-' || n % 500, 'other', '{}', now(),
              'shipped', '[]', now(), '[]', false, false, n
       FROM generate_series(1, 10000) n""",
    """INSERT INTO events (type, key, channel, occurred_at, data)
       SELECT kind || '.updated', kind || ':' || n, 'shop-' || n % 500, now(), '{}'
       FROM generate_series(1, 5000) n, unnest(ARRAY['order', 'product']) kind""",
    """INSERT INTO inbox (platform, shop, delivery_id, topic, resource, triggered_at, received_at,
                          body, lane, state, settled_at)
       SELECT 'shopify', 'shop-' || n % 500, n, 'orders/create', 'order:' || n, now(), now(),
              '{}', 0, 'done', now()
       FROM generate_series(1, 10000) n""",
    "ANALYZE",
)


@contextmanager
def statements():
    made = []

    def note(_connection, _cursor, statement, values, _context, many):
        if not many and statement.lstrip().startswith(("SELECT", "UPDATE", "DELETE")):
            made.append((statement, values))

    event.listen(Engine, "before_cursor_execute", note)
    try:
        yield made
    finally:
        event.remove(Engine, "before_cursor_execute", note)


@pytest.mark.parametrize("erased", ["shop", "shop's buyer", "seller", "seller's buyer"])
async def test_an_erasure_reads_no_large_table_whole(sooner, shop, ebay, erased):
    await sooner.connect_shop()
    await sooner.connect_shop("other")
    await sooner.deliver(shop.add(Product()), shop.place(shop.order(buyer=(buyer := Buyer()))))
    ebay.sell("seller")
    await sooner.connect("seller")
    await sooner.poll("seller")
    await sooner.sql(
        "UPDATE channels SET account_id = :id WHERE key = 'seller'",
        id=ebay.user("seller")["userId"],
    )
    for statement in OTHER_SHOPS:
        await sooner.sql(statement)
    requests = {
        "shop": shop.redact,
        "shop's buyer": lambda: shop.redact_buyer(buyer),
        "seller": lambda: ebay.delete_account("seller"),
        "seller's buyer": lambda: ebay.delete_account("buyer_1"),
    }
    await sooner.send(requests[erased]())

    with statements() as made:
        await sooner.drain()

    [met] = await sooner.sql("SELECT channels, platform_order_ids FROM privacy_requests")
    assert met.platform_order_ids if "buyer" in erased else met.channels == [erased]
    read_whole = []
    async with sooner.services.db.transaction() as tx:
        for statement, values in made:
            plan = "\n".join((await tx.exec_driver_sql(f"EXPLAIN {statement}", values)).scalars())
            if re.search(r"Seq Scan on (orders|events|inbox)\b", plan):
                read_whole.append(plan)
    assert not read_whole, "\n\n".join(read_whole)
