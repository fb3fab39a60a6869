import asyncio
from contextlib import suppress
from datetime import timedelta

import pytest
from temporalio.exceptions import ApplicationError

from runtime import watchdog
from simulator.ebay.market import Fault
from simulator.shopify.goods import Product
from simulator.woocommerce.goods import Order
from tests.dashboard.helpers import kill_a_row
from tests.events.helpers import announce, answering, give_up, put_endpoint, send_due
from tests.harness import eventually
from tests.monitors.helpers import patrol, put_monitor, shelve


async def check(sooner):
    """The titles of the messages that one check sends."""
    pages = sooner.stand_ins.pager.pages
    before = len(pages)
    await watchdog.check(sooner.services)
    return [page.title for page in pages[before:]]


async def refuse_tokens(sooner, *sellers):
    for seller in sellers:
        await sooner.connect(seller)
        sooner.stand_ins.ebay.scopes[seller] = set()
        await sooner.poll(seller)


# Each of these causes its trouble, yields, and mends it.


async def needs_reconnecting(sooner):
    await refuse_tokens(sooner, "shop")
    yield "channel shop: "
    await sooner.connect(credentials={"refresh_token": "shop"})


async def channels_overdue(sooner):
    await sooner.connect()
    await sooner.sql("UPDATE channels SET next_poll_at = now() - interval '6 minutes'")
    yield "Overdue: 1 channel (shop)"
    await sooner.poll()


async def watches_overdue(sooner):
    await put_monitor(sooner, *shelve(sooner.stand_ins.rakuten, 1), every_seconds=600)
    await patrol(sooner)
    await sooner.sql(
        "UPDATE watches"
        " SET state = jsonb_set(state::jsonb, '{seen_at}', to_jsonb(now() - interval '1 hour'))"
    )
    yield "1 item (shop:1)"
    await patrol(sooner)


async def schedule_stopped(sooner):
    await sooner.sql(
        "UPDATE heartbeats SET at = at - interval '7 minutes' WHERE process LIKE '%tier-quiet'"
    )
    yield "schedule tier-quiet: It should run every 1 min"
    async with sooner.working():
        await sooner.command("schedules", "sync")
        await sooner.temporal.get_schedule_handle("tier-quiet").trigger()
        await eventually(
            lambda: sooner.scalar("SELECT min(at) > now() - interval '5 minutes' FROM heartbeats")
        )


async def budget_running_out(sooner):
    await sooner.connect()
    sooner.stand_ins.ebay.faults["orders"].append(Fault.QUOTA)
    await sooner.poll()
    yield "the platform's quota is spent"
    await sooner.sql("UPDATE budgets SET next_at = now()")
    await sooner.poll()


async def dead_rows(sooner):
    await sooner.connect_shop()
    await kill_a_row(sooner, sooner.stand_ins.shopify.shop("shop"))
    yield "1 webhook could not be applied"
    await sooner.command("inbox", "dismiss", 1)


async def old_backlog(sooner):
    await sooner.connect_shop()
    await sooner.send(sooner.stand_ins.shopify.shop("shop").add(Product()))
    await sooner.sql("UPDATE inbox SET received_at = now() - interval '6 minutes'")
    yield "pending, the oldest for 6 min"
    await sooner.drain()


async def endpoint_failing(sooner):
    await put_endpoint(sooner)
    await announce(sooner, "mug")
    sooner.stand_ins.receiver.answer = answering(500)
    await give_up(sooner)
    yield "endpoint erp: Sooner gave up on 1 event. It answered 500."
    sooner.stand_ins.receiver.answer = None
    await sooner.command("deliveries", "replay", "erp")
    await send_due(sooner)


async def orders_not_taken(sooner):
    sooner.stand_ins.ebay.sell("shop")
    await sooner.connect()
    await sooner.poll()
    await sooner.sql("UPDATE handovers SET imported_at = now() - interval '2 hours'")
    yield "has not taken 1 imported order"
    await sooner.get("/v1/events", after=(await sooner.get("/v1/events"))["next"])


