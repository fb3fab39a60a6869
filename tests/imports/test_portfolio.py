import pytest

from simulator.ebay.orders import Item

HEADER = "Channel;Product;SKU;Listing ID\n"


@pytest.fixture
async def load(sooner, tmp_path):
    await sooner.connect(portfolio_only=True)
    await sooner.set_portfolio({"product": "old", "sku": "OLD"})

    async def load(rows, *options):
        (path := tmp_path / "portfolio.csv").write_text(HEADER + rows)
        return await sooner.command("import", "portfolio", path, *options)

    return load


async def items(sooner):
    page = await sooner.get("/v1/channels/shop/portfolio")
    return [(item["product"], item["sku"], item["listing_id"]) for item in page["items"]]


async def test_ids_stay_text_and_other_products_stay_unless_replaced(sooner, load):
    await load("shop;0012;00450;110000000001\n")
    assert await items(sooner) == [("old", "OLD", None), ("0012", "00450", "110000000001")]

    await load("shop;0012;00450;\n", "--replace")
    assert await items(sooner) == [("0012", "00450", None)]


async def test_a_waiting_order_is_imported_by_the_load_but_not_by_its_dry_run(sooner, ebay, load):
    ebay.sell("shop", Item("110000000001", "MUG"))
    await sooner.poll()

    assert "that they let in: 1." in (await load("shop;mug;MUG;\n", "--dry-run")).stdout
    assert await sooner.event_types() == []
    await load("shop;mug;MUG;\n")
    await sooner.refetch()
    assert await sooner.event_types() == ["order.imported"]


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ("gone;cup;CUP;", "Row 3, column channel: there is no channel 'gone'"),
        ("shop;cup;;", "Row 3, column sku: give a sku, a listing_id or both"),
        ("shop;cup;;1,1E+11", "Row 3, column listing_id: '1,1E+11' is an id that a spreadsheet"),
        ("shop;cup;;110.000.000.001", "Row 3, column listing_id"),
        ("shop;cup;MUG;", "Row 3, column product: products 'mug' and 'cup' have the same sku"),
    ],
)
async def test_one_fault_is_named_and_nothing_is_loaded(sooner, load, row, said):
    result = await load(f"shop;mug;MUG;\n{row}\n")

    assert said in result.output
    assert await items(sooner) == [("old", "OLD", None)]
