"""Whatever happens, in whatever order, each live listing ends at what it should show."""

import asyncio
import random
from dataclasses import dataclass, field

import pytest

from simulator.resellers import KINDS
from tests.harness import eventually
from tests.inventory.helpers import OURS, THEIRS, Wholesaler

CAP, BUFFER = 6, 1


@dataclass
class Sale:
    reseller: object
    order: object
    sku: str
    units: int
    is_cancelled: bool = False
    counts: bool = False


@dataclass
class World:
    """With its own account of what is available."""

    us: Wholesaler
    resellers: list
    chance: random.Random
    figures: dict = field(default_factory=dict)
    sales: list = field(default_factory=list)

    async def give_a_figure(self, sku=None):
        sku = sku or self.chance.choice(OURS)
        self.figures[sku] = self.chance.choice([0, 4, 6, 9, 12, 50])
        await self.us.state(**{sku: self.figures[sku]})

    async def sell(self):
        reseller, sku = self.chance.choice(self.resellers), self.chance.choice(OURS)
        units = self.chance.randint(1, 2)
        self.sales.append(Sale(reseller, reseller.sell(sku, units), sku, units))

    async def cancel(self):
        if standing := [sale for sale in self.sales if not sale.is_cancelled]:
            (sale := self.chance.choice(standing)).is_cancelled = True
            sale.reseller.cancel(sale.order)

    async def hear(self, reseller=None):
        reseller = reseller or (self.sales and self.chance.choice(self.sales).reseller)
        if reseller:
            await self.us.hear_from(reseller)
            for sale in (sale for sale in self.sales if sale.reseller is reseller):
                sale.counts = not sale.is_cancelled

    async def lose_a_reply(self):
        self.chance.choice(self.resellers).lose_next_reply()

    async def die_while_sending(self):
        """Once a platform has done what one of the next few calls asked."""
        await self.us.recount()
        left, stand_ins = self.chance.randrange(4), self.us.sooner.stand_ins
        platforms = (stand_ins.ebay, stand_ins.shopify, stand_ins.woocommerce, stand_ins.tiktok)

        async def count_down(_):
            nonlocal left
            if (left := left - 1) == -1:
                sending.cancel()

        for each in platforms:
            each.before_reply = count_down
        await asyncio.wait([sending := asyncio.create_task(self.us.send())])
        assert sending.cancelled() or not sending.exception()

    def should_show(self, sku):
        sold = sum(sale.units for sale in self.sales if sale.counts and sale.sku == sku)
        return max(0, min(CAP, self.figures[sku] - sold - BUFFER))


@pytest.mark.parametrize("seed", range(3))
async def test_every_live_listing_ends_right_and_no_other_is_written_to(us, seed):
    live = [await us.enrol(kind, inventory_cap=CAP, inventory_buffer=BUFFER) for kind in KINDS]
    others = [
        await us.enrol("woocommerce", mode, inventory_sync=mode) for mode in ("off", "shadow")
    ]
    world = World(us, [*live, *others], random.Random(seed))
    for reseller in world.resellers:
        await world.hear(reseller)
    for sku in OURS:
        await world.give_a_figure(sku)
    happenings = {
        world.give_a_figure: 2,
        world.sell: 4,
        world.cancel: 2,
        world.hear: 4,
        world.lose_a_reply: 2,
        world.die_while_sending: 2,
        us.recount: 1,
        us.send: 1,
        us.later: 1,
    }

    for happening in world.chance.choices(list(happenings), list(happenings.values()), k=45):
        await happening()
    for reseller in world.resellers:
        await world.hear(reseller)
    for _ in range(3):
        await us.later()

    right = {sku: world.should_show(sku) for sku in OURS} | {THEIRS: 10}
    assert {each.name: each.shows() for each in live} == {each.name: right for each in live}
    assert [each.writes for each in others] == [[], []]
    assert {write.sku for each in live for write in each.writes} <= set(OURS)
    assert {each["state"] for each in await us.listings() if each["channel"] != "shadow"} == {
        "shown"
    }


async def test_with_a_worker_a_sale_at_one_shop_sells_out_the_others(namespace, start):
    us = Wholesaler(await start())
    async with us.sooner.working():
        shops = [await us.connect(us.reseller(kind)) for kind in KINDS]
        await us.state(MUG=2)
        await eventually(lambda: all(each.shows()["MUG"] == 2 for each in shops))

        shops[0].sell("MUG", 2)
        await us.sooner.visit()
        await eventually(lambda: all(each.shows()["MUG"] == 0 for each in shops))
