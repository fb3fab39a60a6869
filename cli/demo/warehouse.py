"""Simulate the demo's warehouse, which ships each order a few seconds after it is imported."""

import asyncio
import random
from typing import Any

import httpx

_CARRIERS = ("UPS Ground", "usps", "Fed Ex")


async def ship(api: httpx.AsyncClient, imported: asyncio.Queue[dict[str, Any]]) -> None:
    chance = random.Random(4)

    async def pack(order: dict[str, Any], number: str) -> None:
        await asyncio.sleep(chance.uniform(2, 6))
        parcel = {
            "order": order["key"],
            "carrier": chance.choice(_CARRIERS),
            "tracking_number": number,
        }
        # One that has been cancelled meanwhile is refused with 409, and stays on the shelf.
        await api.put(f"/v1/shipments/parcel-{number}", json=parcel)

    async with asyncio.TaskGroup() as packers:
        while True:
            packers.create_task(pack(await imported.get(), f"DEMO{chance.randrange(10**8):08}"))
