import pytest

from tests.harness import ago

HEADER = "key,platform,customer,refresh_token,portfolio_only,last_order_at\n"
CLEAN = HEADER + "007,ebay,Müller,t1,true,2026-03-31\nb,ebay,0042,t2,false,\n"


@pytest.fixture
def load(sooner, tmp_path):
    async def load(text, *options, encoding="utf-8"):
        (path := tmp_path / "channels.csv").write_bytes(text.encode(encoding))
        return await sooner.command("import", "channels", path, *options)

    return load


async def stored(sooner):
    fields = ("key", "customer", "portfolio_only", "last_order_at")
    return [tuple(c[name] for name in fields) for c in (await sooner.get("/v1/channels"))["items"]]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";"),
        "sep=\t\n" + CLEAN.replace(",", "\t"),
        "Our channels,,,,,\n\n" + CLEAN.replace("\nb", "\n,,,,,\nb") + "\n\n",
        CLEAN.replace("refresh_token", "Refresh Token").replace("ebay", "eBay"),
        CLEAN.replace("true", "YES").replace("false,", "No,NULL"),
        CLEAN.replace("2026-03-31", "31.03.2026"),
        CLEAN.replace("2026-03-31", "3/31/26 12:00 AM"),
        CLEAN.replace("2026-03-31", '"March 31, 2026"'),
        CLEAN.replace("007", '="007"').replace(",", " , "),
    ],
)
async def test_a_file_as_people_save_it_loads_like_a_clean_one(sooner, load, text):
    result = await load(text)

    assert "Loaded 2 channels: 2 new" in result.stdout, result.stderr
    assert await stored(sooner) == [
        ("007", "Müller", True, "2026-03-31T00:00:00Z"),
        ("b", "0042", False, None),
    ]


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ("c,ebay,x,t3,maybe,", "Row 4, column portfolio_only"),
        ("c,ebay,x,t3,,", "Row 4, column portfolio_only: is required"),
        ("c,ebay,,t3,true,", "Row 4, column customer: a new channel needs one"),
        ("c,etsy,x,t3,true,", "Row 4, column platform"),
        ("c,ebay,x,,true,", "Row 4, column credentials: a new channel needs them"),
        ("c,ebay,x,t3,true,01/02/2026", "Row 4, column last_order_at: '01/02/2026' could have"),
        ("c,ebay,x,t3,true,46112", "Row 4, column last_order_at: '46112' is a number"),
        ("1.23457E+11,ebay,x,t3,true,", "Row 4, column key: '1.23457E+11' is an id that a spread"),
        ("b,ebay,x,t3,true,", "Row 4, column key: 'b' is also in row 3"),
        ("c,ebay,Smith, J,t3,true,2026-01-01", "Row 4: has more cells than the header"),
        ('c,ebay,"x,t3,true,', "Row 4: has a quotation mark out of place"),
    ],
)
async def test_one_fault_is_named_and_nothing_is_loaded(sooner, load, row, said):
    result = await load(CLEAN + row)

    assert result.exit_code == 1
    assert said in result.output
    assert await stored(sooner) == []


async def test_a_misspelt_column_stops_the_load_and_a_foreign_one_does_not(load):
    misspelt = await load(CLEAN.replace("last_order_at", "imprt_from"))
    foreign = await load(CLEAN.replace("last_order_at", "notes"))

    assert "Rename it to import_from" in misspelt.output
    assert (foreign.exit_code, foreign.stderr) == (0, "Ignored columns: notes\n")


async def test_another_encoding_must_be_named(sooner, load):
    assert "--encoding cp1252" in (await load(CLEAN, encoding="cp1252")).output

    await load(CLEAN, "--encoding", "cp1252", encoding="cp1252")

    assert (await sooner.channel("007"))["customer"] == "Müller"


async def test_an_ambiguous_date_follows_the_option_or_the_rest_of_the_file(sooner, load):
    text = HEADER + "a,ebay,x,t,true,01/02/2026\n"

    await load(text, "--dates", "mdy")
    assert (await sooner.channel("a"))["last_order_at"] == "2026-01-02T00:00:00Z"
    await load(text + "b,ebay,x,t,true,31/03/2026\n")
    assert (await sooner.channel("a"))["last_order_at"] == "2026-02-01T00:00:00Z"


async def test_loading_again_changes_nothing_and_keeps_a_pause(sooner, load):
    await load(CLEAN)
    await sooner.patch("b", mode="paused")

    assert "0 new, 0 changed, 2 unchanged" in (await load(CLEAN)).stdout
    assert (await sooner.channel("b"))["mode"] == "paused"


async def test_a_dry_run_tells_the_calls_a_day_and_changes_nothing(sooner, load):
    sold = ago(days=3).isoformat()
    rows = [f"s{n},ebay,c{n},t{n},true,{sold if n < 257 else ''}\n" for n in range(2637)]

    result = await load(HEADER + "".join(rows), "--dry-run")

    assert "257 active and 2,380 quiet channels" in result.stdout
    assert f"{257 * 96 + 2380 * 18:,}" in result.stdout
    assert await stored(sooner) == []
