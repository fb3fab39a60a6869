import json
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from marketplaces.tiktok.orders import read_order
from simulator.tiktok.orders import Order, Unit
from tests.harness import shared_data

NOW = datetime.now(UTC)


def read(*units, status="AWAITING_SHIPMENT", **more):
    return read_order(Order(list(units) or [Unit()], status, more=more).body(), NOW)


def address(*areas, **fields):
    names = ("address_level", "address_level_name", "address_name")
    levels = [dict(zip(names, area.split("/"), strict=True)) for area in areas]
    to = {"name": "A Buyer", "address_line1": "1 Road", "district_info": levels} | fields
    return read(recipient_address=to).order


def test_the_sheets_three_orders_are_read_as_it_describes_them():
    listed = json.loads(shared_data("tiktok/examples/order-search-response.json").read_text())
    ready, held, labelled = (read_order(each, NOW).order for each in listed["data"]["orders"])

    mugs, towel = ready.lines
    assert (mugs.sku, mugs.quantity, mugs.quantity_to_ship, towel.quantity) == ("MUG-BLUE", 2, 2, 1)
    assert (mugs.unit_price, mugs.paid, mugs.options[0].value) == (14, 25, "Blue")
    assert (ready.total, ready.amounts.items, ready.amounts.discount) == (Decimal("42.80"), 38, 3)
    assert (ready.ship_to.city, ready.ship_to.state, ready.ship_to.line2) == (
        "Sampleton",
        "Ohio",
        "Apt 3",
    )
    assert ready.release_at - ready.paid_at == timedelta(hours=1)
    assert [order.shippable for order in (ready, held, labelled)] == [True, False, False]
    assert (held.is_held, labelled.ship_to) == (True, None)


def test_a_line_keeps_its_id_however_its_units_are_listed_or_cancelled():
    units = [Unit(), Unit("JUG"), Unit(), Unit(is_gift=True), Unit()]
    before = read(*units).order.lines
    units[0].status, units[2].status = "CANCELLED", "AWAITING_COLLECTION"

    mugs, jug, gift = read(*reversed(units), status="PARTIALLY_SHIPPING").order.lines

    assert [line.line_id for line in before] == [mugs.line_id, jug.line_id, gift.line_id]
    assert (
        mugs.quantity,
        mugs.quantity_refunded,
        mugs.quantity_shipped,
        mugs.quantity_to_ship,
    ) == (3, 1, 1, 1)
    assert (gift.quantity_to_ship, gift.paid) == (1, 0)


@pytest.mark.parametrize(
    ("more", "status"),
    [({}, "cancelled"), ({"rts_time": 0}, "cancelled"), ({"rts_time": 1797933620}, "shipped")],
)
def test_completed_means_refunded_if_nothing_ever_left(more, status):
    order = read(status="COMPLETED", **more).order

    assert (order.status, order.lines[0].quantity_to_ship) == (status, 0)


@pytest.mark.parametrize("payment", [None, {"currency": "USD", "total_amount": "17.50"}])
def test_a_sample_costs_nothing(payment):
    order = read(is_sample_order=True, payment=payment).order

    assert (order.total, order.lines[0].paid, order.oddities, order.shippable) == (
        0,
        0,
        set(),
        True,
    )


@pytest.mark.parametrize(
    ("areas", "fields", "expected"),
    [
        (
            ["L3/city/Mockford", "L0/Country/US", "L1/STATE/Oregon"],
            {},
            ("Mockford", "Oregon", None),
        ),
        (["L1/Country/England", "L2/County/Kent"], {"post_town": "Dover"}, ("Dover", None, None)),
        (
            ["L1/province/Bali", "L2/regency/Badung", "L3/district/Kuta"],
            {},
            ("Badung", "Bali", "Kuta"),
        ),
        (
            ["L1/Estado/Bahia", "L2/Cidade/Salvador", "L3/Bairro/Barra"],
            {},
            ("Salvador", "Bahia", "Barra"),
        ),
        (["L1/State/Ohio", "L2/City/Akron", "L3/Town/Ellet"], {}, ("Akron", "Ohio", "Ellet")),
        (
            ["L1/City/Hanoi", "L2/District/Ba Dinh", "L3/Ward/Kim Ma"],
            {},
            ("Hanoi", None, "Ba Dinh, Kim Ma"),
        ),
    ],
)
def test_the_city_and_the_state_come_from_the_districts(areas, fields, expected):
    to = address(*areas, **fields).ship_to

    assert (to.city, to.state, to.district) == expected


@pytest.mark.parametrize(
    "fields",
    [
        {"name": "T*** B"},
        {"name": "J*n"},
        {"address_line1": "** ***"},
        {"postal_code": "97***"},
        {"address_line1": ""},
    ],
)
def test_an_address_of_which_any_part_is_withheld_is_none(fields):
    assert (address(**fields).ship_to, address(**fields).shippable) == (None, False)


def test_a_masked_phone_or_a_buyers_own_asterisk_holds_nothing_back():
    order = address(phone_number="(+1)503-***-0177", address_line2="Flat 2 * rear door")

    assert (order.shippable, order.ship_to.phone) == (True, None)


@pytest.mark.parametrize(
    "more",
    [
        {"status": "PAUSED"},
        {"shipping_type": ""},
        {"fulfillment_type": None},
        {"is_buyer_request_cancel": "perhaps"},
        {"line_items": []},
        {"line_items": [{"id": "1", "sku_id": "2", "combined_listing_skus": [{"sku_id": "3"}]}]},
    ],
)
def test_a_doubt_about_who_ships_what_makes_it_unreadable(more):
    assert read_order(Order(status="AWAITING_SHIPMENT").body() | more, NOW).problem


def test_a_cancellation_counts_even_from_a_copy_that_cannot_be_read():
    assert read(status="CANCELLED", line_items=None).cancels
