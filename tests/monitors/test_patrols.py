import asyncio
import json
import uuid
from datetime import timedelta

import pytest
from temporalio.service import RPCError

import worker
from cli.children import free_port
from domain import work
from domain.work import names
from scheduling import schedules
from tests.harness import ago, eventually, hold_replies
from tests.monitors.helpers import fates, patrol, put_monitor, shelve, states, watch
from workflows.sweep import SweepWorkflow

pytestmark = pytest.mark.usefixtures("namespace")


def asked(rakuten):
    return [call.asked["itemCode"] for call in rakuten.calls]


async def schedule(sooner, key="cards"):
    try:
        described = await sooner.temporal.get_schedule_handle(f"monitor-{key}").describe()
    except RPCError:
        return None
    return described.schedule


async def schedule_has(sooner, condition):
    async def holds():
        return condition(await schedule(sooner))

    await eventually(holds)


async def test_a_run_cut_short_starves_nobody(sooner, rakuten):
    a, b, c, d, e, f = shelve(rakuten, 6)
    await put_monitor(sooner, a, b, c, d, e, f)
    await patrol(sooner)
    rakuten.calls.clear()
    rakuten.faults.extend([None, None, 500, 500, 500])

    assert not (await patrol(sooner)).complete
    assert (await patrol(sooner)).complete

    assert asked(rakuten) == [a, b, c, d, e, c, d, e, f, a, b]


async def test_a_watch_that_is_never_found_does_not_always_go_first(sooner, rakuten):
    a, b = shelve(rakuten, 2)
    await put_monitor(sooner, a, b)
    await patrol(sooner)
    await put_monitor(sooner, a, b, "shop:404")
    await patrol(sooner)
    await patrol(sooner)
    rakuten.faults.extend([None, 500, 500])
    await patrol(sooner)
    rakuten.calls.clear()

    await patrol(sooner)

    assert asked(rakuten) == [a, b, "shop:404"]


async def test_a_retry_takes_the_run_over_and_asks_only_what_is_left(sooner, rakuten):
    a, b, c = shelve(rakuten, 3, in_stock=True)
    await put_monitor(sooner, a, b, c)
    stuck, started_at = asyncio.Event(), ago()

    async def hang_on_the_second(_call):
        if len(rakuten.calls) == 2:
            await stuck.wait()

    rakuten.before_reply = hang_on_the_second
    first = asyncio.create_task(patrol(sooner, started_at=started_at))
    await eventually(lambda: len(rakuten.calls) == 2)
    await patrol(sooner, started_at=started_at)
    stuck.set()

    assert not (await first).complete
    assert (asked(rakuten), len(await fates(sooner))) == ([a, b, b, c], 3)


async def test_pausing_stops_a_run_in_progress(sooner, rakuten):
    codes = shelve(rakuten, 3, in_stock=True)
    await put_monitor(sooner, *codes)
    release = hold_replies(rakuten)
    running = asyncio.create_task(patrol(sooner))
    await eventually(lambda: rakuten.calls)

    await put_monitor(sooner, *codes, mode="paused")
    release.set()
    await running

    assert (len(rakuten.calls), await fates(sooner)) == (1, [])


async def test_the_schedule_follows_put_and_delete_and_keeps_an_operators_pause(sooner):
    await put_monitor(sooner, every_seconds=60)
    assert (await schedule(sooner)).action.task_queue == names.PATROL_QUEUE

    await put_monitor(sooner, every_seconds=90, priority="batch", mode="paused")
    await schedule_has(sooner, lambda s: s.state.paused)
    paused = await schedule(sooner)
    assert paused.spec.intervals[0].every == timedelta(seconds=90)
    assert paused.action.task_queue == names.BATCH_PATROL_QUEUE
    await put_monitor(sooner, mode="live")
    await schedule_has(sooner, lambda s: not s.state.paused)

    await sooner.temporal.get_schedule_handle("monitor-cards").pause(note="By hand")
    await put_monitor(sooner, every_seconds=30)
    await schedule_has(sooner, lambda s: s.spec.intervals[0].every.seconds == 30 and s.state.paused)

    await sooner.call("DELETE", "/v1/monitors/cards")
    await schedule_has(sooner, lambda s: s is None)
    assert (await sooner.api.get("/v1/monitors/cards")).status_code == 404


async def test_changes_made_while_temporal_was_down_reach_it_later(start, sooner, rakuten):
    deaf = await start(temporal_address=f"127.0.0.1:{free_port()}")
    await put_monitor(sooner, key="old")
    await deaf.call("DELETE", "/v1/monitors/old")
    await put_monitor(deaf, *shelve(rakuten, 1))

    async def old_is_gone():
        return await schedule(sooner, "old") is None

    async with sooner.working():
        await sooner.temporal.execute_workflow(
            SweepWorkflow.run,
            work.Sweep(work.Swept.MONITORS),
            id=str(uuid.uuid4()),
            task_queue=names.INBOX_QUEUE,
        )
        await eventually(lambda: rakuten.calls)
        await eventually(old_is_gone)

    await sooner.temporal.get_schedule_handle("monitor-cards").delete()
    jobs = await sooner.services.patrol_schedules()
    assert await schedules.repair(sooner.temporal, jobs, ago()) == ["monitor-cards"]


