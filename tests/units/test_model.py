"""Whatever happens to orders, each unit is picked once, and each listing ends at what there is."""

import itertools
import os
import random
from collections import Counter

import pytest

from simulator.resellers import KINDS
from tests.harness import ago
from tests.inventory.helpers import KITS, OURS, THEIRS
from tests.units.ledger import Sale, goods, listable
from tests.units.shops import place

SKUS = (*OURS, *KITS)
SEEDS = int(os.environ.get("MODEL_SEEDS", "4"))


def by_sku(order, name):
    units = Counter()
    for line in order["lines"]:
        units[line["sku"]] += line[f"quantity_{name}"]
    return +units


class Shops:
    """The buyers and the resellers. Sooner hears of what they do only when a test says so."""

    def __init__(self, us, resellers, chance):
        self.us, self.resellers, self.chance, self.sales = us, resellers, chance, []

    def one(self, fits):
        sales = [sale for sale in self.sales if fits(sale)]
        return self.chance.choice(sales) if sales else None

    async def hear(self, reseller=None):
        reseller = reseller or self.chance.choice(self.resellers)
        if theirs := [sale for sale in self.sales if sale.placed.reseller is reseller]:
            await self.us.hear_of(*(sale.placed for sale in theirs))
        for sale in theirs:
            sale.least_taken = sale.taken
            sale.key = sale.key or (await self.us.sooner.order(sale.placed.order))["key"]

    async def sell(self):
        reseller, chance = self.chance.choice(self.resellers), self.chance
        skus, shows = chance.sample([*SKUS, THEIRS], chance.randint(1, 3)), reseller.shows()
        basket = +Counter({sku: min(shows[sku], chance.randint(1, 3)) for sku in skus})
        if basket.keys() - {THEIRS}:
            paid, cause = chance.random() < 0.7, chance.choice(["out_of_stock", "other"])
            self.sales.append(Sale(place(reseller, basket, paid=paid), basket, paid, cause))

    async def pay(self):
        if sale := self.one(lambda sale: sale.open and not sale.is_paid):
            sale.is_paid = True
            sale.placed.pay()

    async def hold_or_release(self):
        if sale := self.one(lambda sale: sale.is_held and not sale.is_cancelled) or self.one(
            lambda sale: sale.to_pick
        ):
            sale.is_held = not sale.is_held
            sale.placed.hold(sale.is_held)

    async def readdress(self):
        if sale := self.one(lambda sale: sale.to_pick):
            sale.placed.readdress(f"{self.chance.randrange(999)} New Road")

    async def add_a_unit(self):
        if sale := self.one(lambda sale: sale.to_pick and sale.placed.can_edit):
            sku = self.chance.choice(sorted(sale.to_pick))
            if sale.placed.reseller.shows()[sku]:
                sale.awaited[sku] += 1
                sale.placed.add(sku)
                sale.placed.restock({sku: -1})

    async def refund(self):
        """A seller refunds what was rejected before anything else."""
        fits = lambda s: not (s.is_cancelled or s.is_held) and s.to_refund + s.to_pick  # noqa: E731
        if not (sale := self.one(fits)):
            return
        sku, units = self.chance.choice(sorted(sale.to_refund or sale.to_pick)), 1
        if sale.placed.refunds_whole_lines:
            if sale.shipped[sku]:
                return
            units = sale.awaited[sku] + sale.to_refund[sku]
        rejected = min(units, sale.to_refund[sku])
        sale.to_refund -= {sku: rejected}
        sale.move({sku: units - rejected})
        sale.placed.refund(sku, units)
        if self.chance.random() < 0.5:
            sale.placed.restock({sku: units})

    async def cancel(self):
        if sale := self.one(lambda sale: sale.open.keys() - {THEIRS}):
            sale.placed.cancel()
            sale.placed.restock(sale.awaited)
            sale.is_cancelled, sale.is_held = True, False

    async def ship_as_seller(self):
        """The seller sends what the shop has as open, so the shop is told of our parcels first."""
        if sale := self.one(lambda sale: sale.to_pick and not sale.to_refund):
            await self.hear(sale.placed.reseller)
            await self.us.tell_the_shops()
            sale.placed.ship_the_rest(rest := sale.open)
            sale.move(rest, sale.shipped)
            await self.hear(sale.placed.reseller)

    async def reopen(self):
        ended = ("cancelled", "completed")
        if sale := self.one(lambda s: s.placed.can_reopen and s.placed.order.status in ended):
            shows = sale.placed.reseller.shows()
            if all(shows[sku] >= units for sku, units in sale.awaited.items()):
                sale.placed.reopen()
                sale.placed.restock({sku: -n for sku, n in sale.awaited.items()})
                sale.is_cancelled, sale.is_paid = False, True


