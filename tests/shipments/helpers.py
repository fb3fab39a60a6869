"""The same order on each platform: three mugs and a jug of ours, and a tea of the reseller's."""

from collections import Counter
from datetime import UTC, datetime
from decimal import Decimal
from functools import partial

from activities.shipping import ShipActivities
from domain.work import Next, OrderRef
from simulator.ebay.orders import Item
from simulator.shopify import goods as shopify
from simulator.shopify.shop import SHIPPING
from simulator.tiktok import orders as tiktok
from simulator.woocommerce import goods as woo

BASKET = {"MUG": 3, "JUG": 1, "TEA": 2}
OURS = {"MUG": 3, "JUG": 1}
NUMBER, OTHER_NUMBER = "1Z999AA10123456784", "1Z999AA10123450000"


def activities(sooner):
    s = sooner.services
    return ShipActivities(s.db, s.caller, s.platforms, s.settings.shipments)


async def pass_time(sooner):
    await sooner.sql("UPDATE order_writers SET unsure_until = NULL")
    for table in ("shipments", "rejections", "answers"):
        await sooner.sql(
            f"UPDATE {table} SET due_at = now() - interval '1 s' WHERE due_at IS NOT NULL"
        )


async def write_for(sooner, order):
    """As the order's workflow does, until it would wait."""
    steps = activities(sooner)
    for _ in range(40):
        step = await steps.read_and_write(order)
        if step.next in (Next.CONFIRM, Next.FAIL):
            step = await steps.record_ending(step)
        if step.next is Next.REST or step.wait_seconds:
            return
    raise AssertionError("It never came to rest.")


class Sold:
    """`told` is by the stand-in's own ledger: each number, with its units if it has them."""

    counts_units = corrects = True

    def __init__(self, sooner, channel="shop"):
        self.sooner, self.channel = sooner, channel

    async def place(self, basket=BASKET, **fields):
        await self._connect(portfolio_only=True, **fields)
        await self.sooner.set_portfolio(
            *({"product": s.lower(), "sku": s} for s in OURS), key=self.channel
        )
        self._sell(basket)
        await self.fetch()
        record = await self.sooner.order(self.order)
        self.key, self.lines = (
            record["key"],
            {line["sku"]: line["line_id"] for line in record["lines"]},
        )
        id_ = await self.sooner.scalar("SELECT max(id) FROM orders")
        self.ref = OrderRef(id_, record["platform"])
        return self

    async def fetch(self):
        await self.sooner.poll(self.channel)

    async def put(self, key="parcel", number=NUMBER, units=None, **fields):
        lines = [
            {"line_id": self.lines.get(sku, sku), "quantity": n} for sku, n in (units or {}).items()
        ]
        body = {"order": self.key, "carrier": "UPS Ground", "tracking_number": number}
        return await self.sooner.api.put(
            f"/v1/shipments/{key}", json=body | {"lines": lines or None} | fields
        )

    async def reject(self, key="short", units=None, reason="out_of_stock", **fields):
        lines = [{"line_id": self.lines.get(s, s), "quantity": n} for s, n in (units or {}).items()]
        body = {"order": self.key, "reason": reason, "lines": lines or None} | fields
        return await self.sooner.api.put(f"/v1/rejections/{key}", json=body)

    async def rejection(self, key="short"):
        """Once its writer has done what it can."""
        await pass_time(self.sooner)
        await write_for(self.sooner, self.ref)
        return await self.sooner.get(f"/v1/rejections/{key}")

    async def units(self, state="to_ship"):
        """By SKU, in the order's record."""
        lines = (await self.sooner.get(f"/v1/orders/{self.key}"))["lines"]
        return {x["sku"]: x[f"quantity_{state}"] for x in lines if x[f"quantity_{state}"]}

    async def refusal(self, *arguments, **fields):
        reply = await self.put(*arguments, **fields)
        assert reply.status_code == 409, reply.text
        return reply.json()["reason"]

    async def ship(self, key="parcel", *arguments, **fields):
        reply = await self.put(key, *arguments, **fields)
        assert reply.status_code == 200, reply.text
        return await self.work(key)

    async def work(self, key="parcel"):
        """Returns the shipment's state and reason."""
        await write_for(self.sooner, self.ref)
        return await self.standing(key)

    async def later(self, key="parcel"):
        await pass_time(self.sooner)
        return await self.work(key)

    async def standing(self, key="parcel"):
        shipment = await self.sooner.get(f"/v1/shipments/{key}")
        return (shipment["reason"] and f"{shipment['state']}: {shipment['reason']}") or shipment[
            "state"
        ]

    def numbers(self):
        return [number for number, _ in self.told()]

    def expect(self, *parcels):
        return [(number, units if self.counts_units else None) for number, units in parcels]

    def _by_sku(self, pairs):
        skus = {line_id: sku for sku, line_id in self.lines.items()}
        return {skus[str(line_id)]: units for line_id, units in pairs}


