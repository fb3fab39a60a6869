import random
from datetime import timedelta
from decimal import Decimal

import pytest
from temporalio.exceptions import ApplicationError

from domain.orders import FoundBy
from simulator.ebay.market import Fault
from tests.harness import ago, instant

UNFULFILLED = "orderfulfillmentstatus:{NOT_STARTED|IN_PROGRESS}"


def asked_from(call):
    return instant(call.query["filter"].removeprefix("lastmodifieddate:[").removesuffix("..]"))


async def cursor(sooner):
    return await sooner.scalar("SELECT cursor FROM channels")


@pytest.mark.parametrize("hours_ahead", [-3, 0, 3])
async def test_after_a_first_sweep_polls_overlap_by_ebays_own_clock(sooner, ebay, hours_ahead):
    ebay.clock_ahead = timedelta(hours=hours_ahead)
    await sooner.connect()
    started = ebay.now()
    await sooner.poll()
    finished, first_cursor = ebay.now(), await cursor(sooner)
    listed_late = ebay.sell("shop", ago=timedelta(minutes=9))

    await sooner.poll()

    first, second = ebay.asked()
    assert first.query["filter"] == UNFULFILLED
    assert started - timedelta(seconds=2) <= first_cursor <= finished
    assert asked_from(second) == first_cursor - timedelta(minutes=10)
    assert (await sooner.order(listed_late))["imported"]


async def test_the_daily_sweep_finds_what_the_cursor_missed_and_leaves_the_cursor(sooner, ebay):
    await sooner.connect()
    shipped = ebay.sell("shop")
    await sooner.poll()
    very_late = ebay.sell("shop", ago=timedelta(hours=5))
    await sooner.poll()
    assert len(await sooner.orders()) == 1

    await sooner.sql("UPDATE channels SET swept_at = :at, cursor = :at", at=ago(hours=24))
    before = await cursor(sooner)
    shipped.ship(ebay.now())
    await sooner.poll()

    assert ebay.asked()[-1].query["filter"] == UNFULFILLED
    assert (await sooner.order(very_late))["imported"]
    assert await cursor(sooner) == before
    await sooner.poll()
    assert (await sooner.order(shipped))["status"] == "shipped"


async def test_a_cursor_from_years_ago_still_makes_a_request_that_ebay_takes(sooner, ebay):
    await sooner.connect()
    await sooner.poll()
    await sooner.sql("UPDATE channels SET cursor = :at", at=ago(days=1000))

    await sooner.poll()

    assert ebay.asked()[-1].status == 200


@pytest.mark.parametrize("order", ["oldest first", "newest first", "shuffled"])
async def test_every_page_is_read_in_whatever_order_it_comes(sooner, ebay, order):
    await sooner.connect()
    sales = [ebay.sell("shop", ago=timedelta(minutes=450 - n)) for n in range(450)]
    ebay.sort_key = {
        "oldest first": lambda sale: sale.created_at,
        "newest first": lambda sale: -sale.created_at.timestamp(),
        "shuffled": lambda sale: random.Random(sale.order_id).random(),
    }[order]

    await sooner.poll()

    assert [int(call.query["offset"]) for call in ebay.asked()] == [0, 200, 400, 0, 191, 382]
    imported = [event["data"]["platform_order_id"] for event in await sooner.events()]
    assert sorted(imported) == sorted(sale.order_id for sale in sales)


async def test_an_order_that_slips_between_pages_is_found_by_reading_again(sooner, ebay):
    await sooner.connect()
    sales = [ebay.sell("shop", ago=timedelta(days=n)) for n in range(1, 6)]
    ebay.largest_page = 2

    async def ship_one_from_the_first_page(_call):
        sales[0].ship(ebay.now())

    ebay.before_reply = ship_one_from_the_first_page
    await sooner.poll()

    assert len(await sooner.orders()) == 5


async def test_a_new_order_does_not_hide_one_that_slipped_out_of_a_sweep(sooner, ebay):
    await sooner.connect()
    sales = [ebay.sell("shop", ago=timedelta(days=5 - n)) for n in range(3)]
    ebay.largest_page, ebay.sort_key = 2, lambda sale: sale.created_at

    async def ship_one_and_sell_one(_call):
        ebay.before_reply = None
        sales[0].ship(ebay.now())
        ebay.sell("shop")

    ebay.before_reply = ship_one_and_sell_one
    await sooner.poll()

    assert (await sooner.order(sales[2]))["imported"]


async def test_two_orders_that_always_swap_at_the_end_of_a_page_are_both_found(sooner, ebay):
    await sooner.connect()
    await sooner.poll()
    sales = [ebay.sell("shop") for _ in range(201)]
    places = {sale.order_id: place for place, sale in enumerate(sales)}

    def tied(sale):
        place, on_first_page = places[sale.order_id], ebay.asked()[-1].query["offset"] == "0"
        return place if on_first_page or place < 199 else 399 - place

    ebay.sort_key = tied

    assert (await sooner.poll()).orders_imported == 201


async def test_the_total_has_the_tax_that_ebay_collects(sooner, ebay):
    await sooner.connect()
    (sale := ebay.sell("shop")).collected_tax = Decimal("1.28")

    await sooner.poll()

    assert (await sooner.order(sale))["total"] == "17.28"


