"""What only a seller can do, done at a stand-in, or by the person whose sandbox account it is."""

import asyncio
from dataclasses import dataclass

import httpx

from simulator.tiktok import orders as tiktok
from simulator.woocommerce import goods as woo

NAME = "mugmaker"


class AtAStandIn:
    patience_seconds = 60

    def __init__(self, stand_ins):
        self.stand_ins = stand_ins

    async def agree(self, link):
        choice = {"agree": 1, "seller": NAME}
        async with httpx.AsyncClient(trust_env=False, follow_redirects=True, timeout=60) as browser:
            await browser.get(httpx.URL(link).copy_merge_params(choice))


class AtEbay(AtAStandIn):
    def link_fields(self):
        return {}

    async def place_orders(self):
        ebay = self.stand_ins.ebay
        paid, self.held, self.unpaid = (ebay.sell(NAME, paid=it) for it in (True, True, False))
        self.held.set_cancel_state(ebay.now(), "IN_PROGRESS")
        return [sale.order_id for sale in (paid, self.held, self.unpaid)]

    async def release_and_pay(self):
        self.held.set_cancel_state(now := self.stand_ins.ebay.now(), "NONE_REQUESTED")
        self.unpaid.pay(now)

    async def revoke(self):
        self.stand_ins.ebay.withdraw_access(NAME)


class AtShopify(AtAStandIn):
    def link_fields(self):
        self.shop = self.stand_ins.shopify.shop(NAME)
        return {"shop": self.shop.domain, "catalogue": "none"}

    async def place_orders(self):
        orders = [self.shop.order(**it) for it in ({}, {"on_hold": True}, {"payment": "pending"})]
        _, self.held, self.unpaid = orders
        for order in orders:
            self.shop.place(order)
        return [order.order_id for order in orders]

    async def release_and_pay(self):
        self.shop.release(self.held)
        self.shop.update(self.unpaid, payment="paid")

    async def revoke(self):
        self.shop.uninstall()


class AtWooCommerce(AtAStandIn):
    def link_fields(self):
        self.shop = self.stand_ins.woocommerce.shop(NAME)
        return {"shop": self.shop.url, "catalogue": "none"}

    async def place_orders(self):
        self.orders = [woo.Order(status=it) for it in ("processing", "on-hold", "pending")]
        for order in self.orders:
            self.shop.place(order)
        return [order.order_id for order in self.orders]

    async def release_and_pay(self):
        for order in self.orders[1:]:
            self.shop.edit(order, status="processing")

    async def revoke(self):
        self.shop.revoke_keys()


class AtTikTok(AtAStandIn):
    def link_fields(self):
        self.shop = self.stand_ins.tiktok.shop(NAME)
        return {}

    async def place_orders(self):
        self.orders = [tiktok.Order(status=it) for it in ("AWAITING_SHIPMENT", "ON_HOLD", "UNPAID")]
        for order in self.orders:
            self.shop.place(order)
        return [order.order_id for order in self.orders]

    async def release_and_pay(self):
        for order in self.orders[1:]:
            self.shop.release(order)

    async def revoke(self):
        self.shop.deauthorize()


AT_STAND_INS = {
    "ebay": AtEbay,
    "shopify": AtShopify,
    "woocommerce": AtWooCommerce,
    "tiktok": AtTikTok,
}

_HOW_TO_HOLD = {
    "ebay": "whose buyer has asked to cancel it",
    "shopify": "whose fulfillment is on hold",
    "woocommerce": "with the status On hold",
    "tiktok": "that is still in its hour of remorse",
}


@dataclass
class Person:
    platform: str
    fields: dict
    # A platform can take minutes to list an order, or to notice that access has ended.
    patience_seconds = 600

    def link_fields(self):
        return self.fields

    async def place_orders(self):
        kinds = ("that is paid and ready to ship", _HOW_TO_HOLD[self.platform], "that is not paid")
        return [await _ask(f"Make an order {kind}. Type its id, not its number:") for kind in kinds]

    async def agree(self, link):
        await _ask(f"Open this link, agree, and press Enter:\n{link}\n")

    async def release_and_pay(self):
        await _ask(
            "End the second order's hold, have the third paid and released, and press Enter."
        )

    async def revoke(self):
        await _ask("Withdraw the app's access to the shop, and press Enter.")


async def _ask(question):
    return (await asyncio.to_thread(input, f"\n{question} ")).strip()