class OnEbay(Sold):
    corrects = False

    @property
    def stand_in(self):
        return self.sooner.stand_ins.ebay

    async def _connect(self, **fields):
        await self.sooner.connect(self.channel, **fields)

    def _sell(self, basket):
        items = [
            Item(f"1100000{n:05}", sku, quantity=units)
            for n, (sku, units) in enumerate(basket.items())
        ]
        self.order = self.stand_in.sell(self.channel, *items)

    def told(self):
        return [
            (
                p.get("shipmentTrackingNumber"),
                self._by_sku((x["lineItemId"], x["quantity"]) for x in p["lineItems"]),
            )
            for p in self.order.parcels
        ]

    def mails(self):
        return [number for number, _ in self.told()]

    def cancel(self):
        self.order.cancel(self.stand_in.now())

    def hold(self, held=True):
        self.order.set_cancel_state(
            self.stand_in.now(), "IN_PROGRESS" if held else "NONE_REQUESTED"
        )

    def refund_the_jug(self):
        self.order.refund(self.stand_in.now(), Decimal("12.50"), 1)

    def ship_as_seller(self):
        self.order.ship(self.stand_in.now(), None, OTHER_NUMBER)

    def forbid(self):
        self.stand_in.scopes[self.channel] = {"sell.fulfillment.readonly"}

    def delete(self):
        self.stand_in.sales.clear()


class OnShopify(Sold):
    @property
    def stand_in(self):
        return self.sooner.stand_ins.shopify.shop(self.channel)

    async def _connect(self, **fields):
        await self.sooner.connect_shop(self.channel, catalogue="none", **fields)

    def _sell(self, basket):
        products = [shopify.Product(variants=[shopify.Variant(sku=sku)]) for sku in basket]
        self.order = self.stand_in.order(*products)
        for line in self.order.lines:
            line.quantity = basket[line.sku]
        self.stand_in.place(self.order)

    async def fetch(self):
        await self.sooner.reconcile(self.channel)

    def numbers(self):
        return [number for parcel in self.order.parcels for number in parcel.numbers]

    def told(self):
        return [
            (p.tracking_number, self._by_sku((x.id, n) for x, n in p.lines))
            for p in self.order.parcels
        ]

    def mails(self):
        return self.order.mails

    def cancel(self):
        self.stand_in.update(self.order, cancelled_at=datetime.now(UTC))

    def hold(self, held=True):
        (self.stand_in.hold if held else self.stand_in.release)(self.order)

    def refund_the_jug(self):
        self.stand_in.refund(self.order, line=self.order.lines[1])

    def ship_as_seller(self):
        self.stand_in.ship(
            self.order, [(x, x.quantity) for x in self.order.lines], "UPS", OTHER_NUMBER
        )

    def forbid(self):
        self.stand_in.granted.remove(SHIPPING)

    def delete(self):
        self.stand_in.delete_order(self.order)


class OnWoo(Sold):
    def __init__(self, sooner, channel="shop", has=None):
        super().__init__(sooner, channel)
        self.counts_units = has == "has_fulfillments"
        if has:
            setattr(self.stand_in, has, True)

    @property
    def stand_in(self):
        return self.sooner.stand_ins.woocommerce.shop(self.channel)

    async def _connect(self, **fields):
        await self.sooner.connect_woo(self.channel, **fields)

    def _sell(self, basket):
        lines = [woo.Line(woo.Product(sku=sku), units) for sku, units in basket.items()]
        self.stand_in.place(order := woo.Order(lines, paid_at=woo.now()))
        self.order = order

    def told(self):
        return [(n, units and self._by_sku(units.items())) for n, units in self.order.told()]

    def mails(self):
        return self.order.mails

    def cancel(self):
        self.stand_in.edit(self.order, status="cancelled")

    def hold(self, held=True):
        self.stand_in.edit(self.order, status="on-hold" if held else "processing")

    def refund_the_jug(self):
        self.order.lines[1].refunded = 1

    def ship_as_seller(self):
        self.stand_in.edit(self.order, status="completed")

    def forbid(self):
        self.stand_in.may_write = False

    def delete(self):
        self.stand_in.delete(self.order)


class OnTikTok(Sold):
    def __init__(self, sooner, channel="shop", region="US"):
        super().__init__(sooner, channel)
        self.stand_in = sooner.stand_ins.tiktok.shop(channel, region=region)

    async def _connect(self, **fields):
        await self.sooner.connect_tiktok(self.channel, **fields)

    def _sell(self, basket):
        units = [tiktok.Unit(sku) for sku, count in basket.items() for _ in range(count)]
        self.stand_in.place(order := tiktok.Order(units, "AWAITING_SHIPMENT"))
        self.order = order

    def told(self):
        return [
            (number, Counter(unit.sku for unit in units)) for number, units in self.order.parcels()
        ]

    def mails(self):
        return [number for number, _ in self.told()]

    def cancel(self):
        self.stand_in.cancel(self.order)

    def hold(self, held=True):
        self.stand_in.ask_to_cancel(self.order, pending=held)

    def refund_the_jug(self):
        self.stand_in.cancel(self.order, self.order.units[3])

    def ship_as_seller(self):
        self.stand_in.ship(self.order, self.order.units, OTHER_NUMBER)

    def forbid(self):
        self.stand_in.seller.scopes.remove("seller.fulfillment.basic")

    def delete(self):
        self.stand_in.orders.clear()


KINDS = {
    "tiktok": OnTikTok,
    "ebay": OnEbay,
    "shopify": OnShopify,
    "woo notes": OnWoo,
    "woo extension": partial(OnWoo, has="has_tracking_extension"),
    "woo fulfillments": partial(OnWoo, has="has_fulfillments"),
}


def none_twice(mails):
    return max(Counter(mails).values(), default=1) == 1
