"""Skip reasons and unit prices, as 0.2.0 stored them and as they are after the upgrade."""

import json

import pytest

from tests.orders.odd import column
from tests.upgrades.test_migrations import recorded_rows, upgraded

# What was stored, and the true reason. The first of each is the step's, and the second the facts'.
REASONS = [
    ({"skip_reason": "already_shipped", "hitch": "on_hold"}, {"quantity_held": 1}, "on_hold"),
    (
        {"skip_reason": "already_shipped", "hitch": "pickup"},
        {"confirmed_delivery": "pickup"},
        "pickup",
    ),
    (
        {"skip_reason": "already_shipped", "hitch": "no_shipping"},
        {"confirmed_delivery": "none"},
        "nothing_to_ship",
    ),
    ({"skip_reason": "already_shipped", "status": "shipped"}, {}, "already_shipped"),
    ({"skip_reason": "cancelled", "status": "cancel_requested"}, {}, "cancel_requested"),
    ({"skip_reason": "handled_elsewhere"}, {"shipped_by_platform": True}, "shipped_by_platform"),
    ({"skip_reason": "handled_elsewhere"}, {"quantity_to_ship": 1}, "before_import_from"),
    ({"skip_reason": "handled_elsewhere", "status": "shipped"}, {}, "already_shipped"),
]


@pytest.fixture
def upgrade(start, new_database):
    """Upgrade the recording with more orders: copies of one of WooCommerce's, each with changes."""
    revision, rows = recorded_rows("0.2.0")
    like = next(
        row
        for row in rows["orders"]
        if row["channel"] == "woo-0" and len(row["facts"]["lines"]) == 1
    )

    async def upgrade(*changes):
        for number, change in enumerate(changes, 9000):
            row = json.loads(json.dumps(like)) | {"id": number, "platform_order_id": str(number)}
            row["facts"]["platform_order_id"] = str(number)
            payload = change(row)
            rows["orders"].append(row)
            if payload:
                body = "\\x" + json.dumps(payload).encode().hex()
                logged = {"order_id": number, "logged_at": row["first_seen_at"], "body": body}
                rows["order_payloads"].append(logged)
        sooner = await upgraded(start, await new_database(template="template0"), revision, rows)
        found = [await sooner.order(str(9000 + n)) for n in range(len(changes))]
        assert not [e for e in await sooner.events() if e["key"] in {o["key"] for o in found}]
        return sooner, found

    return upgrade


def skipped(step, facts):
    def change(row):
        status = step.get("status", "open")
        [line] = row["facts"]["lines"]
        line |= {"quantity": 1, "quantity_to_ship": 0, "quantity_shipped": 0, "quantity_held": 0}
        for name, value in facts.items():
            (line if name in line else row["facts"])[name] = value
        row["facts"] |= {"status": status, "paid": True}
        row |= {"status": status, "skip_reason": step["skip_reason"], "imported_at": None}
        row["steps"] = [{"at": row["first_seen_at"], "skip_reason": None, "status": status} | step]

    return change


async def test_each_stored_reason_becomes_the_true_one_and_nothing_is_announced(upgrade):
    _, orders = await upgrade(*(skipped(step, facts) for step, facts, _ in REASONS))

    assert [order["skip_reason"] for order in orders] == [reason for *_, reason in REASONS]


async def test_a_price_is_before_discounts_or_null(upgrade):
    def sold_for_8(row, lines=1, has_payload=False):
        [line] = row["facts"]["lines"]
        line |= {"quantity": 1, "unit_price": "8", "paid": "8.00"}
        row["facts"]["lines"] = [line | {"line_id": str(n)} for n in range(lines)]
        row["facts"]["amounts"] |= {"items": str(10 * lines), "discount": str(2 * lines)}
        items = [{"id": n, "quantity": 1, "subtotal": "10.00"} for n in range(lines)]
        return has_payload and {"line_items": items}

    def unpriced(row):
        row["facts"]["lines"][0] |= {"unit_price": "0", "paid": None}
        row["facts"]["oddities"] = ["no_price"]

    _, orders = await upgrade(
        sold_for_8, lambda row: sold_for_8(row, 2, True), lambda row: sold_for_8(row, 2), unpriced
    )

    prices = [column(order, "unit_price") for order in orders]
    assert prices == [["10.00"], ["10.00", "10.00"], [None, None], [None]]
    assert column(orders[2], "paid") == ["8.00", "8.00"]


async def test_open_orders_with_a_line_that_fits_no_product_are_found(upgrade):
    def order(status, matched):
        def change(row):
            (line,) = row["facts"]["lines"]
            row["facts"]["status"] = status
            row |= {"status": status, "products": {line["line_id"]: "mug"} if matched else {}}

        return change

    sooner, _ = await upgrade(order("open", False), order("open", True), order("shipped", False))

    assert await sooner.scalar(
        "SELECT array_agg(id) FROM orders WHERE has_unmatched AND id >= 9000"
    ) == [9000]
