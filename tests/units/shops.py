"""What buyers and sellers do to an order, on each platform and with what it does to listings."""

from decimal import Decimal

from simulator.ebay.orders import Item
from simulator.shopify import goods as shopify
from simulator.tiktok import orders as tiktok
from simulator.woocommerce import goods as woo


class Placed:
    """An order of `basket`, by SKU. `sent` gathers its webhooks, for the test to deliver."""

    can_edit = can_reopen = refunds_whole_lines = False

    def __init__(self, reseller, basket, *, paid=True):
        self.reseller, self.sent = reseller, []
        self.order = self._place(basket, paid)

    def restock(self, units):
        for sku, count in units.items():
            self.reseller.put_on_sale(sku, self.reseller.shows()[sku] + count)


class OnEbay(Placed):
    refunds_whole_lines = True

    def _place(self, basket, paid):
        ids = {each.sku: listing.id for listing, each in self.reseller.store.each()}
        items = [Item(ids[sku], sku, quantity=units) for sku, units in basket.items()]
        self.skus, self.now = list(basket), self.reseller.stand_ins.ebay.now
        return self.reseller.stand_ins.ebay.sell(self.reseller.name, *items, paid=paid)

    def pay(self):
        self.order.pay(self.now())

    def hold(self, held):
        self.order.set_cancel_state(self.now(), "IN_PROGRESS" if held else "NONE_REQUESTED")

    def readdress(self, street):
        self.order.readdress(self.now(), street)

    def refund(self, sku, units):
        self.order.refund(self.now(), Decimal(Item.price) * units, self.skus.index(sku))

    def cancel(self):
        self.order.cancel(self.now())

    def ship_the_rest(self, units):
        lines = self.order.payload["lineItems"]
        packed = [
            {"lineItemId": x["lineItemId"], "quantity": units[x["sku"]]}
            for x in lines
            if units.get(x["sku"])
        ]
        parcel = {"lineItems": packed, "shipmentTrackingNumber": "SELLERS0WN"}
        self.order.add_parcel(self.now(), parcel)


class OnShopify(Placed):
    can_edit = True

    def _place(self, basket, paid):
        self.shop = self.reseller.shop
        products = {each.variants[0].sku: each for each in self.shop.products.values()}
        order = self.shop.order(*map(products.get, basket), payment="paid" if paid else "pending")
        self.lines = {line.sku: line for line in order.lines}
        for sku, units in basket.items():
            self.lines[sku].quantity = units
        self.sent += self.shop.check_out(order)
        return order

    def pay(self):
        self.sent += self.shop.update(self.order, payment="paid")

    def hold(self, held):
        self.sent += (self.shop.hold if held else self.shop.release)(self.order)

    def readdress(self, street):
        self.sent += self.shop.update(self.order, buyer=shopify.Buyer(street=street))

    def add(self, sku):
        self.lines[sku].quantity += 1
        self.sent += self.shop.update(self.order)

    def refund(self, sku, units):
        self.sent += self.shop.refund(self.order, line=self.lines[sku], units=units)

    def cancel(self):
        self.sent += self.shop.update(self.order, cancelled_at=shopify.now())

    def ship_the_rest(self, units):
        packed = [(self.lines[sku], count) for sku, count in units.items()]
        self.sent += self.shop.ship(self.order, packed, "UPS", "SELLERS0WN")


class OnWooCommerce(Placed):
    can_edit = can_reopen = True

    def _place(self, basket, paid):
        self.shop = self.reseller.shop
        products = {each.sku: each for each in self.shop.products.values()}
        self.lines = {sku: woo.Line(products[sku], units) for sku, units in basket.items()}
        payment = (
            {"paid_at": woo.now()} if paid else {"status": "on-hold", "payment_method": "bacs"}
        )
        self.sent.append(self.shop.check_out(order := woo.Order([*self.lines.values()], **payment)))
        return order

    def _edit(self, **changes):
        self.sent.append(self.shop.edit(self.order, **changes))

    def pay(self):
        self._edit(status="processing", paid_at=woo.now())

    def hold(self, held):
        self._edit(status="on-hold" if held else "processing")

    def readdress(self, street):
        self._edit(street=street)

    def add(self, sku):
        self.lines[sku].quantity += 1
        self._edit()

    def refund(self, sku, units):
        self.lines[sku].refunded += units
        self._edit()

    def cancel(self):
        self._edit(status="cancelled")

    def ship_the_rest(self, _units):
        self._edit(status="completed")

    def reopen(self):
        self._edit(status="processing", paid_at=self.order.paid_at or woo.now())


class OnTikTok(Placed):
    def _place(self, basket, paid):
        self.shop = self.reseller.shop
        units = [tiktok.Unit(sku) for sku, count in basket.items() for _ in range(count)]
        order = tiktok.Order(units, "AWAITING_SHIPMENT" if paid else "ON_HOLD")
        self.sent.append(self.shop.place(order))
        return order

    def _waiting(self, units):
        waiting = self.order.waiting()
        return [u for sku, n in units.items() for u in [u for u in waiting if u.sku == sku][-n:]]

    def pay(self):
        self.sent.append(self.shop.release(self.order))

    def hold(self, held):
        self.sent.append(self.shop.ask_to_cancel(self.order, pending=held))

    def readdress(self, street):
        self.sent.append(self.shop.readdress(self.order, street))

    def refund(self, sku, units):
        self.sent.append(self.shop.cancel(self.order, *self._waiting({sku: units})))

    def cancel(self):
        self.sent.append(self.shop.cancel(self.order, *self.order.waiting()))

    def ship_the_rest(self, units):
        self.sent.append(self.shop.ship(self.order, self._waiting(units), "SELLERS0WN"))


PLACES = {"ebay": OnEbay, "shopify": OnShopify, "woocommerce": OnWooCommerce, "tiktok": OnTikTok}


def place(reseller, basket, *, paid=True):
    return PLACES[reseller.channel()["platform"]](reseller, basket, paid=paid)