async def test_a_failed_page_keeps_the_cursor_and_the_orders_already_read(sooner, ebay):
    await sooner.connect()
    await sooner.poll()
    await sooner.sql("UPDATE channels SET cursor = :at", at=(before := ago(hours=1)))
    for _ in range(4):
        ebay.sell("shop")
    ebay.largest_page = 2
    ebay.faults["orders"].extend([Fault.NONE, Fault.SERVER_ERROR])

    with pytest.raises(ApplicationError):
        await sooner.poll()
    assert (len(await sooner.orders()), await cursor(sooner)) == (2, before)

    await sooner.poll()
    assert len(await sooner.events()) == 4
    assert await cursor(sooner) > before


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (Fault.THROTTLED, "eBay answered 429."),
        (Fault.SERVER_ERROR, "eBay answered 500 with error 30500."),
        (Fault.ERRORS_UNDER_200, "eBay answered 200 with error 2001."),
        (Fault.HTML_UNDER_200, "eBay answered 200, but not with a list of orders."),
        (Fault.HANG, "eBay did not answer within 0.2 s."),
    ],
)
async def test_a_failure_is_never_taken_for_no_orders(start, ebay, fault, reason):
    sooner = await start()
    await sooner.connect()
    await sooner.poll()
    polled, before = await sooner.channel(), await cursor(sooner)
    ebay.sell("shop")
    ebay.faults["orders"].append(fault)
    failing = await start(ebay__timeout_seconds=0.2) if fault is Fault.HANG else sooner

    with pytest.raises(ApplicationError):
        await failing.poll()

    failed = await sooner.channel()
    assert (failed["last_error"], failed["last_polled_at"]) == (reason, polled["last_polled_at"])
    assert await cursor(sooner) == before
    assert (await sooner.poll()).orders_imported == 1
    assert (await sooner.channel())["last_error"] is None


async def test_retries_are_bounded_and_then_left_to_the_schedule(start, ebay):
    sooner = await start(polling__active_every_seconds=10**8)
    await sooner.connect()
    ebay.faults["orders"].extend([Fault.SERVER_ERROR] * 4)

    failures = []
    for _ in range(4):
        before = ago(seconds=0)
        with pytest.raises(ApplicationError) as failure:
            await sooner.poll()
        failures.append(failure.value.details[0].retry_in_seconds)

    assert failures == [1, 4, None, None]
    due = instant((await sooner.channel())["next_poll_at"])
    assert before <= due - timedelta(seconds=64) <= ago(seconds=0)


async def test_a_long_retry_after_outlasts_the_channels_slot(sooner, ebay):
    await sooner.connect()
    ebay.retry_after_seconds = 3000
    ebay.faults["orders"].append(Fault.THROTTLED)
    earliest = ago(seconds=-3000)

    with pytest.raises(ApplicationError) as failure:
        await sooner.poll()

    assert failure.value.details[0].retry_in_seconds is None
    assert instant((await sooner.channel())["next_poll_at"]) >= earliest


@pytest.mark.parametrize("place", [0, 1, 2])
async def test_the_cursor_waits_for_an_order_that_is_counted_and_not_sent(sooner, ebay, place):
    await sooner.connect()
    await sooner.poll()
    before, sales = await cursor(sooner), [ebay.sell("shop") for _ in range(3)]
    # So that no sweep can find it.
    sales[place].ship(ebay.now())
    ebay.unloadable.add(sales[place].order_id)

    for minutes in (20, 40):
        ebay.clock_ahead = timedelta(minutes=minutes)
        await sooner.poll()
        assert (len(await sooner.orders()), await cursor(sooner)) == (2, before)
    ebay.unloadable.clear()
    await sooner.poll()

    assert len(await sooner.orders()) == 3
    assert await cursor(sooner) > before + timedelta(minutes=39)
    assert (await sooner.get("/v1/reports/calls"))["gates"]["polls"] == {"came_short": 2}


async def test_an_order_missing_from_the_first_sweep_is_asked_for_again(sooner, ebay):
    await sooner.connect()
    ebay.unloadable.add((old := ebay.sell("shop", ago=timedelta(days=2))).order_id)
    await sooner.poll()
    ebay.unloadable.clear()

    await sooner.poll()

    assert (await sooner.order(old))["imported"]


async def test_the_wait_for_a_missing_order_ends_and_is_told(sooner, ebay):
    await sooner.connect()
    await sooner.poll()
    before = await cursor(sooner)
    ebay.unloadable.add(ebay.sell("shop").order_id)
    await sooner.poll()
    await sooner.sql("UPDATE channels SET short_since = short_since - interval '6 hours'")
    ebay.clock_ahead = timedelta(hours=1)

    await sooner.poll()

    assert await cursor(sooner) > before
    assert (await sooner.get("/v1/reports/calls"))["gates"]["polls"]["orders_given_up"] == 1
    assert "stopped waiting for 1 channel (shop)" in (await sooner.command("doctor")).stdout


async def test_a_poll_by_hand_asks_for_both_lists_even_if_a_push_follows(sooner, ebay):
    await sooner.connect()
    shipped = ebay.sell("shop")
    await sooner.poll()
    late = ebay.sell("shop", ago=timedelta(hours=1))
    shipped.ship(ebay.now())

    await sooner.request_poll()
    await sooner.request_poll(by=FoundBy.PUSH)
    await sooner.poll_if_due()

    assert (await sooner.order(late))["imported"]
    assert (await sooner.order(shipped))["status"] == "shipped"


async def test_a_list_that_never_ends_fails_and_keeps_the_cursor(sooner, ebay, monkeypatch):
    monkeypatch.setattr("marketplaces.ebay.client._MAX_PAGES", 3)
    monkeypatch.setattr("marketplaces.ebay.client._PAGE_SIZES", (1,))
    await sooner.connect()
    for _ in range(5):
        ebay.sell("shop")

    with pytest.raises(ApplicationError):
        await sooner.poll()

    assert (await sooner.channel())["last_error"] == "eBay's list of orders ran past 3 pages."
    assert (len(ebay.asked()), await sooner.scalar("SELECT cursor FROM channels")) == (3, None)
