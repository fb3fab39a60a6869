"""The commands that `python -m simulator` prints."""

import httpx
import pytest

from simulator.ebay import by_hand as ebay
from simulator.shopify import by_hand as shopify
from simulator.woocommerce import by_hand as woocommerce
from tests.orders.odd import counts

PLATFORMS = {
    "ebay": ("connect", "/stand-in/sellers", ebay.KINDS),
    "shopify": ("connect_shop", "/shopify/stand-in/shops", shopify.KINDS),
    "woocommerce": ("connect_woo", "/woocommerce/stand-in/shops", woocommerce.KINDS),
}


@pytest.fixture(params=PLATFORMS)
def platform(request):
    return request.param


@pytest.fixture
async def do(sooner, stand_in_settings, platform):
    """Runs a command, has Sooner fetch, and returns the order as Sooner then has it."""
    connect, path, _ = PLATFORMS[platform]
    await getattr(sooner, connect)()
    base = f"{stand_in_settings['SOONER_EBAY__API_URL']}{path}/shop/orders"
    async with httpx.AsyncClient(trust_env=False) as http:

        async def do(command):
            made = (await http.post(base + command)).raise_for_status().json()
            await (sooner.reconcile() if platform == "shopify" else sooner.poll())
            found = await sooner.orders(platform_order_id=made.get("orderId") or made["id"])
            return found[0] if found else None

        yield do


async def test_an_order_can_be_edited_refunded_held_and_shipped(sooner, do, platform):
    placed = await do("?sku=MUG&sku=JUG&quantity=2")
    its = f"/{placed['platform_order_id']}"
    assert placed["customer"] == "acme"

    assert (await do(f"{its}/edit"))["ship_to"]["line1"] == "7 New Road"
    assert (await do(f"{its}/refund?amount=2.50"))["amounts"]["refunded"] == "2.50"
    assert counts((await do(f"{its}/refund?sku=JUG"))["lines"][1]) == (0, 0, 2, 0)
    held = await do(f"{its}/hold")
    assert held["status"] == "cancel_requested" or counts(held["lines"][0]) == (0, 0, 0, 2)
    assert counts((await do(f"{its}/release"))["lines"][0]) == (2, 0, 0, 0)
    shipped = await do(f"{its}/ship?tracking_number=AB123456")

    assert (shipped["status"], counts(shipped["lines"][0])) == ("shipped", (0, 2, 0, 0))
    carrier = None if platform == "ebay" else "UPS"
    assert shipped["shipments"] == [{"carrier": carrier, "tracking_number": "AB123456"}]
    assert await sooner.event_types() == ["order.imported", *["order.updated"] * 6]


async def test_each_kind_of_order_differs_from_a_plain_one(do, platform):
    def gist(order):
        lines = [(counts(x), x["options"], x["part_of"]) for x in order["lines"]] if order else None
        district = order and (order["ship_to"] or {}).get("district")
        return order and (order["imported"], order["cautions"], district, lines)

    plain = gist(await do(""))

    for kind in PLATFORMS[platform][2]:
        assert gist(await do(f"?kind={kind}")) != plain, kind
    for wrong in ("?kind=nonsense", "?quantity=x", "/1/hold"):
        with pytest.raises(httpx.HTTPStatusError, match="Client error"):
            await do(wrong)