class Warehouse:
    """The user's system. It knows an order by its last event, and picks what that says."""

    def __init__(self, shops):
        self.shops, self.sooner, self.chance = shops, shops.us.sooner, shops.chance
        self.orders, self.cursor, self.numbers = {}, "0", itertools.count(10**9)
        # All that was ever put on the shelf, as the last count that was loaded has it.
        self.received, self.exports = {}, {}

    async def read_a_little(self):
        return await self._read(self.chance.randint(1, 3))

    async def catch_up(self):
        while await self._read(1000):
            pass

    async def _read(self, limit):
        page = await self.sooner.get("/v1/events", after=self.cursor, limit=limit)
        news = [event for event in page["items"] if event["type"].startswith("order.")]
        self.orders |= {event["key"]: event["data"] for event in news}
        self.cursor = page["next"]
        return page["items"]

    async def _look_at(self, sale):
        """By the feed, or by a last look. Either way Sooner must say what the ledger does."""
        if sale.key and self.chance.random() < 0.5:
            order = await self.sooner.call("POST", f"/v1/orders/{sale.key}/refresh")
        else:
            await self.shops.hear(sale.placed.reseller)
            await self.catch_up()
            order = self.orders.get(sale.key, {"lines": []})
        assert by_sku(order, "to_ship") == sale.to_pick, order
        return order

    async def _take_some(self):
        if sale := self.shops.one(lambda sale: sale.open):
            lines = [x for x in (await self._look_at(sale))["lines"] if x["quantity_to_ship"]]
            some = self.chance.sample(lines, self.chance.randint(bool(lines), len(lines)))
            return sale, [(x, self.chance.randint(1, x["quantity_to_ship"])) for x in some]
        return None, []

    async def _report(self, path, sale, lines, body, *into):
        named = [{"line_id": line["line_id"], "quantity": n} for line, n in lines]
        body |= {"order": sale.key, "lines": named}
        await self.sooner.call("PUT", f"/v1/{path}/{next(self.numbers)}", body)
        sale.move(sum((Counter({line["sku"]: n}) for line, n in lines), Counter()), *into)

    async def _ship(self, sale, lines):
        parcel = {"carrier": "UPS", "tracking_number": f"1Z999AA1{next(self.numbers)}"}
        await self._report("shipments", sale, lines, parcel, sale.shipped)

    async def ship_some(self):
        sale, lines = await self._take_some()
        if lines:
            await self._ship(sale, lines)

    async def reject_some(self):
        sale, lines = await self._take_some()
        if lines:
            body = {"reason": sale.cause}
            await self._report("rejections", sale, lines[:1], body, sale.rejected, sale.to_refund)

    async def ship_all(self):
        await self.catch_up()
        for sale in self.shops.sales:
            order = self.orders.get(sale.key, {"lines": []})
            if lines := [(x, n) for x in order["lines"] if (n := x["quantity_to_ship"])]:
                await self._ship(sale, lines)

    async def export_a_count(self, product=None):
        """It is true now, and is loaded later."""
        product, sales = product or self.chance.choice(OURS), self.shops.sales
        received = goods(sum((sale.taken for sale in sales), Counter()))[product]
        received += self.chance.choice([-1, 0, 3, 8, 20, 40])
        if self.chance.random() < 0.5:
            gone = goods(sum((sale.gone for sale in sales), Counter()))[product]
            count = {"on_hand": received - gone, "counted_at": ago().isoformat()}
        else:
            count = {"quantity": received - self._as_read()[product], "cursor": self.cursor}
        self.exports[product] = received, count

    def _as_read(self):
        """What its orders have taken, going only by the events that it has read."""
        units, causes = Counter(), {sale.key: sale.cause for sale in self.shops.sales}
        for key, order in self.orders.items():
            units += by_sku(order, "to_ship") + by_sku(order, "shipped")
            units += by_sku(order, "rejected") if causes.get(key) == "out_of_stock" else Counter()
        return goods(units)

    async def load_counts(self):
        for product, (received, count) in self.exports.items():
            reply = await self.sooner.api.put(f"/v1/inventory/{product}", json=count)
            if reply.is_success:
                self.received[product] = received
            else:
                # Its reader had yet to come as far as the last count of the shelf.
                assert (reply.status_code, "cursor" in count) == (409, True)
        self.exports.clear()

    def available(self, taken):
        units = goods(sum(map(taken, self.shops.sales), Counter()))
        return {product: self.received[product] - units[product] for product in OURS}


