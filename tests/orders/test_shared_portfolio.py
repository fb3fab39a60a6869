import pytest

from db.connections import channels
from db.sales import rejudging
from domain.work import Swept
from simulator.ebay.orders import Item
from tests.orders.odd import column

MUG = {"product": "mug", "sku": "MUG-BLUE"}
SHARING = {"portfolio_only": True, "shared_portfolio": True}


@pytest.fixture
def load(sooner, tmp_path):
    async def load(what, text, *options):
        (path := tmp_path / "file.csv").write_text(text)
        return (await sooner.command("import", what, path, *options)).output

    return load


async def share(sooner, *items):
    return await sooner.call("PUT", "/v1/portfolio", {"items": list(items)})


async def test_a_new_resellers_first_order_is_matched_and_its_own_portfolio_comes_first(
    sooner, ebay
):
    assert await share(sooner, MUG, {"product": "jug", "sku": "JUG"}) == {"items": 2, "removed": []}
    await sooner.connect(**SHARING)
    await sooner.connect("apart", portfolio_only=True)
    await sooner.set_portfolio({"product": "their-jug", "sku": "JUG"})
    sale, apart = ebay.sell("shop", Item(), Item(sku="JUG"), Item(sku="OWN")), ebay.sell("apart")

    await sooner.poll(), await sooner.poll("apart")

    assert column(await sooner.order(sale), "product") == ["mug", "their-jug", None]
    assert (await sooner.order(apart))["skip_reason"] == "not_in_portfolio"
    await sooner.patch("apart", shared_portfolio=True)
    await sooner.refetch("apart")
    assert (await sooner.order(apart))["imported"]


async def test_a_change_lets_in_the_waiting_orders_of_every_channel(sooner, ebay, monkeypatch):
    monkeypatch.setattr(rejudging, "_CHANNELS_AT_ONCE", 2)
    for key in "abcde":
        await sooner.connect(key, **SHARING)
        ebay.sell(key), ebay.sell(key, Item(sku="OWN"))
        await sooner.poll(key)

    async with sooner.services.db.transaction() as tx:
        await channels.get(tx, "c", lock=True)
        await sooner.call("PUT", "/v1/portfolio/mug", {"sku": "MUG-BLUE"})
    assert len(await sooner.orders(skip_reason="being_fetched")) == 4

    await sooner.sweep(Swept.THE_REST)
    for key in "abcde":
        await sooner.refetch(key)
    assert sorted(event["data"]["channel"] for event in await sooner.events()) == list("abcde")
    assert await sooner.sql("SELECT * FROM jobs WHERE kind = 'rejudge'") == []


async def test_it_is_read_changed_and_deleted_by_product(sooner):
    await share(sooner, MUG, {"product": "a/b", "sku": "AB"})
    await sooner.call("PUT", "/v1/portfolio/mug", {"sku": "MUG-2"})
    await sooner.call("DELETE", "/v1/portfolio/mug", sku=MUG["sku"])
    await sooner.call("DELETE", "/v1/portfolio/a/b")

    whole = await sooner.get("/v1/portfolio")
    assert whole["items"] == [
        {"product": "mug", "sku": "MUG-2", "listing_id": None, "contains": []}
    ]
    assert await sooner.call("PUT", "/v1/portfolio", whole) == {"items": 1, "removed": []}
    for body, said in [({"sku": "MUG-2"}, "same sku,"), ({"listing_id": "7"}, "sku")]:
        reply = await sooner.api.put("/v1/portfolio/cup", json=body)
        assert (reply.status_code, said in reply.text) == (422, True)


async def test_it_is_loaded_from_a_file_whole_or_not_at_all(sooner, ebay, load):
    await sooner.connect(**SHARING)
    ebay.sell("shop")
    await sooner.poll()
    sheet = "Product;SKU\nmug;MUG-BLUE\n"

    assert "Would load 1 items" in await load("portfolio", sheet, "--shared", "--dry-run")
    assert "Row 3, column product" in await load("portfolio", sheet + "cup;MUG-BLUE", "--shared")
    assert "column channel" in await load("portfolio", "channel,product,sku\na,b,c", "--shared")
    assert (await sooner.get("/v1/portfolio"))["items"] == []
    assert "that they let in: 1" in await load("portfolio", sheet, "--shared")


@pytest.mark.parametrize("path", ["/v1/portfolio", "/v1/channels/shop/portfolio"])
async def test_a_whole_portfolio_names_the_products_that_it_removes(sooner, path):
    await sooner.connect("shop")
    jug, cup = ({"product": name, "sku": name.upper()} for name in ("jug", "cup"))
    await sooner.call("PUT", path, {"items": [MUG, jug, cup]})

    replaced = await sooner.call("PUT", path, {"items": [jug | {"sku": "EWER"}]})

    assert replaced == {"items": 1, "removed": ["cup", "mug"]}
