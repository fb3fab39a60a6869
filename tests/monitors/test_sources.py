import json

import pytest

from tests.harness import shared_data
from tests.monitors.helpers import detections, patrol, put_monitor, shelve, states, watch

FORMS = {"rakuten_ichiba": "shop:{}", "rakuten_books": "45210000{:05}", "amazon": "B0000{:05}"}


@pytest.fixture(params=FORMS)
def source(request):
    return request.param


@pytest.fixture
def shelves(source, rakuten, amazon):
    return amazon if source == "amazon" else rakuten


def recorded(name):
    return json.loads(shared_data(f"rakuten/responses/{name}.json").read_text())


async def shown(sooner):
    return await sooner.get("/v1/monitors/cards")


async def test_a_source_tells_in_stock_from_sold_out_from_not_listed(sooner, source, shelves):
    there, gone = shelve(shelves, 2, FORMS[source])
    shelves.stock(there, in_stock=True, price=5500)
    await put_monitor(sooner, there, gone, FORMS[source].format(99), source=source)

    await patrol(sooner)

    first, _, unlisted = (await shown(sooner))["watches"]
    assert await states(sooner) == ["available", "sold_out", "unknown"]
    assert (first["price"], first["title"]) == ("5500.00", shelves.listings[there].title)
    assert first["url"].startswith("https://")
    assert (unlisted["last_seen_at"], "did not tell" in unlisted["last_error"]) == (None, True)


async def test_an_error_or_another_items_answer_is_never_sold_out(sooner, source, shelves):
    [code] = shelve(shelves, 1, FORMS[source], in_stock=True)
    await put_monitor(sooner, code, source=source)
    await patrol(sooner)
    stranger = {"itemCode": "x:1", "itemName": "", "jan": "1", "title": "", "availability": 0}
    nameless = {"itemCode": code, "jan": code}
    unclear = {"asin": code, "offersV2": {"listings": [{"availability": {"type": "UNKNOWN"}}]}}
    faults = [
        *(400, 403, 404, 429, 500, 503),
        {"hello": "world"},
        {"error": "system_error", "errors": [{"code": "Oops"}]},
        {"Items": [stranger], "itemsResult": {"items": [{"asin": "B999999999"}]}},
        {"Items": [nameless, None], "itemsResult": {"items": [unclear, None]}},
    ]

    for fault in faults:
        shelves.faults.append(fault)
        await patrol(sooner)
        [state] = (await shown(sooner))["watches"]
        assert (state["state"], bool(state["last_error"])) == ("available", True), fault

    await patrol(sooner)
    assert (await shown(sooner))["watches"][0]["last_error"] is None
    assert await sooner.event_types("stock.") == ["stock.available"]


@pytest.mark.parametrize(
    ("source", "name", "code", "state"),
    [
        ("rakuten_ichiba", "ichiba_itemcode_v2", "book:17924463", "available"),
        ("rakuten_ichiba", "ichiba_empty", "book:1", "unknown"),
        ("rakuten_ichiba", "ichiba_empty_no_items_key", "book:1", "unknown"),
        ("rakuten_books", "books_total_jan_availability4", "4988021149594", "available"),
        ("rakuten_books", "books_total_isbn", "978-4-08-882054-5", "available"),
        ("rakuten_books", "books_total_empty", "2100010283771", "unknown"),
    ],
)
async def test_rakutens_recorded_answers_are_read(sooner, rakuten, source, name, code, state):
    rakuten.faults.append(recorded(name))
    await put_monitor(sooner, code, source=source)

    await patrol(sooner)

    assert (await states(sooner), (await shown(sooner))["last_error"]) == ([state], None)


@pytest.mark.parametrize(
    ("condition", "state"), [("Unknown", "available"), (None, "available"), ("Used", "sold_out")]
)
async def test_at_amazon_only_a_known_fault_rules_a_listing_out(sooner, amazon, condition, state):
    listing = {"availability": {"type": "IN_STOCK"}, "condition": {"value": condition}}
    blank = {"availability": {"type": None}, "condition": {"value": condition}}
    item = {
        "itemInfo": {"title": {"displayValue": None}},
        "offersV2": {"listings": [blank, listing]},
    }
    amazon.faults.append({"itemsResult": {"items": [item | {"asin": "B000000001"}]}})
    await put_monitor(sooner, "B000000001", source="amazon")

    await patrol(sooner)

    assert await states(sooner) == [state]


@pytest.mark.parametrize("said", [{"availability": blank} for blank in ("", " ", None)] + [{}])
async def test_a_blank_availability_does_not_make_a_book_sold_out(sooner, rakuten, said):
    [code] = shelve(rakuten, 1, FORMS["rakuten_books"], in_stock=True)
    await put_monitor(sooner, code, source="rakuten_books")
    await patrol(sooner)
    blank = {"Items": [{"jan": code, "title": "BOX"} | said]}

    for asked_again, is_seen in ((blank, False), (503, False), (None, True)):
        rakuten.faults.extend([blank, asked_again])
        await patrol(sooner)
        [state] = (await shown(sooner))["watches"]
        assert (state["state"], state["last_error"] is None) == ("available", is_seen)

    assert await sooner.event_types("stock.") == ["stock.available"]


