import pytest

from domain.connections.suggestions import Suggester
from simulator.shopify.goods import Product, Variant
from tests.dashboard.helpers import open_desk
from tests.harness import SUPPORT_KEY
from tests.inventory.helpers import item_for, written

CATALOGUE = [
    ("mug", "MUG-BLUE-01", "Stoneware mug, blue"),
    ("red-mug", "MUG-RED-02", "Stoneware mug, red"),
    ("kettle", "KT-1700", "Électric kettle 1.7 l"),
]


@pytest.mark.parametrize(
    ("sku", "title", "likely"),
    [
        ("mug blue 01", "Kettle", ["mug"]),
        ("WS-KT1700", "", ["kettle"]),
        (None, "ELECTRIC Kettle, boxed", ["kettle"]),
        ("A1", "Red mug", ["red-mug"]),
        ("BELL", "Bicycle bell", []),
        (None, "", []),
    ],
)
def test_products_are_suggested_by_sku_and_by_title(sku, title, likely):
    assert Suggester(CATALOGUE).likely(sku, title)[:1] == likely


@pytest.mark.parametrize("portfolio", ["/v1/portfolio", "/v1/channels/shop/portfolio"])
async def test_a_second_sku_is_added_and_one_can_be_removed(sooner, portfolio):
    async def items():
        found = (await sooner.get(portfolio))["items"]
        return {item["sku"]: len(item["contains"] or ()) for item in found}

    await sooner.connect()
    parts = [{"product": "mug", "quantity": 2}]
    await sooner.call("PUT", f"{portfolio}/pair", {"sku": "A", "contains": parts})
    for _ in range(2):
        await sooner.call("PUT", f"{portfolio}/pair", {"sku": "B"})
    assert await items() == {"A": 1, "B": 1}

    await sooner.call("DELETE", f"{portfolio}/pair", sku="A")

    assert await items() == {"B": 1}


async def test_listings_are_read_once_on_request_with_sync_off(sooner, us):
    reseller = await us.enrol("woocommerce", "shop", inventory_sync="off")
    await us.have(MUG=0)

    await sooner.call("POST", "/v1/channels/shop/listings/check")
    await us.settle()

    [listing] = await us.listings(matched=False)
    assert (listing["sku"], listing["product"], listing["state"]) == ("TEA", None, "unmatched")
    assert (written(reseller), await us.check_those_due()) == ([], [])
    assert not await sooner.sql("SELECT 1 FROM jobs WHERE kind = 'check_listings'")


async def test_a_kit_that_is_mapped_at_one_shop_still_takes_its_parts(sooner, us, desk):
    await sooner.call("PUT", "/v1/portfolio", {"items": [item_for("PACK")]})
    reseller = await us.connect(us.reseller("shopify", "shop", ["MY-PACK"]), portfolio_only=True)
    await us.have(MUG=7)
    await desk.open("/unmatched?of=listings")

    assert "Mapped." in await desk.press("Map to PACK")
    await us.settle()

    assert reseller.shows() == {"MY-PACK": 2}
    six = {"sku": "PACK", "contains": [{"product": "MUG", "quantity": 6}]}
    await sooner.call("PUT", "/v1/portfolio/PACK", six)
    await us.settle()
    assert reseller.shows() == {"MY-PACK": 1}


async def test_a_deleted_variation_or_a_closed_channel_is_not_offered_a_map(sooner, us, desk):
    reseller = await us.connect(us.reseller("shopify", "shop", []), (), portfolio_only=True)
    gone, kept = (
        reseller.shop.order(Product(variants=[Variant("Blue", s)])) for s in (None, "TEA")
    )
    gone.lines[0].variant.id = None
    await sooner.deliver(reseller.shop.place(gone), reseller.shop.place(kept))

    await desk.open("/unmatched")
    assert await desk.page.locator("form[action*='listing_id']").count() == 0
    assert "TEA" in await desk.words()

    await sooner.call("DELETE", "/v1/channels/shop", listings="keep")
    assert "TEA" not in await desk.open("/unmatched")


