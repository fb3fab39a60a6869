import asyncio
import json
from copy import deepcopy
from datetime import timedelta
from unittest import mock

import pytest

from simulator.ebay.orders import Item, Sale, timestamp
from tests.harness import instant, shared_data

MUG = {"product": "mug", "sku": "MUG-BLUE"}
BELL = Item(listing_id="999", sku=None, title="Bicycle bell")


@pytest.fixture
async def sooner(sooner):
    await sooner.connect(portfolio_only=True)
    await sooner.set_portfolio(MUG)
    await sooner.poll()
    return sooner


async def verdict(sooner, sale):
    order = await sooner.order(sale)
    assert order["imported"] == (order["skip_reason"] is None) == bool(order["created_at"])
    return order["skip_reason"], order["status"]


async def test_an_order_is_imported_with_all_that_shipping_needs(sooner, ebay):
    sale = ebay.sell("shop", Item(quantity=3), BELL)
    sale.payload["buyerCheckoutNotes"] = "Leave it\nat the door"

    await sooner.poll()

    order = await sooner.order(sale)
    assert (order["channel"], order["imported"], order["found_by"]) == ("shop", True, "schedule")
    assert (order["total"], order["currency"]) == ("53.50", "USD")
    assert instant(order["platform_order_created_at"]) == sale.created_at
    assert instant(order["ship_by"]) == sale.created_at + timedelta(days=2)
    assert (order["ship_to"]["line1"], order["shipping_service"]) == (
        "1 Example Street",
        "USPSParcel",
    )
    assert order["buyer_note"] == "Leave it\nat the door"
    assert [
        (line["product"], line["sku"], line["quantity_to_ship"], line["unit_price"])
        for line in order["lines"]
    ] == [("mug", "MUG-BLUE", 3, "12.50"), (None, None, 0, "12.50")]
    [event] = await sooner.events()
    assert (event["type"], event["key"]) == ("order.imported", f"order:ebay:{sale.order_id}")
    assert event["data"] == order


async def test_a_copy_that_changes_nothing_writes_no_event(sooner, ebay):
    sale = ebay.sell("shop")
    await sooner.poll()

    await sooner.poll()
    sale.change(ebay.now(), salesRecordReference="touched")
    # eBay withholds the email after two weeks.
    del sale.payload["fulfillmentStartInstructions"][0]["shippingStep"]["shipTo"]["email"]
    await sooner.poll()
    await sooner.set_portfolio(MUG)

    assert await sooner.event_types() == ["order.imported"]
    assert (await sooner.order(sale))["ship_to"]["email"] == "buyer1@members.example.com"


async def test_an_account_connected_many_times_imports_each_order_once(sooner, ebay):
    twins = [f"twin-{n}" for n in range(5)]
    for key in twins:
        await sooner.connect(key, seller="shop")
    for _ in range(40):
        ebay.sell("shop")

    results = await asyncio.gather(*(sooner.poll(key) for key in ["shop", "shop", *twins]))

    assert sum(result.orders_imported for result in results) == 40
    assert (len(await sooner.orders()), len(await sooner.events())) == (40, 40)


async def test_a_second_connection_can_claim_an_order_that_the_first_left_out(sooner, ebay):
    await sooner.connect("twin", seller="shop", portfolio_only=True)
    sale = ebay.sell("shop", BELL)
    await sooner.poll()
    await sooner.poll("twin")

    await sooner.set_portfolio({"product": "bell", "listing_id": "999"}, key="twin")
    await sooner.refetch("twin")
    await sooner.call("DELETE", "/v1/channels/twin")
    sale.cancel(ebay.now())
    await sooner.poll()

    assert (await sooner.order(sale))["channel"] == "twin"
    assert await sooner.event_types() == ["order.imported", "order.cancelled"]


async def test_the_order_and_its_event_are_one_transaction(sooner, ebay):
    ebay.sell("shop")

    with mock.patch("db.outbox.events.append", side_effect=KeyError), pytest.raises(KeyError):
        await sooner.poll()

    assert await sooner.orders() == []
    assert (await sooner.poll()).orders_imported == 1


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda s, at: s.cancel(at), ("cancelled", "cancelled")),
        (
            lambda s, at: s.change(at, orderPaymentStatus="FULLY_REFUNDED"),
            ("cancelled", "cancelled"),
        ),
        (lambda s, at: s.set_cancel_state(at, "IN_PROGRESS"), ("cancel_requested",) * 2),
        (lambda s, at: s.change(at, orderPaymentStatus="PENDING"), ("unpaid", "open")),
        (lambda s, at: s.ship(at), ("already_shipped", "shipped")),
        (lambda s, at: s.ship(at, lines=[0]), ("already_shipped", "open")),
        (lambda s, at: s.payload["lineItems"].pop(0), ("not_in_portfolio", "open")),
        (
            lambda s, at: s.change(
                at,
                fulfillmentStartInstructions=[{"fulfillmentInstructionsType": "FULFILLED_BY_EBAY"}],
            ),
            ("shipped_by_platform", "open"),
        ),
    ],
)
async def test_an_order_not_to_ship_is_stored_with_its_reason(sooner, ebay, change, expected):
    sale = ebay.sell("shop", Item(), BELL)
    change(sale, ebay.now())

    await sooner.poll()

    assert await verdict(sooner, sale) == expected
    assert await sooner.events() == []


