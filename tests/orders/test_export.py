import csv
import io
from datetime import timedelta
from decimal import Decimal

import pytest

from cli import exports
from db.sales import order_rows
from domain.errors import DatabaseUnavailable
from simulator.ebay.orders import Item
from simulator.woocommerce.goods import Line, Order, Product
from tests.harness import ago


async def exported(sooner, *options):
    result = await sooner.command("export", "orders", "-", *options)
    assert result.exit_code == 0, result.output
    return list(csv.DictReader(io.StringIO(result.stdout)))


async def test_the_list_and_the_export_take_the_same_filters(sooner, ebay, shop):
    await sooner.connect("seller", customer="zed")
    await sooner.connect_shop()
    old, unpaid = ebay.sell("seller", ago=timedelta(days=1)), ebay.sell("seller", paid=False)
    await sooner.poll("seller")
    await sooner.deliver(shop.place(new := shop.order()))
    imported_at = (await sooner.order(new))["created_at"]
    expected = [
        ({"customer": "zed"}, [old, unpaid]),
        ({"platform": "shopify"}, [new]),
        ({"placed_from": old.created_at.isoformat(), "customer": "zed"}, [old, unpaid]),
        ({"placed_to": old.created_at.isoformat()}, []),
        ({"placed_from": f"{ago(days=1):%F}", "placed_to": f"{ago():%F}"}, [old]),
        ({"imported_from": imported_at}, [new]),
        ({"imported_to": imported_at}, [old]),
        ({"skip_reason": "unpaid"}, [unpaid]),
    ]

    for query, orders in expected:
        options = [f"--{name.replace('_', '-')}={value}" for name, value in query.items()]
        for found in (await sooner.orders(**query), await exported(sooner, *options)):
            assert {o["platform_order_id"] for o in found} == {o.order_id for o in orders}, query
    [row] = await exported(sooner, "--placed-from=yesterday", "--placed-to=today", "--imported")
    assert (row["key"], row["customer"]) == (f"order:ebay:{old.order_id}", "zed")


async def test_an_orders_customer_is_its_channels_present_one(sooner, ebay):
    await sooner.connect()
    sale = ebay.sell("shop")
    await sooner.poll()

    await sooner.patch(customer="zed")
    await sooner.poll()

    assert (await sooner.order(sale))["customer"] == "zed"
    assert await sooner.event_types() == ["order.imported"]


@pytest.mark.parametrize(
    "query",
    [{"platform": "ebey"}, {"placed_from": "2026-02-02", "placed_to": "2026-02-01"}],
    ids=str,
)
async def test_a_slip_is_refused_and_not_answered_with_nothing(sooner, query):
    assert (await sooner.api.get("/v1/orders", params=query)).status_code == 422


async def test_each_line_is_a_row_and_every_money_column_can_be_summed(sooner, ebay, monkeypatch):
    monkeypatch.setattr(exports, "_AT_ONCE", 2)
    await sooner.connect()
    for _ in range(5):
        ebay.sell("shop", Item(quantity=2), Item(sku="JUG"))
    ebay.sell("shop").payload["lineItems"] = None
    await sooner.poll()

    rows = await exported(sooner)

    sums = [sum(Decimal(row[name] or 0) for row in rows) for name in ("paid", "total")]
    assert (len(rows), sums) == (11, [Decimal("187.50"), Decimal("205.00")])


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+1", "@SUM(A1)", "\uff1d1+1"])
async def test_a_formula_stays_text(sooner, stand_ins, text):
    await sooner.connect_woo()
    line = Line(Product(name=f" {text}", sku=text, price="-2.00"), meta={text: "x"})
    stand_ins.woocommerce.shop("shop").place(Order([line], street=text, note=f'{text}\n"b";\0'))
    await sooner.poll()

    [row] = await exported(sooner)

    assert (row["sku"], row["ship_to_line1"], row["title"]) == (f"'{text}", f"'{text}", f"' {text}")
    assert (row["options"], row["buyer_note"]) == (f"'{text}: x", f'\'{text}\n"b";')
    assert row["paid"] == "-2.00"


async def test_a_failed_export_leaves_the_earlier_file(sooner, tmp_path, monkeypatch):
    (folder := tmp_path / "out").mkdir()
    await sooner.command("export", "orders", path := folder / "orders.csv", "--excel")
    whole = path.read_bytes()

    async def fail(*_):
        raise DatabaseUnavailable("PostgreSQL is not available.")

    monkeypatch.setattr(order_rows, "undecoded", fail)
    result = await sooner.command("export", "orders", path)

    assert (result.exit_code, list(folder.iterdir())) == (1, [path])
    assert path.read_bytes() == whole
    assert whole.startswith(b'\xef\xbb\xbf"key"')