async def test_a_mistyped_product_is_refused_and_support_maps_nothing(sooner, us, desk, chromium):
    await us.enrol("shopify", "shop")
    await desk.open("/unmatched?of=listings")
    await desk.page.get_by_text("Choose a product").click()

    assert "There is no product 'mgu'" in await desk.type_in("Product", "mgu")
    assert "Goods without a product" in await desk.follow("Back")
    async with open_desk(sooner, await chromium.new_page(), SUPPORT_KEY) as support:
        assert "Only an operator can map" in await support.open("/unmatched?of=listings")
        token = await support.page.locator("[name=token]").first.input_value()
        form = {"token": token, "product": "MUG"}
        refused = await support.page.request.post(
            f"{support.url}/channels/shop/map?sku=TEA", form=form
        )
    assert refused.status == 403


async def test_a_shared_sku_is_excluded_at_one_reseller(sooner, us, desk):
    await sooner.call("PUT", "/v1/portfolio", {"items": [item_for("MUG")]})
    shared = {"portfolio_only": True, "shared_portfolio": True}
    one, other = [await us.connect(us.reseller("ebay", name), (), **shared) for name in "ab"]
    await us.have(MUG=5)
    await desk.open("/product?name=MUG")

    await desk.page.get_by_text("Exclude", exact=True).first.click()
    await desk.press("Yes, exclude")
    one.sell("MUG")
    await us.hear_from(one)
    await us.have(MUG=2)

    assert (one.shows()["MUG"], other.shows()["MUG"]) == (4, 2)
    assert [order["skip_reason"] for order in await sooner.orders()] == ["not_in_portfolio"]
    assert "MUG excluded" in await desk.open("/unmatched")
    await desk.open("/channels/a")
    await desk.press("Include again")
    assert (await sooner.channel("a"))["excluded_skus"] == []


async def test_a_products_page_explains_each_listings_number(sooner, us, desk):
    reseller = await us.enrol_with_kits("shopify", "shop")
    await sooner.patch(inventory_buffer=2, inventory_cap=10)
    await us.have(MUG=20, JUG=1)
    reseller.sell("MUG", 4)
    await us.hear_from(reseller)
    await us.settle()

    await desk.open("/inventory")
    shown = await desk.follow("MUG")

    for words in (
        "Less to ship 4",
        "16 available, less a buffer of 2. The channel's cap is 10. 10 10 shown",
        "MUG: 16 available, less a buffer of 2. A set takes 3, so that makes 4. 4 4 shown",
        "JUG: 1 available, less a buffer of 2. A set takes 1, so that makes 0.",
        "#1001 shop 4",
    ):
        assert words in shown
    assert "3 listings" in await desk.open("/listings?product=mu&channel=SHOP")


async def test_not_listed_and_unread_are_filters_like_any_other(sooner, us, desk):
    await us.connect(us.reseller("ebay", "shop", ["MUG"]))
    await us.recount()
    assert [each["channel"] for each in await us.listings(state="unchecked")] == ["shop"]
    await us.settle()

    assert [each["product"] for each in await us.listings(reason="not_listed")] == ["JUG"]
    assert "1 listing" in await desk.open("/listings?reason=not_listed")
    assert "are being read" in await desk.press("Read its listings now")


@pytest.mark.parametrize(("sync", "health"), [("live", "incomplete"), ("shadow", "connected")])
async def test_stock_that_the_seller_has_not_allowed_is_shown(sooner, us, desk, sync, health):
    await us.enrol("ebay", "shop", inventory_sync="off")
    await sooner.sql("UPDATE channels SET permissions = '{ship}'")

    await sooner.patch(inventory_sync=sync)

    shown = await desk.open("/channels/shop")
    assert (f"shop {health}" in shown, "has not allowed stock updates" in shown) == (True, True)
    assert "`" not in shown
    assert (await sooner.patch(inventory_sync="off"))["access_problems"] == []


async def test_blocked_listings_stand_beside_the_wait(us, desk):
    reseller = us.reseller("ebay")
    reseller.store.out_of_stock_control = False
    await us.connect(reseller)
    await us.have(MUG=0)

    assert "1 blocked listing cannot be set" in await desk.open("/inventory")


async def test_products_and_customers_are_found_in_any_letter_case(sooner, us, desk):
    reseller = await us.enrol("shopify", "shop")
    await us.have(MUG=5)

    assert "Products MUG" in await desk.open("/search?q=mug")
    assert "On hand 5" in await desk.open("/product?name=Mug")
    assert "Customer" in await desk.open("/customer?name=ACME")
    await desk.open("/unmatched?of=listings")
    await desk.page.get_by_text("Choose a product").click()
    assert "Mapped." in await desk.type_in("Product", "mug")
    await us.settle()
    assert reseller.shows()["TEA"] == 5
