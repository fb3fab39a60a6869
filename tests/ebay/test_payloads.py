import json
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from domain.orders import Status
from marketplaces.ebay.orders import read_order
from simulator.ebay.orders import Item, new_sale
from tests.harness import shared_data

NOW = datetime(2026, 6, 1, tzinfo=UTC)


def payload(*items, **changes):
    return new_sale(1, "shop", items or [Item()], NOW, paid=True).payload | changes


def read(*items, **changes):
    return read_order(payload(*items, **changes), NOW).order


def official(name):
    orders = json.loads(shared_data(f"ebay/{name}").read_text())["orders"]
    return [read_order(order, NOW).order for order in orders]


def test_the_official_masked_sample():
    variations, no_sku, _, _, forwarded = orders = official("getorders_sample_masked.json")

    assert all(order.shippable for order in orders)
    assert [(line.quantity, line.unit_price) for line in variations.lines] == [
        (1, 1),
        (2, 1),
        (3, 1),
    ]
    assert variations.ship_by == datetime(2020, 7, 1, 6, 59, 59, tzinfo=UTC)
    assert (no_sku.lines[0].sku, no_sku.lines[0].unit_price) == (None, Decimal("1.1"))
    # The parcel goes to eBay's hub, not to the buyer in Australia.
    assert (forwarded.ship_to.country, forwarded.total) == ("US", Decimal("354.19"))
    assert forwarded.ship_to.reference


def test_the_official_cancelled_sample():
    [order] = official("getorders_sample_cancelled.json")

    assert (order.status, order.lines[0].quantity_to_ship) == (Status.CANCELLED, 0)
    assert (order.total, order.currency) == (Decimal("10.63"), "USD")
    assert (order.ship_to.city, order.ship_to.phone, order.ship_to.state) == ("Mülheim", None, None)
    assert (order.paid_at - order.placed_at).days == 3


@pytest.mark.parametrize(
    ("cost", "quantity", "unit_price"),
    [("0.3", 3, "0.10"), ("35.0", 1, "35.00"), ("10", 3, "3.3333"), ("1200", 2, "600.00")],
)
def test_the_line_cost_is_divided_by_the_quantity_exactly(cost, quantity, unit_price):
    order = payload(Item(quantity=quantity))
    order["lineItems"][0]["lineItemCost"] = {"value": cost, "currency": "USD"}

    [line] = read_order(order, NOW).order.lines
    assert line.model_dump(mode="json")["unit_price"] == unit_price


@pytest.mark.parametrize(
    ("changes", "status", "paid"),
    [
        ({"orderPaymentStatus": "PARTIALLY_REFUNDED"}, Status.OPEN, True),
        ({"orderPaymentStatus": "FULLY_REFUNDED"}, Status.CANCELLED, False),
        ({"orderPaymentStatus": "FAILED"}, Status.OPEN, False),
        ({"orderPaymentStatus": "SOMETHING_NEW"}, Status.OPEN, False),
        ({"cancelStatus": {"cancelState": "CANCELED"}}, Status.CANCELLED, True),
        ({"cancelStatus": {"cancelState": "IN_PROGRESS"}}, Status.CANCEL_REQUESTED, True),
        ({"cancelStatus": {"cancelState": "SOMETHING_NEW"}}, Status.CANCEL_REQUESTED, True),
        ({"orderFulfillmentStatus": "IN_PROGRESS"}, Status.OPEN, True),
        ({"orderFulfillmentStatus": "FULFILLED"}, Status.SHIPPED, True),
    ],
)
def test_statuses(changes, status, paid):
    order = read(**changes)

    assert (order.status, order.paid) == (status, paid)


@pytest.mark.parametrize("instructions", [None, [], [{"shippingStep": {}}]])
def test_an_order_may_have_no_address(instructions):
    order = read(fulfillmentStartInstructions=instructions)

    assert order.shippable
    assert order.ship_to is None


def test_a_garbled_detail_does_not_hold_an_order_back():
    assert read(paymentSummary="?", buyer=[], somethingNew={"a": 1}).shippable


def test_a_problem_names_the_field_and_quotes_no_value():
    sighting = read_order(payload(creationDate="Sample Buyer"), NOW)

    assert (sighting.order, sighting.platform_order_id) == (None, payload()["orderId"])
    assert sighting.problem.startswith("creationDate: ")
    assert "Sample Buyer" not in sighting.problem


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text() | st.sampled_from(["NaN", "1e999", "-1"]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=3,
)


@given(st.data(), json_values)
def test_no_damage_to_a_payload_makes_reading_raise(data, rubbish):
    holder = node = {"order": payload()}
    key = "order"
    while isinstance(node[key], dict | list) and node[key] and data.draw(st.integers(0, 5)):
        node = node[key]
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
    node[key] = rubbish

    sighting = read_order(holder["order"], NOW)

    assert sighting.platform_order_id
    assert bool(sighting.order) != bool(sighting.problem)
