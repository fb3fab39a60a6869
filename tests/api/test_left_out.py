"""What is left out is kept, and a choice that has no safe default is required."""

import pytest

from tests.connecting.helpers import reachable, refusal
from tests.events.helpers import put_endpoint
from tests.harness import IMPORT_FROM
from tests.monitors.helpers import put_monitor
from tests.orders.placing import PLATFORMS, Seller
from tests.shipments.helpers import OnEbay

RULES = {
    "portfolio_only": True,
    "shared_portfolio": True,
    "mode": "paused",
    "import_from": IMPORT_FROM,
    "ship_unpaid": ["authorized"],
    "catalogue": "listings",
    "inventory_cap": 3,
}
NEW_TOKEN = {"credentials": {"access_token": "shpat_new"}}


@pytest.fixture
def load(sooner, tmp_path):
    async def load(what, text, *options):
        (path := tmp_path / "file.csv").write_text(text)
        return (await sooner.command("import", what, path, *options)).output

    return load


def rules_of(channel):
    return {name: channel[name] for name in RULES}


@pytest.mark.parametrize("method", ["PUT", "PATCH"])
@pytest.mark.parametrize("others", [{}, dict.fromkeys(RULES)], ids=["left_out", "null"])
async def test_a_new_token_changes_no_rule_of_a_channel(sooner, method, others):
    await sooner.connect_shop(**RULES)

    assert rules_of(await sooner.call(method, "/v1/channels/shop", NEW_TOKEN | others)) == RULES


async def test_an_empty_cell_keeps_its_value_and_a_word_clears_a_list(sooner, load):
    await sooner.connect_shop(**RULES)

    said = await load("channels", f"key,access_token,{','.join(RULES)}\nshop,shpat_new,,,,,,,")
    assert "1 changed" in said
    assert rules_of(await sooner.channel()) == RULES

    await load("channels", "key,ship_unpaid\nshop,none")
    assert rules_of(await sooner.channel()) == RULES | {"ship_unpaid": []}


async def test_new_keys_keep_a_shops_webhook_secret(sooner, stand_ins):
    await (seller := Seller(sooner, "woocommerce")).connect()
    keys = {k: v for k, v in seller.shop.credentials().items() if k != "webhook_secret"}

    await sooner.patch(credentials=keys)

    await sooner.deliver(seller.place("MUG")[1])
    assert await sooner.event_types() == ["order.imported"]


@pytest.mark.parametrize("platform", PLATFORMS)
async def test_a_new_channel_needs_portfolio_only_and_doctor_lists_those_without(sooner, platform):
    seller = Seller(sooner, platform)
    with pytest.raises(AssertionError, match="portfolio_only: is required"):
        await seller.connect(portfolio_only=None)

    await seller.connect(portfolio_only=False)
    assert "from 1 channel: shop." in str(await sooner.findings("setup"))
    await sooner.patch(portfolio_only=True)
    assert "portfolio_only" not in str(await sooner.findings("setup"))


async def test_a_link_for_a_new_shop_needs_it_too(start, shop, stand_ins):
    sooner = await reachable(start)

    for its in (shop, stand_ins.woocommerce.shop("teas")):
        said = await refusal(sooner, its, portfolio_only=None)
        assert said.startswith("422 portfolio_only: is required")


async def test_a_cutover_time_in_a_file_needs_its_zone(sooner, load):
    await sooner.connect()

    said = await load("channels", "key,import_from\nshop,2026-03-31 09:00")
    assert ("Row 2, column import_from" in said, "zone" in said) == (True, True)

    await load("channels", "key,import_from\nshop,2026-03-31 09:00+09:00")
    assert (await sooner.channel())["import_from"] == "2026-03-31T00:00:00Z"


async def test_an_endpoint_keeps_its_types_unless_they_are_null(namespace, sooner):
    async def put(**fields):
        return await sooner.call("PUT", "/v1/endpoints/erp", fields)

    before = await put_endpoint(sooner, types=["order.imported"], batch_size=5)

    assert await put() == before
    assert (await put(url="https://erp.example/in"))["types"] == ["order.imported"]
    cleared = await put(types=None)
    assert (cleared["types"], cleared["batch_size"]) == (None, 5)
    assert (await sooner.api.put("/v1/endpoints/new", json={})).status_code == 422


async def test_a_monitor_and_its_watches_keep_theirs(namespace, sooner, load):
    async def price():
        [watch] = (await sooner.get("/v1/monitors/cards"))["watches"]
        return watch["official_price"]

    before = await put_monitor(sooner, "shop:1", mode="paused", when_suspect="hold")

    after = await sooner.call("PUT", "/v1/monitors/cards", {"watches": [{"code": "shop:1"}]})
    assert after == before
    await load("watches", "code,official_price\nshop:1,", "--monitor", "cards")
    assert await price() == "5400.00"
    await load("watches", "code,official_price,official_unit\nshop:1,none,-", "--monitor", "cards")
    assert await price() is None


async def test_a_shipment_that_is_put_again_still_mails_nobody(sooner):
    sooner.backend.signals.wake_soon = lambda *_: None
    sold = await OnEbay(sooner).place()
    await sold.put(notify_buyer=False)

    again, corrected = await sold.put(), await sold.put(number="1Z2")

    assert [reply.json()["notify_buyer"] for reply in (again, corrected)] == [False, False]