async def test_an_order_is_imported_once_paid_or_once_its_cancellation_is_declined(sooner, ebay):
    unpaid, contested = ebay.sell("shop", paid=False), ebay.sell("shop")
    contested.set_cancel_state(ebay.now(), "IN_PROGRESS")
    assert (await sooner.poll()).orders_imported == 0

    unpaid.pay(ebay.now())
    contested.set_cancel_state(ebay.now(), "NONE_REQUESTED")
    await sooner.poll()

    assert await verdict(sooner, unpaid) == await verdict(sooner, contested) == (None, "open")
    assert await sooner.event_types() == ["order.imported"] * 2


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("PUT", "/portfolio/bell", {"listing_id": "999"}),
        ("PUT", "/portfolio", {"items": [{"product": "bell", "listing_id": 999}]}),
        ("PATCH", "", {"portfolio_only": False}),
    ],
)
async def test_a_wider_portfolio_fetches_and_imports_the_open_order_alone(
    sooner, ebay, method, path, body
):
    waiting, cancelled = ebay.sell("shop", BELL), ebay.sell("shop", BELL)
    cancelled.cancel(ebay.now())
    await sooner.poll()
    calls = len(ebay.calls)

    await sooner.call(method, f"/v1/channels/shop{path}", body)

    assert await verdict(sooner, waiting) == ("being_fetched", "open")
    await sooner.refetch()

    assert await verdict(sooner, waiting) == (None, "open")
    assert await sooner.event_types() == ["order.imported"]
    assert len(ebay.calls) == calls + 1


async def test_a_portfolio_change_that_races_a_poll_loses_no_order(sooner, ebay):
    for number in range(15):
        ebay.sell("shop", Item(sku=f"SKU-{number}", listing_id=str(number)))
        path = f"/v1/channels/shop/portfolio/product-{number}"
        added = []

        async def add_while_ebay_answers(_call, path=path, sku=f"SKU-{number}", added=added):
            added.append(asyncio.create_task(sooner.call("PUT", path, {"sku": sku})))

        ebay.before_reply = add_while_ebay_answers
        await sooner.poll()
        await asyncio.gather(*added)
        ebay.before_reply = None
        await sooner.refetch()

        assert await sooner.orders(imported=False) == []


async def test_an_import_and_its_products_are_never_taken_back(sooner, ebay):
    sale = ebay.sell("shop")
    await sooner.poll()

    await sooner.set_portfolio()
    for change in ("IN_PROGRESS", "CANCELED"):
        sale.set_cancel_state(ebay.now(), change)
        await sooner.poll()

    assert await verdict(sooner, sale) == (None, "cancelled")
    assert (await sooner.order(sale))["lines"][0]["product"] == "mug"
    assert await sooner.event_types() == ["order.imported", "order.updated", "order.cancelled"]


async def test_shipping_updates_what_is_left_to_ship(sooner, ebay):
    sale = ebay.sell("shop", Item(), Item(quantity=2))
    await sooner.poll()

    for lines in ([0], [1]):
        sale.ship(ebay.now(), lines)
        await sooner.poll()

    assert [
        (event["data"]["status"], [line["quantity_to_ship"] for line in event["data"]["lines"]])
        for event in await sooner.events()
    ] == [("open", [1, 2]), ("open", [0, 2]), ("shipped", [0, 0])]


async def test_an_older_copy_never_overwrites_a_newer_one(sooner, ebay):
    sale = ebay.sell("shop", ago=timedelta(minutes=1))
    old_copy = deepcopy(sale.payload)
    sale.cancel(ebay.now())
    await sooner.poll()

    sale.payload = old_copy
    await sooner.poll()

    assert await verdict(sooner, sale) == ("cancelled", "cancelled")
    assert (await sooner.get("/v1/reports/calls"))["gates"]["order_copies"] == {"older_copy": 1}


async def test_an_unreadable_order_is_recorded_and_blocks_no_other(sooner, ebay):
    broken, nameless, good = (ebay.sell("shop") for _ in range(3))
    lines = broken.payload["lineItems"]
    broken.payload["lineItems"] = "rubbish"
    del nameless.payload["orderId"]

    await sooner.poll()
    await sooner.poll()

    assert await verdict(sooner, good) == (None, "open")
    assert len(await sooner.orders(skip_reason="unreadable")) == 2
    broken.change(ebay.now(), lineItems=lines)
    await sooner.poll()
    assert await verdict(sooner, broken) == (None, "open")


async def test_a_stored_copy_is_not_imported_once_a_later_one_was_unreadable(sooner, ebay):
    sale = ebay.sell("shop", BELL)
    await sooner.poll()
    sale.change(ebay.now(), cancelStatus="CANCELED")
    await sooner.poll()

    await sooner.patch(portfolio_only=False)

    assert await verdict(sooner, sale) == ("unreadable", "open")


async def test_awkward_text_is_kept_as_text(sooner, ebay):
    title = "nul\0 '); DROP TABLE orders; -- 日本語 🎁"
    sale = ebay.sell("shop", Item(title=title), Item(sku="A\0B", listing_id="1\0"))

    await sooner.poll()

    assert (await sooner.order(sale))["lines"][0]["title"] == title
    assert (await sooner.events())[0]["data"]["lines"][1]["sku"] == "A\0B"


async def test_the_official_samples_come_through_a_poll(sooner, ebay):
    await sooner.patch(portfolio_only=False, import_from="2010-01-01T00:00:00Z")
    for name in ("masked", "cancelled"):
        for payload in json.loads(shared_data(f"ebay/getorders_sample_{name}.json").read_text())[
            "orders"
        ]:
            payload["lastModifiedDate"] = timestamp(now := ebay.now())
            ebay.sales["shop"].append(Sale(payload["orderId"], "shop", now, now, payload))

    await sooner.poll()

    assert sorted(str(o["skip_reason"]) for o in await sooner.orders()) == ["None"] * 5 + [
        "cancelled"
    ]
    placed = [event["data"]["platform_order_created_at"] for event in await sooner.events()]
    assert placed == sorted(placed)
