"""Stock files as suppliers and warehouses write them."""

import pytest

from tests.harness import ago


@pytest.fixture
def load(us, tmp_path):
    async def load(text, *options, anchor="--counted-at=now"):
        (path := tmp_path / "stock.csv").write_text(text)
        return await us.sooner.command("import", "inventory", path, anchor, *options)

    return load


async def stock(us):
    items = (await us.sooner.get("/v1/inventory"))["items"]
    return {each["product"]: each["on_hand"] for each in items}


async def test_a_negative_row_sells_out_and_holds_back_no_other(us, load):
    skus = ["BOWL", "PLATE", "CUP"]
    reseller = await us.connect(us.reseller("woocommerce", skus=skus), skus)

    await load("product,on_hand\nBOWL,-2\nPLATE,0\nCUP,4", "--sell-out")
    await us.settle()

    assert reseller.shows() == {"BOWL": 0, "PLATE": 0, "CUP": 4}


async def test_a_load_names_a_product_that_no_portfolio_has(us, load):
    await us.enrol_with_kits("woocommerce")

    known, misspelt = await load("SKU,Qty\nMUG,6\nJUG,6"), await load("SKU,Qty\nMUG,6\nJGU,6")

    assert "In no portfolio" not in known.stderr
    assert "no listing follows them: 1, such as 'JGU'" in misspelt.stderr


async def test_a_load_with_no_time_says_first_what_a_count_of_the_shelf_needs(us, load):
    result = await load("SKU,Qty\nMUG,6", anchor="--skip-refused")

    assert "Error: Say when the shelf was counted: --counted-at TIME" in str(result.exception)
    assert (result.exit_code, await stock(us)) == (1, {})


@pytest.mark.parametrize("was_counted", [True, False])
async def test_a_complete_feed_sells_out_what_it_leaves_out(us, load, was_counted):
    reseller = await us.enrol_with_kits("woocommerce")
    if was_counted:
        await load("product,on_hand\nMUG,6\nJUG,6")

    ran = await load("product,on_hand\nMUG,3", "--complete", "--sell-out")
    await us.settle()

    assert reseller.shows() == {"MUG": 3, "JUG": 0, "PACK": 1, "SET": 0, "TEA": 10}
    assert (await stock(us), "Left out, and so 0: 1." in ran.stdout) == ({"MUG": 3, "JUG": 0}, True)


async def test_a_complete_load_keeps_the_guard_and_any_newer_count(us):
    await us.state(ago(hours=2), A=1, B=1, C=1, D=1)
    await us.state(E=5)

    async def post(*products):
        items = [{"product": name, "on_hand": 2} for name in products]
        body = {"items": items, "counted_at": ago(hours=1).isoformat(), "complete": True}
        return await us.sooner.api.post("/v1/inventory", json=body)

    assert ((await post()).status_code, (await post("A")).status_code) == (409, 409)
    assert (await post("A", "B", "C")).json()["left_out"] == ["D"]
    assert await stock(us) == {"A": 2, "B": 2, "C": 2, "D": 0, "E": 5}


@pytest.mark.parametrize("odd", ["JUG,", "JUG,call us", "JUG,4.5", "JUG,1,200", "JUG,4\nJUG,5"])
async def test_a_skipped_product_is_not_taken_for_a_missing_one(us, load, odd):
    await us.state(ago(hours=1), MUG=6, JUG=6, CUP=6, PAN=6, POT=6)
    text = f"product,on_hand\nMUG,0\n{odd}\nPAN,6\nPOT,6"
    assert "--skip-refused" in str((await load(text, "--complete")).exception)

    ran = await load(text, "--complete", "--skip-refused")

    assert (ran.exit_code, ran.stderr.startswith("Row ")) == (1, True)
    assert await stock(us) == {"MUG": 0, "JUG": 6, "CUP": 0, "PAN": 6, "POT": 6}


@pytest.mark.parametrize(
    "text",
    [
        "SKU;Description;Qty;Counted By\nMUG;A mug;7;Jo\nJUG;A jug;2-;Jo\nTotal;;5;",
        "Item Code,Warehouse,Stock Level\nMUG,N,3\nMUG,S,3\nMUG,E,1\nJUG,N,(3)\nJUG,S,1\n,,5",
        "Products\n\nHandle,SKU,Location,Available,On hand\nm,MUG,N,1,7\nm,MUG,S,not stocked,not stocked\nj,JUG,N,-2,-2",  # noqa: E501
        "SKU,Site,Qty\nMUG,A,7\nMUG,Total,7\nSubtotal,,7\nJUG,A,-2\nJUG,All,-2\nTOTAL (2)",
        "Part Number,Location,Bin,Available\nMUG,N,1,>5\nMUG,N,2,2+\nMUG,N,2,2+\nJUG,N,1,-2",
    ],
)
async def test_a_feed_loads_as_it_is(us, load, text):
    assert (await load(text)).exit_code == 0
    assert await stock(us) == {"MUG": 7, "JUG": -2}


async def test_rows_that_differ_in_a_column_that_is_not_known_are_not_guessed_at(us, load):
    text = "Artikel,Lager,Menge\nMUG,Nord,3\nMUG,Ost,3"
    named = ("--column=product=Artikel", "--column=on_hand=Menge")

    assert "--column warehouse=" in (await load(text, *named)).stderr
    await load(text, *named, "--column=warehouse=Lager")
    assert await stock(us) == {"MUG": 6}


async def test_a_vague_heading_takes_the_form_of_the_option_and_quantity_does_not(us, load):
    await load("sku,qty\nMUG,7", anchor="--cursor=0")

    assert (await us.sooner.get("/v1/inventory/MUG"))["quantity"] == 7
    assert "--column on_hand=quantity" in str((await load("sku,quantity\nMUG,7")).exception)


async def test_the_api_adds_up_warehouses_too(us):
    items = [{"product": "MUG", "warehouse": name, "on_hand": 4} for name in "NSS"]

    await us.sooner.call("POST", "/v1/inventory", {"items": items, "counted_at": ago().isoformat()})

    assert await stock(us) == {"MUG": 8}


async def test_a_row_that_is_hard_to_place_is_not_taken_for_a_missing_product(us, load):
    await us.state(ago(hours=1), MUG=6, OIL=6, CUP=6, **{"123456789012": 6})
    text = "name,sku,on_hand\nMug, blue,MUG,5\nPan,1.23457E+11,5\n"
    text += "Cup,\uff23\uff35\uff30,2\nTotal,OIL,9"

    await load(text, "--complete", "--skip-refused")

    assert await stock(us) == {"MUG": 6, "123456789012": 6, "CUP": 2, "OIL": 9}


@pytest.mark.parametrize(
    "text", ["SKU,Site,Qty\nMUG,A,5\nMUG,B,6\nMUG,,11", "SKU,Qty,Available\nMUG,100,3"]
)
async def test_a_count_that_could_be_read_in_two_ways_is_not_loaded(us, load, text):
    assert ((await load(text)).exit_code, await stock(us)) == (1, {})
