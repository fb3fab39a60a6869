"""The crash proof's warehouse. It ships its own lines of resellers' orders, in several parcels."""

import asyncio
import itertools
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import httpx

from simulator.ebay.orders import Item
from simulator.shopify import goods as shopify
from simulator.tiktok import orders as tiktok
from simulator.woocommerce import goods as woo
from tests.crash.market import Market, Order

# Units by SKU, or None where the platform keeps no lines with a number.
Units = dict[str, int] | None

OURS, THEIRS = {"MUG": 3, "JUG": 1}, {"TEA": 2}
_PARCELS = ({"MUG": 1}, {"MUG": 2, "JUG": 1})
# The keys of untracked post and of further boxes begin with these. Any other is a tracking number.
LETTER, BOX = "LETTER", "BOX"
_EBAY, _SHOPIFY, _TIKTOK = "reseller-ebay", "reseller-shopify", "reseller-tiktok"
_WOO = ("woo-notes", "woo-extension", "woo-fulfillments")


@dataclass
class Shipped:
    """An order as its stand-in's ledger has it."""

    name: str
    # By tracking number, which is the shipment's key too.
    packed: dict[str, dict[str, int]]
    told: list[tuple[str, Units]]
    mails: list[str]
    closed_with_their_lines: bool


@dataclass
class _Sale:
    order: Order
    key: str
    # Line ids by SKU.
    lines: dict[str, str]
    # Each number with its units by line id, the mails, and whether the order is closed.
    ledger: Callable[[], tuple[list[tuple[str, Units]], list[str], bool]]
    packed: dict[str, dict[str, int]] = field(default_factory=dict)


