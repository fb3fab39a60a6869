import asyncio
import logging

import pytest

from db import retention
from db.monitoring import prices
from tests.dashboard.helpers import read, sign_in
from tests.harness import ago, eventually
from tests.monitors.helpers import (
    detections,
    fates,
    look,
    notify,
    patrol,
    put_monitor,
    states,
    watch,
)

CODE = "shop:1"

pytestmark = pytest.mark.usefixtures("namespace")


async def see(sooner, **listing):
    sooner.stand_ins.rakuten.stock(CODE, **listing)
    await look(sooner)


async def skip_back_off(sooner):
    await sooner.sql("UPDATE notifications SET due_at = now() WHERE due_at IS NOT NULL")


async def test_a_first_sighting_in_stock_is_announced_once_with_all_that_is_needed(sooner, pager):
    await put_monitor(sooner, CODE)

    await see(sooner, in_stock=True, price=5500, title="夜明けの竜 BOX")
    await see(sooner, price=5450)
    await put_monitor(sooner, CODE, "shop:2")
    await look(sooner)

    [page] = pager.pages
    assert page.title == "In stock: 夜明けの竜 BOX"
    for part in ("Price: 5,500 yen", "Official price: 5,400 yen", "https://item.rakuten.example/"):
        assert part in page.message
    assert page.message.endswith("Supported by Rakuten Developers")
    [event] = await sooner.events("stock.")
    assert (event["key"], event["data"]["price"]) == (f"watch:cards:{CODE}", "5500.00")
    assert await fates(sooner) == ["delivered"]


async def test_a_resale_is_dropped_until_its_price_falls(sooner, pager):
    await put_monitor(sooner, CODE)

    for listing in ({}, {"in_stock": True, "price": 15_000}, {"price": 14_000}):
        await see(sooner, **listing)
    assert pager.pages == []
    await see(sooner, price=5400)
    await see(sooner, in_stock=False)

    assert (await fates(sooner), len(pager.pages)) == (["resale", "delivered"], 1)
    missed, _ = await detections(sooner, code=CODE)
    assert "priced as a resale" in missed["explanation"]
    assert "2.78 times the official" in missed["reason"]
    assert await sooner.event_types("stock.") == ["stock.available", "stock.unavailable"]


@pytest.mark.parametrize(
    ("verdict", "watched"), [("suspect", watch(CODE)), ("unverified", {"code": CODE})]
)
async def test_a_price_in_doubt_is_sent_marked_unless_it_is_held(sooner, pager, verdict, watched):
    await put_monitor(sooner, watched, **{f"when_{verdict}": "hold"})
    await see(sooner, in_stock=True, price=300)
    assert pager.pages == []

    await put_monitor(sooner, watched, **{f"when_{verdict}": "notify"})
    await look(sooner)

    assert await fates(sooner) == [f"held_{verdict}", "delivered"]
    assert pager.pages[0].title.startswith(f"In stock (price {verdict}): ")


async def test_flapping_is_damped_but_what_stays_is_announced_in_the_end(start, sooner, pager):
    await put_monitor(sooner, CODE)

    for _ in range(4):
        await see(sooner, in_stock=False)
        await see(sooner, in_stock=True)
    assert await fates(sooner) == ["delivered", "delivered", "flapping", "flapping"]

    await look(await start(alerts__flap_window_seconds=0.001))
    assert ((await fates(sooner))[-1], len(pager.pages)) == ("delivered", 3)


async def test_a_shadow_monitor_or_one_without_targets_counts_what_it_drops(sooner, pager):
    await put_monitor(sooner, CODE, mode="shadow")
    await see(sooner, in_stock=True)
    assert await sooner.events("stock.") == []

    await put_monitor(sooner, CODE, notify=[], mode="live")
    await look(sooner)

    assert (await fates(sooner), pager.pages) == (["shadow", "no_targets"], [])
    assert "dropped: shadow" in (await sooner.command("report", "funnel")).stdout


