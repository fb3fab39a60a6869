import pytest

from simulator.resellers import KINDS
from tests.inventory.helpers import item_for
from tests.units.shops import place

SOCKS = [{"product": "box", "quantity": 1}, {"product": "sock", "quantity": 5}]


@pytest.mark.parametrize("kind", KINDS)
async def test_a_pack_and_a_kit_show_and_take_their_parts(us, kind):
    reseller = await us.enrol_with_kits(kind)
    await us.have(MUG=9, JUG=3)
    assert reseller.shows() == {"MUG": 9, "JUG": 3, "PACK": 3, "SET": 3, "TEA": 10}

    await us.hear_of(placed := place(reseller, {"PACK": 2, "SET": 1}))
    await us.later()

    assert reseller.shows() == {"MUG": 1, "JUG": 2, "PACK": 0, "SET": 0, "TEA": 10}
    pack = (await us.sooner.order(placed.order))["lines"][0]
    assert (pack["product"], pack["quantity_to_ship"], pack["contains"]) == (
        "PACK",
        2,
        [{"product": "MUG", "quantity": 3}],
    )
    assert {x["sku"] for x in (await us.sooner.get("/v1/inventory/JUG"))["listings"]} == {
        "JUG",
        "SET",
    }


async def test_a_kit_waits_for_a_count_of_each_part_unless_one_has_run_out(us):
    reseller = await us.enrol_with_kits("shopify")

    await us.have(MUG=9)
    assert reseller.shows()["SET"] == 10
    await us.have(MUG=1)
    assert reseller.shows()["SET"] == 0


async def test_a_product_that_turns_out_to_be_a_pack_is_counted_anew_in_its_open_orders(us):
    reseller = await us.connect(
        us.reseller("woocommerce", skus=["PACK"]), (), shared_portfolio=True
    )
    await us.sooner.call("PUT", "/v1/portfolio/PACK", {"sku": "PACK"})
    await us.have(MUG=9)
    await us.hear_of(place(reseller, {"PACK": 1}))

    await us.sooner.call("PUT", "/v1/portfolio", {"items": [item_for("PACK")]})
    await us.later()

    assert (await us.available(), reseller.shows()) == (6, {"PACK": 2})
    assert (await us.sooner.events())[-1]["data"]["lines"][0]["contains"]


@pytest.mark.parametrize(
    ("items", "said"),
    [
        ([item_for("PACK"), {**item_for("MUG"), "contains": SOCKS}], "MUG"),
        ([item_for("PACK"), {"product": "PACK", "sku": "OTHER"}], "differ in `contains`"),
        ([{**item_for("MUG"), "contains": SOCKS * 2}], "named twice"),
        ([{**item_for("MUG"), "contains": [{"product": "sock", "quantity": 0}]}], "quantity"),
    ],
    ids=["a kit in a kit", "two contents", "a part twice", "none of a part"],
)
async def test_contents_that_could_not_be_counted_are_refused(sooner, items, said):
    await sooner.connect()

    for path in ("/v1/portfolio", "/v1/channels/shop/portfolio"):
        reply = await sooner.api.put(path, json={"items": items})
        assert (reply.status_code, said in reply.text) == (422, True)


@pytest.mark.parametrize("cell", ["sock: 5; box: 1", "5 x sock; 1 x box", "sock x 5;box x 1"])
async def test_a_file_gives_the_contents_as_people_write_them(sooner, tmp_path, cell):
    await sooner.connect()
    (path := tmp_path / "items.csv").write_text(
        f'channel,product,sku,contains\nshop,gift,GIFT,"{cell}"\n'
    )

    result = await sooner.command("import", "portfolio", path)

    assert result.exit_code == 0, result.output
    assert (await sooner.get("/v1/channels/shop/portfolio"))["items"][0]["contains"] == SOCKS


@pytest.mark.parametrize("path", ["/v1/portfolio", "/v1/channels/shop/portfolio"])
async def test_a_load_that_says_nothing_of_contents_keeps_them(sooner, tmp_path, path):
    await sooner.connect()
    plain, is_shared = {"product": "PACK", "sku": "PACK"}, path == "/v1/portfolio"
    (sheet := tmp_path / "items.csv").write_text(
        "product,sku\nPACK,P-3" if is_shared else "channel,product,sku\nshop,PACK,P-3"
    )
    await sooner.call("PUT", path, {"items": [item_for("PACK")]})

    await sooner.call("PUT", path, {"items": [plain]})
    await sooner.call("PUT", f"{path}/PACK", {"sku": "P-2"})
    await sooner.command("import", "portfolio", sheet, *["--shared"] * is_shared)

    [item] = (await sooner.get(path))["items"]
    assert (item["sku"], item["contains"]) == ("P-3", item_for("PACK")["contains"])
    await sooner.call("PUT", path, {"items": [plain | {"contains": []}]})
    assert (await sooner.get(path))["items"][0]["contains"] == []
