"""A short run of the crash proof, and that each of its checks notices what it is there for."""

import copy
import random
from dataclasses import replace

import pytest

from simulator.stock_writes import StockWrite
from tests.crash import checks, kills
from tests.crash.breaking import BREAKS
from tests.crash.proof import Options, prove


def first(events, type_):
    return next(event for event in events if event["type"] == type_)


def announce_again(it, type_, **changes):
    again = copy.deepcopy(first(it.told.events, type_)) | {"id": len(it.told.events) + 1}
    again["data"] |= changes
    it.told.events.append(again)


def hold_every_order(it):
    for order in it.ledgers.orders:
        order.released_at = float("inf")


def tell_again(it, units=None):
    order = it.ledgers.shipped[0]
    order.told.append((order.told[0][0], units or order.told[0][1]))
    order.mails.append(next(key for key in order.packed if key.startswith("TRACK")))


def pick_again(it):
    vars(it.ledgers.stock.sales[0]).update(is_for_picking=True, picked=3)


def call_again(it, path, times=1):
    it.ledgers.calls += [[c for c in it.ledgers.calls if c.path.startswith(path)][-1]] * times


def call_too_soon(it):
    last = [call for call in it.ledgers.calls if call.path.startswith("/rakuten/")][-1]
    it.ledgers.calls += [replace(last, after=last.by + at, by=last.by + at) for at in (9, 9.5)]


# Each with its check, and a part of what that must then say.
FORGERIES = [
    (lambda it: it.told.receipts.clear(), checks.nothing_is_lost, "was acknowledged"),
    (lambda it: it.told.orders.pop(), checks.nothing_is_lost, "unseen here"),
    (lambda it: it.told.events.clear(), checks.nothing_is_lost, "was not imported"),
    (lambda it: it.told.products.pop(), checks.nothing_is_lost, "None here"),
    (lambda it: announce_again(it, "order.imported"), checks.no_order_is_imported_twice, "2 times"),
    (hold_every_order, checks.no_order_is_imported_on_hold, "before its hold"),
    (tell_again, checks.each_parcel_is_told_once, "was told of"),
    (lambda it: it.ledgers.shipped[0].told.pop(0), checks.each_parcel_is_told_once, "was told of"),
    (lambda it: it.told.shipments.clear(), checks.each_parcel_is_told_once, "is None"),
    (lambda it: tell_again(it, {"TEA": 1}), checks.no_other_suppliers_line_is_touched, "Another"),
    (tell_again, checks.no_buyer_is_mailed_twice, "2 mails"),
    (
        lambda it: it.ledgers.stock.shown["stockist-ebay"].update({"STOCK-0": 7}),
        checks.each_listing_ends_right,
        "shows 7",
    ),
    (
        lambda it: it.ledgers.served[0].histories[0].append("AcceptFulfillmentRequest"),
        checks.each_request_is_answered_once,
        "a request that went",
    ),
    (
        lambda it: it.ledgers.served[0].told.clear(),
        checks.only_what_is_requested_is_shipped_and_told_once,
        "was told of []",
    ),
    (
        lambda it: it.ledgers.served[0].unrequested.update([1]),
        checks.only_what_is_requested_is_shipped_and_told_once,
        "1 unrequested",
    ),
    (pick_again, checks.each_unit_is_picked_once, "3 were picked"),
    (
        lambda it: it.ledgers.stock.writes["stockist-ebay"].append(StockWrite("SET", 7)),
        checks.no_write_puts_a_sold_unit_back,
        "was sent 7",
    ),
    (lambda it: it.ledgers.stock.shown.clear(), checks.no_other_listing_is_written_to, "written"),
    (
        lambda it: announce_again(it, "product.updated", variants=[{"quantity": 0}]),
        checks.no_state_goes_backwards,
        "in the feed",
    ),
    (lambda it: it.ledgers.received.reverse(), checks.no_state_goes_backwards, "in the endpoint"),
    (call_too_soon, checks.no_budget_is_exceeded, "came within"),
    (lambda it: call_again(it, "/commerce/identity/", 50), checks.no_budget_is_exceeded, "limit"),
    (lambda it: call_again(it, "/sell/", 500), checks.no_budget_is_exceeded, "counted"),
    (lambda it: it.ledgers.received.clear(), checks.every_event_is_delivered, "did not reach"),
    (lambda it: it.ledgers.read.pop(0), checks.every_event_is_delivered, "A reader"),
    (lambda it: it.ledgers.pages.clear(), checks.every_event_is_delivered, "notified less"),
    (lambda it: it.ledgers.orders.pop(), checks.the_funnels_add_up, "orders seen"),
    (lambda it: it.told.reports["inbox"].update(dead=1), checks.nothing_is_stuck, "dead"),
    (lambda it: it.told.channels[0].update(last_polled_at=None), checks.nothing_is_stuck, "polled"),
    (lambda it: it.stalls.append(replace(it.stalls[0], seconds=46)), checks.work_goes_on, "46 s"),
    (lambda it: it.places.update(logs=b"shprt_1"), checks.no_secret_leaks, "hold 'shprt_'"),
    (lambda it: it.places.update(histories=b""), checks.no_secret_leaks, "could not be read"),
]


async def test_every_promise_holds_through_a_kill_of_each_kind_a_wipe_and_a_freeze(tmp_path):
    outcome = await prove(
        tmp_path, Options(kills=4, apart_seconds=(5, 8), settle_seconds=200, stalls=1)
    )

    assert outcome.faults == {}
    assert {order.platform for order in outcome.evidence.ledgers.orders} == {
        "ebay",
        "shopify",
        "tiktok",
        "woocommerce",
    }
    assert outcome.mishaps.total() > 0
    assert list(tmp_path.glob("wiped-temporal.db"))
    assert {check for _, check, _ in FORGERIES} == set(checks.CHECKS)
    for forge, check, said in FORGERIES:
        forge(forged := copy.deepcopy(outcome.evidence))
        assert said in " ".join(check(forged))
    outcome.evidence.told.reports.pop("drift")
    assert "KeyError" in checks.faults(outcome.evidence).pop("nothing_is_stuck")[0]


def test_a_seed_gives_one_plan_with_one_wipe_and_every_victim():
    plan = kills.plan(random.Random(7), 100, (5, 20))

    assert plan == kills.plan(random.Random(7), 100, (5, 20))
    assert [kill.victim for kill in plan if kill.wipes] == ["temporal"]
    assert len({kill.victim for kill in plan}) == 6


@pytest.mark.parametrize("name", BREAKS)
def test_each_break_still_has_a_safeguard_to_take_out(name):
    with BREAKS[name]() as stand_in:
        assert callable(stand_in) or isinstance(stand_in, property | dict)
