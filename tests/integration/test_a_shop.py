"""One shop's life with Sooner, through the API alone. `make integration` runs it.

It meets the stand-ins, unless SANDBOX names a file of credentials.

Only eBay has a sandbox at its own address. Elsewhere the test cannot tell a development shop from a
real one. Connecting can add Sooner's webhooks to the shop, and at Shopify it ends the grant that
the same app had there before.
"""

import asyncio
import os

import pytest

from cli.children import free_port
from runtime.serving import serving
from tests.harness import ago, app_for, eventually
from tests.integration import account
from tests.integration.sellers import AT_STAND_INS, Person

KEY = "tried"
SHIPS = not account.LINKS or os.environ.get("SHIP") == "yes"


@pytest.fixture
def stand_in_settings(stand_in_settings):
    return account.SETTINGS or stand_in_settings


@pytest.fixture
async def sooner(namespace, start, stand_ins):
    port = int(account.SETTINGS.get("SOONER_PORT") or free_port())
    url = account.SETTINGS.get("SOONER_PUBLIC_URL", f"http://127.0.0.1:{port}")
    stand_ins.register(url)
    sooner = await start(public_url=url)
    async with serving(app_for(sooner.backend), port=port, grace_seconds=1), sooner.working():
        yield sooner


@pytest.mark.timeout(0 if account.LINKS else 600)
@pytest.mark.parametrize("platform", account.LINKS or AT_STAND_INS)
async def test_connect_list_hold_pay_ship_and_revoke(sooner, stand_ins, platform):
    if account.LINKS:
        seller = Person(platform, account.LINKS[platform])
    else:
        seller = AT_STAND_INS[platform](stand_ins)

    async def until(condition):
        async def after_a_look():
            if not (found := await condition()):
                await sooner.api.post(f"/v1/channels/{KEY}/reconcile")
                await asyncio.sleep(seller.patience_seconds / 120)
            return found

        return await eventually(after_a_look, seller.patience_seconds)

    async def imported():
        events = await sooner.events("order.imported")
        return [e["data"] for e in events if e["data"]["platform_order_id"] in (paid, held, unpaid)]

    async def all_are_imported():
        return len(await imported()) >= 3

    async def has_ended():
        shipment = await sooner.get("/v1/shipments/parcel")
        return shipment["state"] != "pending" and shipment

    async def is_stopped():
        return (await sooner.channel(KEY))["state"] in ("needs_attention", "uninstalled")

    asked = {"platform": platform, "customer": "acme", "channel": KEY} | seller.link_fields()
    asked |= {"portfolio_only": False, "import_from": ago(minutes=1).isoformat()}
    paid, held, unpaid = await seller.place_orders()
    link = await sooner.call("POST", "/v1/consents", asked | {"permissions": ["ship"] * SHIPS})
    await seller.agree(link["url"])
    assert (await sooner.channel(KEY))["state"] == "connected"

    await until(imported)
    await until(lambda: has_been_read_through(sooner))
    [order] = await imported()
    assert order["platform_order_id"] == paid
    assert order["ship_to"]["line1"]
    assert sum(line["quantity_to_ship"] for line in order["lines"]) > 0

    await seller.release_and_pay()
    await until(all_are_imported)
    assert sorted(o["platform_order_id"] for o in await imported()) == sorted([paid, held, unpaid])

    if SHIPS:
        parcel = {"order": order["key"], "carrier": "UPS", "tracking_number": "1Z999AA10123456784"}
        await sooner.call("PUT", "/v1/shipments/parcel", parcel)
        shipment = await until(has_ended)
        assert shipment["state"] == "confirmed", shipment["message"]

    await seller.revoke()
    await until(is_stopped)


async def has_been_read_through(sooner):
    """Only then does it say anything that an order was not imported."""
    if (await sooner.channel(KEY))["last_polled_at"]:
        return True
    reply = await sooner.api.get(f"/v1/channels/{KEY}/reconciliation")
    return reply.is_success and reply.json()["last"]
