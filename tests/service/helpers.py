"""A wholesaler that is one shop's fulfillment service. It has mugs and jugs, and no tea."""

from domain.work import OrderRef
from simulator.shopify import requesting
from simulator.shopify.goods import Assigned, Product, Variant
from tests.shipments.helpers import OURS, OnShopify, pass_time, write_for

NAME = "Sample Wholesale"


class Service:
    def __init__(self, sooner):
        self.sooner, self.shop = sooner, sooner.stand_ins.shopify.shop("shop")
        # By webhook: whether it arrives.
        self.arrives, self._sent = lambda: True, []
        self.shop.on_webhook = lambda _, webhook: self._sent.append(webhook)

    async def open(self, **fields):
        usual = {"catalogue": "none", "portfolio_only": True, "fulfillment_service": NAME}
        await self.sooner.connect_shop(**usual | fields)
        await self.sooner.set_portfolio(*({"product": s.lower(), "sku": s} for s in OURS))
        await self.sooner.reconcile()
        return self

    async def sell(self, ours=OURS, merchants=None, **details):
        """`ours` is routed to the service, whatever it is."""
        sale = Sale(self, ours, merchants or {}, details)
        await self.settle()
        return sale

    async def hear(self):
        sent, self._sent[:] = [each for each in self._sent if self.arrives()], []
        await self.sooner.deliver(sent)
        await self.sooner.refetch()

    async def settle(self, *, poll=False):
        """Everything but the passing of the day: webhooks, fetches and each order's writer."""
        for _ in range(3):
            await self.hear()
            if poll:
                await self.sooner.poll()
            await pass_time(self.sooner)
            for (id_,) in await self.sooner.sql("SELECT order_id FROM order_writers"):
                await write_for(self.sooner, OrderRef(id_, "shopify"))
            if not self._sent:
                return

    def writes(self):
        calls = self.sooner.stand_ins.shopify.calls
        named = ("Request", "Close", "CreateService", "Ship", "Hold", "Activate", "SetLevels")
        operations = (c.operation for c in calls if c.operation != "OrderOfRequest")
        return [operation for operation in operations if operation.endswith(named)]


class Sale(OnShopify):
    def __init__(self, us, ours, merchants, details):
        super().__init__(us.sooner)
        self.us, skus = us, [*dict.fromkeys([*ours, *merchants])]
        self.order = us.shop.order(*(Product(variants=[Variant(sku=s)]) for s in skus), **details)
        for line in self.order.lines:
            line.quantity = ours.get(line.sku, 0) + merchants.get(line.sku, 0)
        self.lines = {line.sku: str(line.id) for line in self.order.lines}
        self.key = f"order:shopify:{us.shop.domain}:{self.order.id}"
        self.order.assigned += [Assigned(NAME, self.by_id(ours))] if ours else []
        us.shop.place(self.order)

    def by_id(self, units):
        return units and {int(self.lines[sku]): n for sku, n in units.items()}

    async def request(self, units=None, **options):
        await self.merchant(requesting.request, self.by_id(units), **options)

    async def merchant(self, action, *arguments, **options):
        action(self.us.shop, self.order, *arguments, **options)
        await self.us.settle()

    async def ship(self, key="parcel", *arguments, **fields):
        assert (reply := await self.put(key, *arguments, **fields)).is_success, reply.text
        await self.us.settle()
        return await self.standing(key)

    async def rejected(self, key="short", *arguments, **fields):
        assert (reply := await self.reject(key, *arguments, **fields)).is_success, reply.text
        await self.us.settle()
        return (await self.sooner.get(f"/v1/rejections/{key}"))["state"]

    async def record(self):
        return await self.sooner.order(self.order)

    async def reason(self):
        return (await self.record())["skip_reason"]

    def answers(self):
        """What the shop was answered, with any reason and message."""
        said = (each for part in self.order.assigned for each in part.history)
        return [": ".join(each) for each in said if each[0] in requesting.ANSWERS]