@dataclass
class Warehouse:
    market: Market
    _sales: list[_Sale] = field(default_factory=list)
    _packing: set[asyncio.Task[None]] = field(default_factory=set)
    _numbers: "itertools.count[int]" = field(default_factory=lambda: itertools.count(100_000))

    async def open(self) -> None:
        market, stand_ins = self.market, self.market.stand_ins
        token = {"refresh_token": stand_ins.ebay.refresh_token(_EBAY)}
        await market.connect(_EBAY, "ebay", token, portfolio_only=True)
        shop = stand_ins.shopify.shop(_SHOPIFY)
        its = {"shop": shop.domain, "catalogue": "none", "portfolio_only": True}
        await market.connect(_SHOPIFY, "shopify", {"access_token": shop.lasting_token}, **its)
        for site in map(stand_ins.woocommerce.shop, _WOO):
            site.has_tracking_extension, site.has_fulfillments = (site.name == n for n in _WOO[1:])
            its = {"shop": site.url, "catalogue": "none", "portfolio_only": True}
            await market.connect(site.name, "woocommerce", site.credentials(), **its)
        await market.connect_tiktok(_TIKTOK, _TIKTOK, portfolio_only=True)
        items = {"items": [{"product": sku, "sku": sku} for sku in OURS]}
        for key in (_EBAY, _SHOPIFY, _TIKTOK, *_WOO):
            await market.put(f"/v1/channels/{key}/portfolio", items)

    def close(self) -> None:
        for task in self._packing:
            task.cancel()

    async def trade(self, orders_a_second: float) -> None:
        """What has been ordered is still shipped once this is cancelled."""
        for channel in itertools.cycle((_EBAY, _SHOPIFY, _TIKTOK, *_WOO)):
            basket = OURS | (THEIRS if self.market.chance.random() < 0.6 else {})
            sell = {
                _EBAY: self._sell_on_ebay,
                _SHOPIFY: self._sell_in_shop,
                _TIKTOK: self._sell_on_tiktok,
            }.get(channel)
            self._sales.append(sale := sell(basket) if sell else self._sell_in_woo(channel, basket))
            self.market.orders.append(sale.order)
            is_letter = channel != _TIKTOK and self.market.chance.random() < 0.4
            kinds = (LETTER if is_letter else "TRACK", "TRACK", BOX)
            sale.packed = {
                f"{kind}{next(self._numbers)}": units
                for kind, units in zip(kinds, (*_PARCELS, {}), strict=True)
                if kind != BOX or self.market.chance.random() < 0.4
            }
            sale.order.status = "open" if basket != OURS else "shipped"
            self._packing.add(task := asyncio.create_task(self._ship(sale)))
            task.add_done_callback(self._packing.discard)
            await asyncio.sleep(self.market.chance.expovariate(orders_a_second))

    def shipped(self) -> list[Shipped]:
        found = []
        for sale in self._sales:
            told, mails, is_closed = sale.ledger()
            skus = {id_: sku for sku, id_ in sale.lines.items()}
            told = [(n, units and {skus[id_]: q for id_, q in units.items()}) for n, units in told]
            too_soon = is_closed and sale.order.status == "open"
            found.append(Shipped(sale.key, sale.packed, told, list(mails), too_soon))
        return found

    async def _ship(self, sale: _Sale) -> None:
        """The second parcel names no lines. Each is PUT until it is taken, and then once more."""
        first = [{"line_id": sale.lines[sku], "quantity": n} for sku, n in _PARCELS[0].items()]
        for key, lines in 2 * list(zip(sale.packed, (first, None, None), strict=False)):
            body = {
                "order": sale.key,
                "carrier": "UPS",
                "lines": lines,
                "extra": key.startswith(BOX),
            }
            body["tracking_number"] = None if key.startswith(LETTER) else key
            while not await self._is_taken(key, body):
                await asyncio.sleep(2)

    async def _is_taken(self, key: str, body: object) -> bool:
        with suppress(httpx.HTTPError):
            return (await self.market.api.put(f"/v1/shipments/{key}", json=body)).is_success
        return False

    def _sell_on_ebay(self, basket: dict[str, int]) -> _Sale:
        items = (Item(f"1{n}", sku, quantity=basket[sku]) for n, sku in enumerate(basket))
        sale = self.market.stand_ins.ebay.sell(_EBAY, *items)

        def ledger() -> Any:
            told = [
                (
                    p.get("shipmentTrackingNumber", ""),
                    {x["lineItemId"]: x["quantity"] for x in p["lineItems"]},
                )
                for p in sale.parcels
            ]
            return told, [n for n, _ in told], sale.payload["orderFulfillmentStatus"] == "FULFILLED"

        lines = {item["sku"]: item["lineItemId"] for item in sale.payload["lineItems"]}
        return _Sale(
            Order("ebay", _EBAY, sale.order_id, {}), f"order:ebay:{sale.order_id}", lines, ledger
        )

    def _sell_in_shop(self, basket: dict[str, int]) -> _Sale:
        shop = self.market.stand_ins.shopify.shop(_SHOPIFY)
        order = shop.order(
            *(shopify.Product(variants=[shopify.Variant(sku=sku)]) for sku in basket)
        )
        for line, units in zip(order.lines, basket.values(), strict=True):
            line.quantity = units
        # So that the second parcel takes a write at each of two locations.
        order.lines[1].in_annex = 1
        shop.place(order)

        def ledger() -> Any:
            told = [(p.tracking_number, {str(x.id): n for x, n in p.lines}) for p in order.parcels]
            told += [(number, None) for p in order.parcels for number in p.more_numbers]
            return told, order.mails, order.is_fulfilled

        lines = {str(line.sku): str(line.id) for line in order.lines}
        key = f"order:shopify:{shop.domain}:{order.id}"
        return _Sale(Order("shopify", _SHOPIFY, order.order_id, {}), key, lines, ledger)

    def _sell_on_tiktok(self, basket: dict[str, int]) -> _Sale:
        units = [tiktok.Unit(sku) for sku, count in basket.items() for _ in range(count)]
        order, lines = (
            tiktok.Order(units, "AWAITING_SHIPMENT"),
            {u.sku: u.id for u in reversed(units)},
        )
        self.market.stand_ins.tiktok.shop(_TIKTOK).place(order)

        def ledger() -> Any:
            told = [(n, Counter(lines[unit.sku] for unit in its)) for n, its in order.parcels()]
            return told, [n for n, _ in told], not order.waiting()

        return _Sale(
            Order("tiktok", _TIKTOK, order.id, {}), f"order:tiktok:{order.id}", lines, ledger
        )

    def _sell_in_woo(self, name: str, basket: dict[str, int]) -> _Sale:
        site = self.market.stand_ins.woocommerce.shop(name)
        order = woo.Order(
            [woo.Line(woo.Product(sku=s), n) for s, n in basket.items()], paid_at=woo.now()
        )
        site.place(order)

        def ledger() -> Any:
            return order.told(), order.mails, order.status == "completed"

        lines = {line.product.sku: str(line.id) for line in order.lines}
        key = f"order:woocommerce:{site.url}:{order.id}"
        return _Sale(Order("woocommerce", name, order.order_id, {}), key, lines, ledger)