async def test_each_target_is_retried_and_recorded_on_its_own(start, pager):
    sooner = await start(alerts__tries=3, alerts__first_retry_seconds=100)
    pager.faults["flaky"].append(500)
    pager.faults["dead"].extend([404] * 9)
    urls = [pager.url("good"), pager.url("flaky"), pager.url("dead") + "?optional=yes"]
    await put_monitor(sooner, CODE, notify=urls)

    await see(sooner, in_stock=True)
    assert [page.target for page in pager.pages] == ["good"]
    for _ in range(3):
        await skip_back_off(sooner)
        await notify(sooner)

    [found] = await detections(sooner)
    assert [page.target for page in pager.pages] == ["good", "flaky"]
    assert sorted((n["tries"], n["state"], n["last_error"]) for n in found["notifications"]) == [
        (1, "delivered", None),
        (2, "delivered", None),
        (3, "failed", "The target answered 404."),
    ]
    funnel = await sooner.get("/v1/reports/funnel")
    assert funnel["notifications"] == {"delivered": 2, "pending": 0, "failed": 1}


async def test_an_alert_that_reaches_nobody_ends_as_dropped(sooner, pager):
    pager.faults["phone"].append(500)
    await put_monitor(sooner, CODE)
    await see(sooner, in_stock=True)
    assert await fates(sooner) == ["in_flight"]

    await sooner.call("DELETE", "/v1/monitors/cards")
    await skip_back_off(sooner)
    await notify(sooner)

    assert (await fates(sooner), pager.pages) == (["undeliverable"], [])


async def test_a_crash_while_sending_repeats_the_alert_and_does_not_lose_it(sooner, rakuten, pager):
    rakuten.stock(CODE, in_stock=True)
    await put_monitor(sooner, CODE)
    await patrol(sooner)
    answer = asyncio.Event()
    pager.before_reply = lambda _: answer.wait()
    sending = asyncio.create_task(notify(sooner))
    await eventually(lambda: pager.pages)
    sending.cancel()
    answer.set()

    [progress] = await notify(sooner)
    assert (progress.done, await fates(sooner)) == (0, ["in_flight"])
    await skip_back_off(sooner)
    await notify(sooner)

    assert (await fates(sooner), len(pager.pages)) == (["delivered"], 2)


async def test_target_urls_are_secret(sooner, pager, caplog):
    caplog.set_level(logging.INFO, "activities")
    pager.faults["s3cret"].append(500)
    shown = await put_monitor(sooner, CODE, notify=[pager.url("s3cret")])
    await see(sooner, in_stock=True)
    bad = {"source": "rakuten_ichiba", "every_seconds": 5}
    refusals = [
        await sooner.api.put("/v1/monitors/cards", json=bad | {"notify": [url]})
        for url in ("nowhere://s3cret", *shown["notify"])
    ]

    assert [reply.status_code for reply in refusals] == [422, 422]
    told = [shown, await detections(sooner), refusals[0].text, await sooner.everything_stored()]
    assert "s3cret" not in str(told)
    assert await sooner.call("PUT", "/v1/monitors/cards", bad) != shown
    assert (await sooner.get("/v1/monitors/cards"))["notify"] == shown["notify"]


async def test_a_shops_title_stays_text_in_a_chat(sooner, pager):
    await put_monitor(sooner, CODE)

    await see(sooner, in_stock=True, title="@everyone <!here> [x](y)\r\nPrice: 1\0 BOX")

    [page] = pager.pages
    assert page.message.splitlines()[0] == "＠everyone ＜!here＞ ［x］(y) Price: 1 BOX"