async def orders_unreadable(sooner):
    shop = sooner.stand_ins.woocommerce.shop("shop")
    shop.place(imported := Order()), shop.place(held := Order(status="packing"))
    await sooner.connect_woo()
    await sooner.poll()
    shop.edit(imported, status="fraud-hold")
    await sooner.poll()
    assert "could not be read" in (await sooner.command("why", imported.order_id)).stdout
    yield "2 orders could not be read, such as"
    shop.edit(imported, status="cancelled"), shop.edit(held, status="completed")
    await sooner.poll()


async def orders_missing(sooner):
    ebay = sooner.stand_ins.ebay
    await sooner.connect()
    ebay.unloadable.add(ebay.sell("shop").order_id)
    await sooner.poll()
    assert await check(sooner) == []
    await sooner.sql("UPDATE channels SET short_since = now() - interval '6 minutes'")
    yield "It counts orders that it does not send, for 1 channel (shop)"
    ebay.unloadable.clear()
    await sooner.poll()


@pytest.mark.parametrize(
    "trouble",
    [
        needs_reconnecting,
        channels_overdue,
        watches_overdue,
        schedule_stopped,
        budget_running_out,
        dead_rows,
        old_backlog,
        endpoint_failing,
        orders_not_taken,
        orders_unreadable,
        orders_missing,
    ],
)
async def test_each_trouble_is_told_once_and_then_its_end(sooner, pager, trouble):
    name = trouble.__name__.replace("_", " ")
    assert await check(sooner) == []

    async for said in trouble(sooner):
        assert (await check(sooner), await check(sooner)) == ([f"Sooner: {name}"], [])
        assert said in pager.pages[0].message

    assert (await check(sooner), await check(sooner)) == ([f"Sooner, recovered: {name}"], [])
    assert await sooner.sql("SELECT key FROM alerts") == []


async def test_it_is_repeated_while_it_lasts(start, pager):
    sooner = await start(alerts__notify=pager.url(), alerts__repeat_seconds=0.001)
    await refuse_tokens(sooner, "shop")

    told = await check(sooner) + await check(sooner)

    assert told == ["Sooner: needs reconnecting", "Sooner, still: needs reconnecting"]


async def test_many_alike_make_one_message_from_one_process(start, pager):
    processes = [await start(alerts__notify=pager.url()) for _ in range(3)]
    await refuse_tokens(processes[0], *(f"seller-{number}" for number in range(12)))

    await asyncio.gather(*(watchdog.check(p.services, timedelta(hours=1)) for p in processes))

    [page] = pager.pages
    assert "And 2 more." in page.message


async def test_a_target_that_refused_is_told_later_and_the_others_not_twice(start, pager):
    sooner = await start(alerts__notify=f"{pager.url('phone')}, {pager.url('mail')}")
    await refuse_tokens(sooner, "shop")
    pager.faults["phone"].append(500)

    for _ in range(3):
        await check(sooner)

    assert [page.target for page in pager.pages] == ["mail", "phone"]
    assert (await sooner.get("/v1/reports/calls"))["gates"]["alerts"] == {"failed": 1, "sent": 2}
    assert (
        "warning: alerts\n  1 message could not be sent" in (await sooner.command("doctor")).stdout
    )


async def test_doctor_sends_a_test_alert_and_names_the_target_that_refused(start, pager):
    sooner = await start(alerts__notify=f"{pager.url('phone')}, {pager.url('mail')}")
    pager.faults["mail"].append(500)

    told = await sooner.command("doctor", "--test-alert")

    assert [page.target for page in pager.pages] == ["phone"]
    assert "fault: alert URL 2" in told.stdout
    assert "alert URL 1" not in told.stdout


async def test_a_channel_whose_polls_only_fail_is_overdue_with_the_reason(sooner, ebay, pager):
    await sooner.connect()
    ebay.faults["orders"].extend([Fault.SERVER_ERROR] * 10)
    for _ in range(5):
        with suppress(ApplicationError):
            await sooner.poll()
    assert await check(sooner) == []
    await sooner.sql("UPDATE channels SET added_at = now() - interval '1 hour'")

    assert await check(sooner) == ["Sooner: channels overdue"]
    assert "the last try failed" in pager.pages[0].message
