"""Simulate four resellers who list the last few kettles. A sale at one lowers all the others."""

import asyncio
import itertools
from datetime import UTC, datetime

import httpx

from cli import output
from simulator.resellers import KINDS, Reseller
from simulator.stand_ins import StandIns

_SKU = "KETTLE"
_IN_STOCK = 2


async def connect(api: httpx.AsyncClient, simulators: StandIns) -> list[Reseller]:
    kinds = ("ebay", "shopify", "woocommerce", "tiktok")
    resellers = [KINDS[kind](simulators, f"kettles-{kind}") for kind in kinds]
    for each in resellers:
        each.put_on_sale(_SKU, 10)
        channel = each.channel() | {"customer": each.name, "inventory_sync": "live"}
        (await api.put(f"/v1/channels/{each.name}", json=channel)).raise_for_status()
        portfolio = {"items": [{"product": "kettle", "sku": _SKU}]}
        (await api.put(f"/v1/channels/{each.name}/portfolio", json=portfolio)).raise_for_status()
    return resellers


async def trade(api: httpx.AsyncClient, resellers: list[Reseller]) -> None:
    async def until_all_show(units: int) -> None:
        while any(each.shows()[_SKU] != units for each in resellers):  # noqa: ASYNC110
            await asyncio.sleep(0.1)
        _say(f"all {len(resellers)} resellers now show {units}")

    for seller in itertools.cycle(resellers):
        await api.put(
            "/v1/inventory/kettle",
            json={"on_hand": _IN_STOCK, "counted_at": datetime.now(UTC).isoformat()},
        )
        _say(f"the wholesaler has {_IN_STOCK}")
        await until_all_show(_IN_STOCK)
        await asyncio.sleep(2)
        seller.sell(_SKU, _IN_STOCK)
        _say(f"{seller.name} sells them both")
        await api.post("/v1/visits", json={"customer": seller.name})
        await until_all_show(0)
        await asyncio.sleep(15)


def _say(news: str) -> None:
    output.say(f"{datetime.now(UTC):%H:%M:%S}  {'inventory':<18} {'kettle':<16} {news}")
