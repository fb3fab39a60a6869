"""A wholesaler whose products are named by their SKUs, and whose resellers list ten of each."""

import json
from dataclasses import dataclass

from pydantic_core import to_jsonable_python

from activities.checking_listings import ListingActivities
from activities.recounting import RecountActivities
from activities.sending_levels import LevelActivities
from db import jobs
from db.jobs import JobKind
from domain.work import InventoryRef, OrderRef
from simulator.resellers import KINDS, OnShopify
from tests.harness import Sooner, ago
from tests.shipments.helpers import pass_time, write_for

OURS = ("MUG", "JUG")
THEIRS = "TEA"
KITS = {"PACK": {"MUG": 3}, "SET": {"MUG": 2, "JUG": 1}}


def item_for(sku):
    parts = [{"product": part, "quantity": n} for part, n in KITS.get(sku, {}).items()]
    return {"product": sku, "sku": sku, "contains": parts}


def written(reseller):
    return [(write.sku, write.quantity) for write in reseller.writes]


@dataclass
class Wholesaler:
    sooner: Sooner

    def reseller(self, kind, name=None, skus=(*OURS, THEIRS)):
        reseller = KINDS[kind](self.sooner.stand_ins, name or kind)
        for sku in skus:
            reseller.put_on_sale(sku, 10)
        return reseller

    async def connect(self, reseller, ours=OURS, **fields):
        channel = reseller.channel() | {"customer": "acme", "inventory_sync": "live"} | fields
        await self.sooner.call("PUT", f"/v1/channels/{reseller.name}", channel)
        await self.sooner.set_portfolio(*map(item_for, ours), key=reseller.name)
        return reseller

    async def enrol(self, kind, name=None, **fields):
        reseller = await self.connect(self.reseller(kind, name), **fields)
        await self.settle()
        return reseller

    async def enrol_with_kits(self, kind, name=None):
        reseller = self.reseller(kind, name, (*OURS, *KITS, THEIRS))
        await self.connect(reseller, (*OURS, *KITS), portfolio_only=True, inventory_cap=100)
        await self.settle()
        return reseller

    async def state(self, counted_at=None, **quantities):
        for product, on_hand in quantities.items():
            count = to_jsonable_python({"on_hand": on_hand, "counted_at": counted_at or ago()})
            await self.sooner.call("PUT", f"/v1/inventory/{product}", count)

    async def have(self, **quantities):
        await self.state(**quantities)
        await self.settle()

    async def hear_from(self, reseller):
        is_polled = not isinstance(reseller, OnShopify)
        await (self.sooner.poll if is_polled else self.sooner.reconcile)(reseller.name)

    async def hear_of(self, *orders):
        """By their webhooks, where there are any, and then by a poll of their shop."""
        for order in orders:
            await self.sooner.deliver(order.sent)
            order.sent.clear()
        await self.sooner.refetch(orders[0].reseller.name)
        await self.hear_from(orders[0].reseller)

    async def tell_the_shops(self):
        """Write the shipments and the rejections that are waiting."""
        await pass_time(self.sooner)
        writers = "SELECT order_id, platform FROM order_writers JOIN orders ON id = order_id"
        for ids in await self.sooner.sql(writers):
            await write_for(self.sooner, OrderRef(*ids))

    async def recount(self):
        s = self.sooner.services
        await RecountActivities(s.db, s.platforms, self.sooner.backend.signals).recount(
            InventoryRef()
        )

    async def check_those_due(self):
        s = self.sooner.services
        its = (self.sooner.backend.signals, s.settings.reconcile, s.settings.inventory)
        async with s.db.transaction() as tx:
            due = await jobs.due_channels(tx, JobKind.CHECK_LISTINGS, ago(), 1000)
        return [await ListingActivities(s.db, s.caller, *its).check_listings(of) for of in due]

    async def send(self):
        s = self.sooner.services
        sending = LevelActivities(s.db, s.caller, s.settings.inventory)
        platforms = await self.sooner.sql("SELECT DISTINCT platform FROM channels ORDER BY 1")
        return [await sending.send_levels(InventoryRef(name)) for (name,) in platforms]

    async def settle(self):
        await self.recount()
        await self.check_those_due()
        return await self.send()

    async def later(self):
        """Once every wait has run out, short of the night's."""
        await self.sooner.sql("UPDATE listings SET again_at = now() WHERE again_at IS NOT NULL")
        await self.sooner.make_due("send_levels")
        await self.sooner.make_due("check_listings", "reason IS NOT NULL")
        await self.settle()

    async def overnight(self):
        await self.sooner.make_due("check_listings")
        await self.settle()

    async def listings(self, **query):
        return (await self.sooner.get("/v1/listings", limit=1000, **query))["items"]

    async def standing(self, product="MUG"):
        """Of each of its listings, the reason or else the state."""
        found = await self.sooner.get(f"/v1/inventory/{product}")
        return [each["reason"] or each["state"] for each in found["listings"]]

    async def available(self, product="MUG"):
        return (await self.sooner.get(f"/v1/inventory/{product}"))["available"]

    async def report(self):
        return await self.sooner.get("/v1/reports/inventory")

    async def findings(self):
        told = json.loads((await self.sooner.command("doctor", "--json")).stdout)["findings"]
        return {f["kind"]: f"{f['level']}: {f['problem']} {f['remedy']}" for f in told}
