"""True skip reasons and unit prices, and what the safe defaults need.

`counting_units` then gives each open order its reason by the rule itself.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"

Instant = sa.DateTime(timezone=True)
Json = dict[str, Any]

BY_HITCH = {
    "on_hold": "on_hold",
    "pickup": "pickup",
    "no_shipping": "nothing_to_ship",
    "in_other_orders": "in_other_order",
}
BY_STATUS = {
    "cancelled": "cancelled",
    "cancel_requested": "cancel_requested",
    "shipped": "already_shipped",
}
# A JSON operator would refuse a whole document for one NUL, so these search its text.
UNTRUE_REASONS = r"""
    SELECT id, steps::text, skip_reason, dormant, imported_elsewhere_at,
        facts::text ~ '"shipped_by_platform": ?true' AS by_platform
    FROM orders
    WHERE steps::text
        ~ '"handled_elsewhere"|"cancel_requested"|"already_shipped", ?"status": ?"open"'
"""
UNTRUE_PRICES = r"""
    SELECT id, platform, facts::text, body FROM orders LEFT JOIN order_payloads ON order_id = id
    WHERE (
        strpos(facts::text, '"no_price"') > 0
        OR platform = 'woocommerce' AND facts::text !~ '"discount": ?"0(\.0*)?"'
        OR platform = 'tiktok' AND facts::text ~ '"part_of": ?"'
    )
"""
CLOSE_RECEIPTS = """
    UPDATE handovers SET is_open = false FROM orders
    WHERE fate <> 'delivered' AND status IN ('shipped', 'cancelled')
        AND platform_order_id = substring(key, '[^:]*$')
        AND key = concat_ws(':', 'order', platform, nullif(scope, ''), platform_order_id)
"""
# A link that was made without the choice falls on the side that takes no stranger's order.
CHOOSE_FOR_LINKS = """
    UPDATE consents SET request = (request::jsonb || '{"portfolio_only": true}')::json
    WHERE request ->> 'customer' IS NOT NULL AND request ->> 'portfolio_only' IS NULL
        AND platform IN ('shopify', 'woocommerce') AND request ->> 'shop' IS NOT NULL
"""
# Their next run also lists the open orders that have not changed for a month.
LIST_OPEN_ORDERS = "UPDATE reconciliations SET wanted = coalesce(wanted, 'connected')"


def upgrade() -> None:
    op.add_column("channels", sa.Column("webhooks_missed_at", Instant))
    op.add_column("orders", sa.Column("buyer_dropped", sa.Boolean()))
    op.drop_index("orders_to_ship")
    to_ship = sa.text("has_units_to_ship")
    op.create_index("orders_to_ship", "orders", ["ship_by"], postgresql_where=to_ship)
    is_open: sa.Column[bool] = sa.Column(
        "is_open", sa.Boolean(), nullable=False, server_default="true"
    )
    op.add_column("handovers", is_open)
    for statement in (CLOSE_RECEIPTS, CHOOSE_FOR_LINKS, LIST_OPEN_ORDERS):
        op.get_bind().exec_driver_sql(statement)
    untaken = sa.text("fate <> 'delivered' AND is_open AND dismissed_at IS NULL")
    op.create_index("handovers_untaken", "handovers", ["position"], postgresql_where=untaken)
    op.create_table(
        "restores",
        sa.Column("is_the_one", sa.Boolean(), nullable=False, server_default="true"),
        sa.Column("place", sa.Text(), nullable=False),
        sa.Column("timeline", sa.Text()),
        sa.Column("seen_at", Instant, nullable=False),
        sa.Column("restored_at", Instant),
        sa.Column("catching_up", sa.Boolean(), nullable=False, server_default="false"),
        sa.PrimaryKeyConstraint("is_the_one", name="restores_pkey"),
    )
    for rows in _pages(UNTRUE_REASONS):
        _update("steps = $2::text::json, skip_reason = $3, dormant = $4", map(_true_reasons, rows))
    for rows in _pages(UNTRUE_PRICES):
        _update("facts = $2::text::json", map(_true_prices, rows))


def _pages(query: str) -> Iterator[list[Any]]:
    after, page = 0, f"{query} AND id > $1 ORDER BY id LIMIT 1000"
    while rows := list(op.get_bind().exec_driver_sql(page, (after,))):
        yield rows
        after = rows[-1].id


def _update(changes: str, rows: Iterator[tuple[Any, ...]]) -> None:
    op.get_bind().exec_driver_sql(f"UPDATE orders SET {changes} WHERE id = $1", list(rows))


def _true_reasons(row: Any) -> tuple[int, str, str | None, bool]:
    def true(step: Json) -> str | None:
        reason: str | None = step["skip_reason"]
        status: str = step["status"]
        if reason == "handled_elsewhere" and not row.imported_elsewhere_at:
            early = BY_STATUS.get(status, "before_import_from")
            return "shipped_by_platform" if row.by_platform else early
        if (reason, status) == ("already_shipped", "open"):
            return BY_HITCH.get(step.get("hitch") or "", "nothing_to_ship")
        return status if (reason, status) == ("cancelled", "cancel_requested") else reason

    steps = [
        {"at": step["at"], "skip_reason": true(step), "status": step["status"]}
        for step in json.loads(row.steps)
    ]
    is_early = row.skip_reason == "handled_elsewhere" and not row.imported_elsewhere_at
    reason = row.skip_reason and steps[-1]["skip_reason"]
    # So that the account's other channel, if it has no `import_from`, leaves it alone too.
    return row.id, json.dumps(steps), reason, row.dormant or is_early


def _true_prices(row: Any) -> tuple[int, str]:
    facts = json.loads(row.facts)
    for line in facts["lines"]:
        is_unknown = line.get("paid") is None and "no_price" in facts.get("oddities", ())
        is_part = row.platform == "tiktok" and line.get("part_of")
        if not Decimal(line["unit_price"]) and (is_unknown or is_part):
            line["unit_price"] = None
        elif row.platform == "woocommerce":
            _price_before_discounts(line, facts, row.body)
    return row.id, json.dumps(facts)


def _price_before_discounts(line: Json, facts: Json, payload: bytes | None) -> None:
    """WooCommerce's was after them. It stays as it is unless something shows a discount."""
    units, amounts = Decimal(line.get("exact_quantity") or line["quantity"]), facts.get("amounts")
    if not units:
        return
    before, is_discounted = None, bool(Decimal((amounts or {}).get("discount") or 0))
    with suppress(ValueError, LookupError, TypeError, ArithmeticError):
        [item] = [
            item
            for item in json.loads(payload or "")["line_items"]
            if (str(item["id"]), Decimal(str(item["quantity"]))) == (line["line_id"], units)
        ]
        before = Decimal(str(item["subtotal"]))
    if len(facts["lines"]) == 1 and amounts and amounts.get("items"):
        before = Decimal(amounts["items"])
    price = None if before is None else round(before / units, 6)
    if price != (was := Decimal(line["unit_price"])) and (is_discounted or price is not None):
        line["paid"] = line.get("paid") or str(round(was * units, 2))
        line["unit_price"] = None if price is None else str(price)
