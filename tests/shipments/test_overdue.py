"""An order with units left, or a parcel that its platform lacks, stays in trouble."""

import pytest

from tests.harness import ago
from tests.shipments.helpers import OTHER_NUMBER, OnEbay


async def age(sooner, days):
    moved = f"- interval '{days} days'"
    await sooner.sql(f"UPDATE shipments SET since = since {moved}, created_at = created_at {moved}")
    names = ("ship_by", "found_at", "imported_at", "platform_order_created_at")
    await sooner.sql(f"UPDATE orders SET {', '.join(f'{n} = {n} {moved}' for n in names)}")


@pytest.mark.parametrize("sold", ["ebay", "shopify", "woo notes", "tiktok"], indirect=True)
async def test_an_order_is_overdue_on_every_platform_until_its_last_unit_has_gone(sooner, sold):
    assert await sold.ship("first", units={"MUG": 2}) == "confirmed"
    assert await sooner.findings("orders_unshipped") == []

    await age(sooner, 60)

    [alert] = await sooner.findings("orders_unshipped")
    assert sold.order.order_id in alert
    await sold.put("second", OTHER_NUMBER)
    assert await sooner.findings("orders_unshipped") == []


async def test_a_failed_shipment_is_alerted_for_as_long_as_its_order_is_open(sooner):
    sold = await OnEbay(sooner).place()
    await sold.put()
    sold.refund_the_jug()
    assert await sold.work() == "failed: lines_changed"

    await age(sooner, 60)
    assert len(await sooner.findings("shipments_failed")) == 1

    sold.ship_as_seller()
    await sold.fetch()
    assert await sooner.findings("shipments_failed") == []


async def test_a_retry_does_not_make_a_late_shipment_young(sooner):
    sold = await OnEbay(sooner).place()
    await sold.put()
    await sooner.sql("UPDATE shipments SET since = :at, created_at = :at", at=ago(hours=2))

    await sooner.call("POST", "/v1/shipments/parcel/retry")

    assert len(await sooner.findings("shipments_waiting")) == 1