async def set_listings(warehouse, step):
    """No write may offer a unit that Sooner knew to be sold, or that its listing has sold."""
    shops = warehouse.shops
    before = [len(reseller.writes) for reseller in shops.resellers]
    await step()
    for reseller, earlier in zip(shops.resellers, before, strict=True):
        for write in reseller.writes[earlier:]:

            def taken(sale, reseller=reseller, sku=write.sku):
                its = {sku: sale.taken[sku]} if sale.placed.reseller is reseller else {}
                return sale.least_taken | Counter(its)

            most = listable(write.sku, warehouse.available(taken))
            assert write.quantity <= most, (reseller.name, write)


async def assert_right_at_rest(us, warehouse):
    for reseller in (resellers := warehouse.shops.resellers):
        await warehouse.shops.hear(reseller)
    await warehouse.load_counts()
    for _ in range(3):
        await set_listings(warehouse, us.later)
    available = warehouse.available(lambda sale: sale.taken)
    assert {product: await us.available(product) for product in OURS} == available
    right = {sku: listable(sku, available) for sku in SKUS}
    for reseller in resellers:
        assert {sku: reseller.shows()[sku] for sku in SKUS} == right, reseller.name


@pytest.mark.parametrize("seed", range(SEEDS))
async def test_each_unit_is_picked_once_and_none_is_sold_twice(us, seed):
    resellers = [await us.enrol_with_kits(kind) for kind in KINDS]
    us.sooner.stand_ins.woocommerce.shop("woocommerce").has_fulfillments = bool(seed % 2)
    shops = Shops(us, resellers, chance := random.Random(seed))
    warehouse = Warehouse(shops)
    for reseller in resellers:
        await us.hear_from(reseller)
    await us.state(MUG=60, JUG=20)
    warehouse.received = {"MUG": 60, "JUG": 20}
    happenings = {
        shops.sell: 8,
        shops.pay: 2,
        shops.hold_or_release: 3,
        shops.readdress: 1,
        shops.add_a_unit: 2,
        shops.refund: 4,
        shops.cancel: 2,
        shops.reopen: 3,
        shops.ship_as_seller: 1,
        shops.hear: 4,
        us.tell_the_shops: 2,
        warehouse.read_a_little: 3,
        warehouse.ship_some: 5,
        warehouse.reject_some: 2,
        warehouse.export_a_count: 2,
        warehouse.load_counts: 2,
        lambda: set_listings(warehouse, us.settle): 3,
        lambda: set_listings(warehouse, us.later): 1,
    }

    for happening in chance.choices(list(happenings), list(happenings.values()), k=120):
        await happening()
        for sale in shops.sales:
            sale.least_taken &= sale.taken

    await assert_right_at_rest(us, warehouse)
    await warehouse.ship_all()
    await us.tell_the_shops()
    await assert_right_at_rest(us, warehouse)
    await warehouse.ship_all()
    assert [sale.to_pick for sale in shops.sales if sale.to_pick] == []
    assert sum(sale.shipped.total() for sale in shops.sales) > 5
    assert THEIRS not in {write.sku for reseller in resellers for write in reseller.writes}
