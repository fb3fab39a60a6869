"""The same few steps on each platform: connect, place an order of some age, and find it."""

from dataclasses import dataclass
from datetime import timedelta

from simulator.ebay.orders import Item
from simulator.shopify import goods as shopify
from simulator.tiktok import orders as tiktok
from simulator.woocommerce import goods as woo
from tests.harness import Sooner, ago

PLATFORMS = ("ebay", "shopify", "woocommerce", "tiktok")
MUG = {"product": "mug", "sku": "MUG"}
# Every simulated buyer has one of each.
BUYERS_DETAILS = ("Sample", "Example Street", "example.com", "555 0100", "5035550100", "0113 496")


@dataclass
class Seller:
    sooner: Sooner
    platform: str

    async def connect(self, **fields):
        """As a reseller whose portfolio is a mug, and otherwise on default settings."""
        s, fields = self.sooner, {"portfolio_only": True, "import_from": None} | fields
        connect = {"ebay": s.connect, "woocommerce": s.connect_woo, "tiktok": s.connect_tiktok}
        if self.platform == "shopify":
            fields["catalogue"] = "none"
        await connect.get(self.platform, s.connect_shop)(**fields)
        await s.set_portfolio(MUG)

    @property
    def shop(self):
        return getattr(self.sooner.stand_ins, self.platform).shop("shop")

    def place(self, sku, days_ago=0):
        """Return the order, and its webhooks."""
        at = ago(days=days_ago).replace(microsecond=0)
        match self.platform:
            case "ebay":
                ebay = self.sooner.stand_ins.ebay
                order = ebay.sell("shop", Item(sku=sku), ago=timedelta(days=days_ago))
                return order, ebay.confirm(order)
            case "shopify":
                product = shopify.Product(vendor="", variants=[shopify.Variant(sku=sku)])
                order = self.shop.order(product, created_at=at, updated_at=at)
            case "woocommerce":
                lines = [woo.Line(woo.Product(sku=sku))]
                order = woo.Order(lines, paid_at=at, created_at=at, modified_at=at)
            case _:
                times = dict.fromkeys(("created_at", "updated_at"), int(at.timestamp()))
                order = tiktok.Order([tiktok.Unit(sku)], "AWAITING_SHIPMENT", **times)
        return order, self.shop.place(order)

    def cancel(self, order):
        match self.platform:
            case "ebay":
                order.cancel(self.sooner.stand_ins.ebay.now())
            case "shopify":
                self.shop.update(order, cancelled_at=shopify.now())
            case "woocommerce":
                self.shop.edit(order, status="cancelled")
            case _:
                self.shop.cancel(order)

    async def look(self):
        await (self.sooner.reconcile if self.platform == "shopify" else self.sooner.poll)()

    async def reasons(self, *orders):
        return [(await self.sooner.order(order))["skip_reason"] for order in orders]
