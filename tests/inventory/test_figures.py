import pytest

from tests.harness import SUPPORT_KEY, ago, bearer
from tests.inventory.helpers import written


@pytest.fixture
def load(sooner, tmp_path):
    async def load(text, *options):
        (path := tmp_path / "stock.csv").write_text(text)
        result = await sooner.command("import", "inventory", path, "--counted-at=now", *options)
        return " ".join((str(result.exception or "") + result.output).split())

    return load


async def quantities(sooner):
    return {x["product"]: x["on_hand"] for x in (await sooner.get("/v1/inventory"))["items"]}


async def test_a_channel_is_off_until_it_opts_in_and_shadow_sends_nothing(us):
    reseller = await us.enrol("shopify", inventory_sync=None)
    await us.have(MUG=4)
    assert (await us.standing(), us.sooner.stand_ins.shopify.calls) == ([], [])

    await us.sooner.patch("shopify", inventory_sync="shadow", inventory_buffer=1)
    await us.settle()
    [told] = await us.listings(product="MUG")
    assert (told["state"], told["should_show"], told["shows"], reseller.writes) == (
        "shadow",
        3,
        10,
        [],
    )

    await us.sooner.patch("shopify", inventory_sync="live", inventory_cap=2)
    await us.settle()
    await us.state(MUG=0)
    await us.recount()
    await us.sooner.patch("shopify", inventory_sync="off")
    await us.send()
    await us.settle()
    assert (written(reseller), await us.listings()) == ([("MUG", 2)], [])


async def test_a_put_that_knows_nothing_of_inventory_keeps_its_fields(us):
    reseller = await us.enrol("ebay", inventory_cap=3)

    channel = await us.sooner.connect(reseller.name)

    assert (channel["inventory_sync"], channel["inventory_cap"]) == ("live", 3)


async def test_the_shared_portfolio_names_listings_too_and_a_change_to_it_takes_no_reading(us):
    reseller = await us.connect(us.reseller("woocommerce"), (), shared_portfolio=True)
    await us.have(MUG=1)

    await us.sooner.call("PUT", "/v1/portfolio", {"items": [{"product": "MUG", "sku": "MUG"}]})
    await us.recount()
    await us.send()

    assert written(reseller) == [("MUG", 1)]


async def test_a_product_that_leaves_the_portfolio_is_no_longer_set(us):
    reseller = await us.enrol("woocommerce")
    await us.state(MUG=0)
    await us.recount()

    await us.sooner.set_portfolio(key=reseller.name)
    await us.send()
    await us.settle()

    assert reseller.writes == []


async def test_one_shop_has_one_writer(us):
    reseller = await us.enrol("shopify")
    twin = reseller.channel() | {"customer": "acme", "inventory_sync": "live"}

    reply = await us.sooner.api.put("/v1/channels/twin", json=twin)

    assert (reply.status_code, "are one shop" in reply.text) == (409, True)


async def test_the_report_gives_the_wait_and_what_is_on_sale_beyond_what_there_is(us):
    await us.enrol("ebay")
    await us.enrol("shopify")
    await us.state(MUG=0, JUG=50)
    await us.recount()

    before = await us.report()
    await us.send()
    after = await us.report()

    assert (before["oversold"], before["pending"], before["sell_outs"]["still_open"]) == (
        2,
        {"sell_out": 2},
        1,
    )
    assert (after["oversold"], after["listings"], after["sold_out"]) == (0, {"shown": 4}, 1)
    assert (after["sell_outs"]["changes"], after["other_changes"]["changes"]) == (1, 0)
    assert after["sell_outs"]["max_seconds"] > 0
    assert "listings: shown" in (await us.sooner.command("report", "inventory")).stdout