async def test_a_restock_reaches_every_target_although_one_hangs(sooner, rakuten, pager):
    [code], answer = shelve(rakuten, 1), asyncio.Event()

    async def hang(page):
        if page.target == "slow":
            await answer.wait()

    pager.before_reply = hang
    async with sooner.working():
        urls = [pager.url("slow") + "?rto=100", pager.url("quick")]
        await put_monitor(sooner, code, "shop:2", every_seconds=1, notify=urls)
        await eventually(lambda: rakuten.calls)
        for item in (code, "shop:2"):
            rakuten.stock(item, in_stock=True)
        await eventually(lambda: [page.target for page in pager.pages].count("quick") == 2)
        answer.set()
        await eventually(lambda: len(pager.pages) == 4)


async def test_an_urgent_patrol_that_overruns_has_its_next_run_waiting(sooner, rakuten):
    codes, release = shelve(rakuten, 2), hold_replies(rakuten)
    handle = sooner.temporal.get_schedule_handle("monitor-cards")

    async def skipped_a_tick():
        return (await handle.describe()).info.num_actions_skipped_overlap

    async with sooner.working():
        await put_monitor(sooner, *codes, every_seconds=1)
        await eventually(skipped_a_tick)
        assert len(rakuten.calls) == 1
        described = await handle.describe()
        assert (
            described.raw_description.info.buffer_size,
            len(described.info.running_actions),
        ) == (1, 1)
        release.set()
        await eventually(lambda: len(rakuten.calls) >= 4)

    assert asked(rakuten)[:4] == codes * 2


async def test_batch_patrols_that_fill_their_slots_delay_nothing_else(
    sooner, rakuten, amazon, ebay, shop, monkeypatch
):
    monkeypatch.setattr(worker, "PATROL_SLOTS", 2)
    release = hold_replies(amazon)
    async with sooner.working():
        for key in "abc":
            await put_monitor(sooner, "B000000001", key=key, source="amazon", priority="batch")
        await eventually(lambda: len(amazon.calls) == 2)

        await put_monitor(sooner, *shelve(rakuten, 1))
        await sooner.connect("seller")
        await sooner.visit()
        await sooner.connect_shop()
        await sooner.send(shop.place(shop.order()))
        await eventually(lambda: rakuten.calls and ebay.asked())
        await eventually(sooner.events)

        assert len(amazon.calls) == 2
        release.set()


async def test_the_report_and_the_doctor_name_a_monitor_that_overruns(sooner, rakuten):
    await put_monitor(sooner, *shelve(rakuten, 4), every_seconds=60)
    await patrol(sooner)
    await patrol(sooner)
    assert "overruns" not in (await sooner.command("doctor")).stdout
    await sooner.sql(
        "UPDATE patrols SET finished_at = started_at + interval '90 seconds', watches_seen = 2"
    )

    report = json.loads((await sooner.command("report", "revisit", "--json")).stdout)

    [monitor] = report["monitors"]
    assert (monitor["overruns"], monitor["run_seconds"]) == (True, 90)
    assert [w["predicted_seconds"] for w in report["watches"]] == [4 / 2 * 90] * 4
    assert all(w["mean_gap_seconds"] > 0 for w in report["watches"])
    assert "overruns" in (await sooner.command("report", "revisit")).stdout
    told = (await sooner.command("doctor")).stdout
    assert "monitor cards\n  It overruns its interval of 1 min: a run takes 1 min 30 s" in told


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"source": "ebay"}, "source: must be one of"),
        ({"watches": [{"code": "https://item.rakuten.co.jp/a/1/"}]}, "watches.0.code: must be"),
        ({"watches": [watch("a:1"), {"code": "A:1"}]}, "watches.1.code: is given twice"),
        ({"watches": [watch("a:1", official_price="0")]}, "watches.0.official_price"),
        ({"every_seconds": 0}, "every_seconds"),
    ],
    ids=range(5),
)
async def test_a_monitor_that_makes_no_sense_is_refused(sooner, fields, said):
    monitor = {"source": "rakuten_ichiba", "every_seconds": 60} | fields

    reply = await sooner.api.put("/v1/monitors/cards", json=monitor)

    assert (reply.status_code, reply.json()["detail"][: len(said)]) == (422, said)


async def test_watches_load_from_csv_as_people_type_it_or_not_at_all(sooner, rakuten, tmp_path):
    await put_monitor(sooner, *shelve(rakuten, 1))
    await patrol(sooner)
    path = tmp_path / "watches.csv"
    text = (
        "My boxes\n\nCode;Official Price;Official unit;Packs per box\n"
        "shop:2;¥5,280;Box;12\nshop:3;４４０円;パック;\nshop:4;5.400;;30.0\n"
    )

    path.write_text(text + "shop:5;5,28;;\n")
    refused = await sooner.command("import", "watches", path, "--monitor", "cards")
    assert "Row 7, column official_price" in str(refused.exception)
    assert await states(sooner) == ["sold_out"]

    path.write_text(text)
    await sooner.command("import", "watches", path, "--monitor", "cards")
    watches = (await sooner.get("/v1/monitors/cards"))["watches"]
    assert [(w["official_price"], w["official_unit"], w["packs_per_box"]) for w in watches[1:]] == [
        ("5280.00", "box", 12),
        ("440.00", "pack", None),
        ("5400.00", None, 30),
    ]
    await sooner.command("import", "watches", path, "--monitor", "cards", "--replace")
    assert await states(sooner) == ["unknown"] * 3


async def test_a_code_that_is_not_listed_is_named_and_does_not_skew_the_prediction(sooner, rakuten):
    await put_monitor(sooner, *shelve(rakuten, 1), "shop:404", every_seconds=600)

    await patrol(sooner)

    assert (await sooner.get("/v1/reports/revisit"))["monitors"][0]["predicted_seconds"] == 600
    assert "does not list 1 of its 2 watches" in (await sooner.command("doctor")).stdout
