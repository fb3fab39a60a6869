"""What cannot be set is reported, and never guessed at."""

import json

import jsonschema
import pytest

from simulator.ebay.listings import Listing, Variation
from simulator.ebay.market import Fault
from simulator.shopify import goods as shopify
from simulator.tiktok import goods as tiktok
from simulator.woocommerce import goods as woo
from tests.harness import shared_data
from tests.inventory.helpers import written


def mug_of(reseller):
    return next(iter(reseller.shop.products.values()))


def variant(**changes):
    return lambda it: vars(mug_of(it).variants[0]).update(changes)


def woo_variation(**fields):
    def make(it):
        it.shop.products.clear()
        it.shop.add(woo.Product(sku="SET", variations=[woo.Product("Blue", "MUG", **fields)]))

    return make


def in_two_locations(it):
    it.shop.locations["Annex"] = 1
    variant(in_annex=4)(it)


OBSTACLES = [
    ("shopify", variant(tracked=False), "untracked"),
    ("shopify", variant(is_bundle=True), "not_settable"),
    ("shopify", in_two_locations, "no_location"),
    ("woocommerce", lambda it: setattr(mug_of(it), "quantity", None), "untracked"),
    ("woocommerce", lambda it: setattr(it.shop, "manages_stock", False), "untracked"),
    ("woocommerce", woo_variation(shares_stock=True), "shared_stock"),
    ("ebay", lambda it: setattr(next(it.store.each())[0], "is_auction", True), "not_settable"),
    ("ebay", lambda it: setattr(it.store, "out_of_stock_control", False), "zero_refused"),
    ("ebay-managed", lambda it: setattr(it.store, "out_of_stock_control", False), "zero_refused"),
    ("tiktok", lambda it: it.shop.skus()["MUG"].levels.update({"2": 4}), "no_location"),
]


@pytest.mark.parametrize(("kind", "arrange", "reason"), OBSTACLES)
async def test_it_is_not_set_to_zero_and_stays_on_sale_with_an_alert(us, kind, arrange, reason):
    arrange(reseller := us.reseller(kind))
    await us.connect(reseller)

    await us.have(MUG=0)

    lowered = [("MUG", 1)] * (reason == "zero_refused")
    assert (set(await us.standing()), written(reseller)) == ({reason}, lowered)
    assert (await us.report())["oversold"] == len(await us.listings(on_sale=True)) > 0
    assert f"MUG at {kind}" in (await us.findings())["listings_on_sale"]


@pytest.mark.parametrize(
    ("kind", "arrange", "reason"),
    [
        *(
            each
            for each in OBSTACLES
            if each[2] in ("untracked", "not_settable") and each[0] != "ebay"
        ),
        ("shopify", variant(sku="HAT"), "replaced"),
        ("woocommerce", lambda it: setattr(mug_of(it), "sku", "HAT"), "replaced"),
        ("shopify", lambda it: it.shop.granted.remove("write_inventory"), "permission_missing"),
        ("woocommerce", lambda it: setattr(it.shop, "may_write", False), "permission_missing"),
        ("tiktok", lambda it: it.shop.seller.scopes.clear(), "permission_missing"),
        ("ebay", lambda it: it.stand_ins.ebay.scopes.update(ebay=set()), "permission_missing"),
    ],
)
async def test_what_changed_since_the_shop_was_read_is_not_written_to(us, kind, arrange, reason):
    arrange(reseller := await us.enrol(kind))

    await us.have(MUG=0)

    assert (await us.standing(), reseller.writes) == ([reason], [])


async def test_a_shop_that_cannot_be_read_says_so(us, ebay):
    ebay.scopes["ebay"] = {"sell.fulfillment"}
    await us.enrol("ebay")
    await us.have(MUG=0)

    assert (await us.standing(), ebay.asked("trading")) == (["permission_missing"], [])
    assert "sell.inventory" in (await us.findings())["inventory_failing"]


async def test_a_listing_is_the_product_that_its_orders_would_be_whatever_its_title(us):
    reseller = us.reseller("ebay")
    relisted = reseller.store.add(Listing([Variation("MUG")], "Mug, blue, NEW"))
    await us.connect(reseller)

    await us.have(MUG=0)

    assert (await us.standing(), relisted.variations[0].available) == (["shown"] * 2, 0)


async def test_a_listing_that_fits_two_products_is_left_until_the_portfolio_names_it(us):
    reseller = us.reseller("ebay", skus=["MUG"])
    [listing] = reseller.store.listings.values()
    items = [{"product": name, "sku": "MUG", "listing_id": name} for name in ("MUG", "MUG-2")]
    await us.connect(reseller)
    await us.sooner.set_portfolio(*items, key="ebay")

    await us.have(MUG=0)
    assert (await us.standing(), reseller.writes) == (["ambiguous"], [])
    assert "MUG at ebay" in (await us.findings())["listings_on_sale"]

    await us.sooner.set_portfolio(items[0] | {"listing_id": listing.id}, items[1], key="ebay")
    await us.settle()
    assert reseller.shows() == {"MUG": 0}


@pytest.mark.parametrize(
    ("kind", "arrange"),
    [("shopify", variant(policy="continue")), ("woocommerce", woo_variation(backorders="notify"))],
)
async def test_one_that_sells_past_zero_is_set_and_warned_of(us, kind, arrange):
    arrange(reseller := us.reseller(kind))
    await us.connect(reseller)

    await us.have(MUG=0)

    assert (await us.standing(), written(reseller)) == (["sells_past_zero"], [("MUG", 0)])
    assert (await us.findings())["listings_on_sale"].startswith("warning")