@pytest.mark.parametrize(
    "figure",
    [
        {"on_hand": "many"},
        {"on_hand": 1.5},
        {"on_hand": True},
        {},
        {"on_hand": 1, "quantity": 1},
        {"on_hand": 1, "cursor": "0"},
        {"on_hand": 1, "counted_at": "2999-01-01T00:00:00Z"},
        {"on_hand": 1, "counted_at": "2001-01-01T00:00:00Z"},
        {"quantity": 1},
        {"quantity": 1, "cursor": "soon"},
        {"quantity": 1, "cursor": "99"},
        {"quantity": 1, "as_of": "2027-01-01T00:00:00Z"},
    ],
    ids=str,
)
async def test_a_bad_count_is_refused_with_its_place_and_nothing_is_stored(sooner, figure):
    items = [{"product": "a", "on_hand": 1}, {"product": "b"} | figure]

    reply = await sooner.api.post(
        "/v1/inventory", json={"items": items, "counted_at": ago().isoformat()}
    )

    assert (reply.status_code, await quantities(sooner)) == (422, {})
    assert "items.1" in reply.text or '"items",1' in reply.text


async def test_support_reads_figures_and_sets_none(sooner):
    await sooner.call("PUT", "/v1/inventory/a/b %", {"quantity": 1, "cursor": "0"})
    support = {"headers": bearer(SUPPORT_KEY)}

    assert (
        await sooner.api.put("/v1/inventory/a", json={"quantity": 0}, **support)
    ).status_code == 403
    assert (await sooner.api.get("/v1/inventory/a/b %", **support)).json()["product"] == "a/b %"


async def test_a_dry_run_counts_the_listings_and_the_calls_and_changes_nothing(us, load):
    for kind in ("ebay", "ebay-managed", "tiktok"):
        await us.enrol(kind)
    await us.enrol("shopify", inventory_sync="shadow")

    said = await load(
        "Stock of today\n\nProduct;On hand;Bin\nMUG;0;A\nJUG;4,0;B\n\nHAT;1 200;C\n", "--dry-run"
    )

    assert "would change: 6, of which 3 would sell out. In shadow: 2 more." in said
    assert "2 of ebay_inventory, 1 of ebay_trading, 2 of tiktok" in said
    assert await quantities(us.sooner) == {}


@pytest.mark.parametrize("quantity", ["lots", "1.5", "1,200", "1e3", ""])
async def test_a_file_with_a_bad_quantity_is_refused_by_its_row(sooner, load, quantity):
    said = await load(f"product;on_hand\nMUG;1\nJUG;{quantity}\n")

    assert ("3" in said, "on_hand" in said, await quantities(sooner)) == (True, True, {})


async def test_a_load_that_would_sell_out_most_must_say_that_it_means_to(sooner, load):
    await load("product,on_hand\na,1\nb,2\nc,3\nd,4")
    emptied = "product,on_hand\na,0\nb,0\nc,0"

    assert "would sell out 3 of the 4 products" in await load(emptied)
    assert await quantities(sooner) == {"a": 1, "b": 2, "c": 3, "d": 4}
    await load(emptied, "--sell-out")
    assert await quantities(sooner) == {"a": 0, "b": 0, "c": 0, "d": 4}


async def test_selling_out_all_that_is_listed_is_refused_however_much_else_there_is(us, load):
    await us.enrol("ebay")
    await load("product,on_hand\nMUG,1\nJUG,2\na,3\nb,4\nc,5")

    assert "would sell out 2 of the 2" in await load("product,on_hand\nMUG,0\nJUG,0")


async def test_a_second_channel_that_turns_out_to_be_the_same_account_writes_nothing(us):
    reseller = await us.enrol("ebay")
    await us.sooner.connect("twin", "ebay", inventory_sync="live", inventory_cap=3)
    await us.sooner.set_portfolio({"product": "MUG", "sku": "MUG"}, key="twin")
    reseller.sell("TEA")
    for key in ("ebay", "twin"):
        await us.sooner.poll(key)

    await us.have(MUG=8)

    assert (await us.standing(), written(reseller)) == (["shown", "second_writer"], [("MUG", 8)])