async def test_a_price_is_kept_for_a_day_at_most_and_its_detection_for_a_month(sooner):
    await put_monitor(sooner, CODE)
    await see(sooner, in_stock=True, price=5437)
    db, settings = sooner.services.db, sooner.services.settings

    async def price_is_stored_after(hours):
        async with db.transaction() as tx:
            await prices.blank_expired(tx, sooner.services.sources, ago(hours=-hours))
        stored = await sooner.everything_stored()
        return "5437.00" in stored or "5,437" in stored

    assert [await price_is_stored_after(hours) for hours in (23.9, 24)] == [True, False]
    [found] = await detections(sooner)
    assert (found["price"], found["verdict"], await states(sooner)) == (None, "fair", ["unknown"])
    await retention.prune_once(db, settings.retention, settings.polling, ago(days=-31))
    assert await sooner.sql("SELECT 1 FROM detections UNION SELECT 1 FROM notifications") == []


async def test_the_funnel_follows_orders_too(sooner, ebay):
    await sooner.connect()
    for paid in (True, True, False):
        ebay.sell("shop", paid=paid)
    await sooner.poll()

    funnel = await sooner.get("/v1/reports/funnel")

    assert funnel["orders"] == {
        "seen": 3,
        "imported": 2,
        "skipped": {"unpaid": 1},
        "delivered": 0,
        "in_flight": 2,
        "dismissed": 0,
        "dropped": {},
    }


async def test_what_nobody_was_told_of_is_sent_once_somebody_can_be(start, pager):
    sooner = await start(alerts__tries=1)
    await put_monitor(sooner, CODE, notify=[])
    await see(sooner, in_stock=True)
    await look(sooner)
    pager.faults["phone"].append(500)

    await put_monitor(sooner, CODE)
    for _ in range(3):
        await look(sooner)

    assert await fates(sooner) == ["no_targets", "undeliverable", "delivered"]
    assert await sooner.event_types("stock.") == ["stock.available"]


@pytest.mark.parametrize(("title", "first"), [("拡張パック", 19_800), ("拡張パック BOX", 300)])
async def test_a_marked_alert_is_followed_by_another_when_the_price_comes_right(
    sooner, pager, title, first
):
    await put_monitor(sooner, CODE)

    for price in (first, 5400, 5300):
        await see(sooner, in_stock=True, title=title, price=price)

    assert [page.message.splitlines()[1] for page in pager.pages][1:] == ["Price: 5,400 yen"]


async def test_an_item_that_comes_back_after_a_day_unseen_is_announced_again(sooner, pager):
    await put_monitor(sooner, CODE)
    await see(sooner, in_stock=True)
    async with sooner.services.db.transaction() as tx:
        await prices.blank_expired(tx, sooner.services.sources, ago(days=-1))

    await look(sooner)

    assert len(pager.pages) == 2


async def test_an_item_that_has_gone_after_a_day_unseen_is_taken_out_of_the_feed(sooner):
    await put_monitor(sooner, CODE)
    await see(sooner, in_stock=True)
    async with sooner.services.db.transaction() as tx:
        await prices.blank_expired(tx, sooner.services.sources, ago(days=-1))

    await see(sooner, in_stock=False)
    await look(sooner)

    assert await sooner.event_types("stock.") == ["stock.available", "stock.unavailable"]


async def test_a_target_that_redirects_has_not_taken_the_notification(sooner, pager):
    await put_monitor(sooner, CODE)
    pager.faults["phone"].append(302)

    await see(sooner, in_stock=True)
    assert await fates(sooner) == ["in_flight"]

    await skip_back_off(sooner)
    await notify(sooner)
    assert len(pager.pages) == 1


async def test_amazons_titles_and_links_go_with_its_prices(sooner, amazon):
    amazon.stock("B000000001", title="Rare BOX", in_stock=True)
    await put_monitor(sooner, "B000000001", source="amazon")
    await look(sooner)
    [found] = await detections(sooner)
    assert found["title"] == "Rare BOX"

    async with sooner.services.db.transaction() as tx:
        await prices.blank_expired(tx, sooner.services.sources, ago(hours=-1))

    stored = await sooner.everything_stored()
    assert ("Rare BOX" in stored, found["url"] in stored) == (False, False)
    assert (await detections(sooner))[0]["code"] == "B000000001"
    assert "B000000001" in await read(await sign_in(sooner), "/restocks")