@pytest.mark.parametrize(("sold_out", "calls"), [("11", 1), ("", 3)])
async def test_a_books_restock_is_told_however_rakuten_says_sold_out(
    sooner, rakuten, sold_out, calls
):
    rakuten.books_sold_out = sold_out
    codes = shelve(rakuten, 2, FORMS["rakuten_books"], in_stock=True)
    await put_monitor(sooner, *(watch(c, search="BOX") for c in codes), source="rakuten_books")
    await patrol(sooner)

    rakuten.stock(codes[0], in_stock=False)
    await patrol(sooner)
    assert (await states(sooner), len(rakuten.calls) - 1) == (["sold_out", "available"], calls)

    rakuten.stock(codes[0], in_stock=True)
    await patrol(sooner)
    assert len(await detections(sooner, code=codes[0])) == 2


@pytest.mark.parametrize("name", ["ichiba", "books"])
async def test_a_retired_version_ends_the_run_and_names_its_setting(sooner, start, rakuten, name):
    source = f"rakuten_{name}"
    await put_monitor(sooner, *shelve(rakuten, 3, FORMS[source]), source=source)
    setattr(rakuten, f"{name}_version", "20990101")

    await patrol(sooner)

    assert len(rakuten.calls) == 1
    assert f"SOONER_RAKUTEN__{name.upper()}_VERSION" in (await sooner.faults())["monitor cards"]
    await patrol(await start(**{f"rakuten__{name}_version": "20990101"}))
    assert await states(sooner) == ["sold_out"] * 3


async def test_the_older_envelope_and_a_price_without_tax_are_read(sooner, rakuten):
    item = {
        "itemCode": "a:1",
        "itemName": "BOX",
        "itemPrice": 5000,
        "taxFlag": 1,
        "availability": 1,
    }
    rakuten.faults.append({"Items": [{"Item": item | {"itemUrl": "javascript:alert(1)"}}]})
    await put_monitor(sooner, "a:1")

    await patrol(sooner)

    [found] = await detections(sooner)
    assert (found["price"], found["url"]) == ("5500.00", None)


@pytest.mark.parametrize("source", ["rakuten_ichiba", "rakuten_books"])
async def test_a_shared_search_takes_a_call_for_thirty_and_the_missing_are_asked_alone(
    sooner, rakuten, source
):
    codes = shelve(rakuten, 33, FORMS[source], in_stock=True)
    rakuten.stock(codes[4], indexed=False)
    await put_monitor(sooner, *(watch(c, search="拡張パック　BOX") for c in codes), source=source)

    await patrol(sooner)

    assert [len(call.codes) for call in rakuten.calls] == [30, 2, 1]
    assert (rakuten.calls[-1].codes, set(await states(sooner))) == ([codes[4]], {"available"})


async def test_a_search_that_is_refused_costs_no_watch_its_sighting(sooner, rakuten):
    await put_monitor(sooner, *(watch(code, search="BOX 2") for code in shelve(rakuten, 2)))

    await patrol(sooner)

    assert await states(sooner) == ["sold_out"] * 2
    assert (await shown(sooner))["last_error"] == "Rakuten refused the keyword."


@pytest.mark.usefixtures("namespace")
async def test_a_fault_in_the_settings_ends_the_run_and_says_which(start, rakuten):
    rakuten.origin = "https://cards.example"
    lacking, proper = await start(), await start(rakuten__origin="https://cards.example/")
    await put_monitor(lacking, *shelve(rakuten, 3))

    await patrol(lacking)
    assert len(rakuten.calls) == 1
    assert "SOONER_RAKUTEN__ORIGIN" in (await lacking.faults())["monitor cards"]

    await patrol(proper)
    assert await states(proper) == ["sold_out"] * 3
    assert "monitor cards" not in await proper.faults()
    assert not any("accessKey" in call.asked for call in rakuten.calls)


@pytest.mark.usefixtures("namespace")
@pytest.mark.parametrize("version", ["3.3", "2.3"])
async def test_amazon_is_asked_for_ten_a_call_with_a_token_that_is_reused(start, amazon, version):
    sooner = await start(amazon__credential_version=version)
    await put_monitor(sooner, *shelve(amazon, 23, FORMS["amazon"]), source="amazon")

    await patrol(sooner)
    assert ([len(call.codes) for call in amazon.calls], len(amazon.tokens)) == ([10, 10, 3], 1)

    amazon.tokens.clear()
    await patrol(sooner)
    assert [call.status for call in amazon.calls[3:]] == [401, 200, 200, 200]
    calls = {b["budget"]: b["calls"] for b in (await sooner.get("/v1/reports/calls"))["budgets"]}
    assert (calls["amazon"], calls["amazon_tokens"]) == (7, 2)


async def test_amazon_is_off_unless_it_is_configured_and_keeps_to_its_daily_quota(start):
    sooner = await start(amazon__partner_tag="", amazon__calls_per_day=8640)
    monitor = {"source": "amazon", "every_seconds": 60}

    reply = await sooner.api.put("/v1/monitors/cards", json=monitor)

    assert (reply.status_code, "Amazon is off" in reply.text) == (422, True)
    assert sooner.services.sources["amazon"].limit.gap_seconds == 10