async def test_only_the_channel_s_location_is_set(us):
    store, stall = us.reseller("shopify"), us.reseller("tiktok")
    store.shop.locations[shopify.ANNEX] = 77
    mug_of(store).variants[0].in_annex = stall.shop.skus()["MUG"].levels["2"] = 8
    await us.connect(store, inventory_location="annex")
    await us.connect(stall, inventory_location="2")

    await us.have(MUG=3, JUG=3)

    assert (mug_of(store).variants[0].in_annex, store.shows()["MUG"]) == (3, 10)
    assert stall.shop.skus()["MUG"].levels == {tiktok.WAREHOUSE: 10, "2": 3}
    assert await us.standing("JUG") == ["not_stocked"] * 2


async def test_shopify_s_compare_stops_a_number_that_a_sale_has_overtaken(us):
    reseller = await us.enrol("shopify")
    await us.have(MUG=8, JUG=8)

    async def sell_once(call):
        if call.operation == "Levels" and not reseller.shop.orders:
            reseller.sell("MUG", 7)

    us.sooner.stand_ins.shopify.before_reply = sell_once
    await us.have(MUG=7, JUG=4)

    assert (reseller.shows(), await us.standing()) == (
        {"MUG": 1, "JUG": 4, "TEA": 10},
        ["just_changed"],
    )


async def test_the_echo_of_a_write_causes_no_other(us, monkeypatch):
    reseller, echoes = await us.enrol("shopify", catalogue="products"), []
    reseller.shop.on_webhook = lambda _, webhook: echoes.append(webhook)
    await us.have(MUG=3)

    await us.sooner.deliver(echoes)
    await us.later()

    assert (len(echoes), written(reseller)) == (3, [("MUG", 3)])


async def test_each_of_tiktok_s_skus_has_its_own_result(us):
    reseller = us.reseller("tiktok", skus=())
    reseller.shop.add(tiktok.Product([tiktok.Sku("MUG", in_promotion=True), tiktok.Sku("JUG")]))
    await us.connect(reseller)

    await us.have(MUG=0, JUG=0)

    [stuck] = await us.listings(on_sale=True)
    assert (reseller.shows(), stuck["reason"]) == ({"MUG": 10, "JUG": 0}, "refused")
    assert "12052393" in stuck["message"]
    assert len(us.sooner.stand_ins.tiktok.asked("inventory/update")) == 1


async def test_each_entry_of_a_trading_call_has_its_own_result(us, ebay):
    reseller, skus = (
        us.reseller("ebay", skus=("GONE", "MOVED")),
        ["GONE", "MOVED", "A&B <1>", "SAME"],
    )
    sizes = [
        Variation("A&B <1>", 10, "S", sold=8),
        Variation("SAME", 10, "M"),
        Variation(None, 10, "L"),
    ]
    reseller.store.add(Listing(sizes))
    await us.connect(reseller, skus)
    await us.settle()
    gone, moved, _ = reseller.store.listings.values()
    del reseller.store.listings[gone.id]
    moved.managed, sizes[1].available, before = True, 4, len(ebay.asked("trading"))

    await us.have(**dict.fromkeys(skus, 4))

    told = {each["sku"]: (each["reason"], each["shows"]) for each in await us.listings()}
    assert told == {
        "GONE": ("gone", 0),
        "MOVED": ("replaced", 10),
        "A&B <1>": (None, 4),
        "SAME": (None, 4),
    }
    assert len(ebay.asked("trading")) == before + 1
    await us.later()
    assert reseller.shows() == {"MOVED": 4, "A&B <1>": 4, "SAME": 4, None: 10}


@pytest.mark.parametrize(
    "fault", [Fault.HTML_UNDER_200, Fault.ERRORS_UNDER_200, Fault.SERVER_ERROR]
)
async def test_rubbish_is_neither_an_empty_shop_nor_a_success(us, ebay, fault):
    reseller = await us.enrol("ebay")
    ebay.faults["trading"].extend([Fault.NONE, fault, fault])
    await us.state(MUG=0)

    await us.overnight()

    assert (await us.standing(), reseller.shows()["MUG"]) == (["pending"], 10)
    await us.later()
    assert reseller.shows()["MUG"] == 0


async def test_the_inventory_api_s_calls_and_replies_fit_its_specification(us, monkeypatch):
    spec, exchanges = json.loads(shared_data("ebay/sell_inventory_v1_oas3.json").read_text()), []
    for schema in spec["components"]["schemas"].values():
        schema["additionalProperties"] = False
    offers = us.sooner.services.platforms["ebay"].inventory._offers
    call = offers._call

    async def adding(access, method, path, **options):
        reply = await call(access, method, path, **options)
        exchanges.append((method.lower(), f"/{path}", options.get("json"), reply.body))
        return reply

    monkeypatch.setattr(offers, "_call", adding)
    await us.enrol("ebay-managed")
    await us.have(MUG=3)

    assert len({path for _, path, *_ in exchanges}) == 3
    for method, path, asked, answered in exchanges:
        its = spec["paths"][path][method]
        for value, part in ((asked, its.get("requestBody")), (answered, its["responses"]["200"])):
            if value:
                schema = part["content"]["application/json"]["schema"]
                jsonschema.validate(value, schema | {"components": spec["components"]})
