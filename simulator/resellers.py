"""Give a reseller on each simulator the same few actions: list, sell, release and cancel."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from simulator.commands import Command, found
from simulator.ebay import listings as ebay
from simulator.ebay.market import Ebay
from simulator.ebay.orders import Item
from simulator.shopify import goods as shopify
from simulator.shopify.market import Shopify
from simulator.shopify.shop import Shop as ShopifyShop
from simulator.stock_writes import StockWrite
from simulator.tiktok import goods as tiktok
from simulator.tiktok.market import Shop as TikTokShop
from simulator.tiktok.market import TikTok
from simulator.tiktok.orders import Order, Unit
from simulator.woocommerce import goods as woo
from simulator.woocommerce.shop import Shop as WooShop
from simulator.woocommerce.shop import WooCommerce


class Markets(Protocol):
    ebay: Ebay
    shopify: Shopify
    woocommerce: WooCommerce
    tiktok: TikTok


@dataclass
class Reseller(ABC):
    stand_ins: Markets = field(repr=False)
    name: str

    @abstractmethod
    def channel(self) -> dict[str, Any]:
        """Return the fields that connect the reseller as a channel."""

    @abstractmethod
    def put_on_sale(self, sku: str, quantity: int) -> None:
        """Create a listing for the SKU, or edit the one that it has."""

    @abstractmethod
    def shows(self) -> dict[str | None, int | None]:
        """Return the stock count on sale, by SKU."""

    @abstractmethod
    def sell(self, sku: str, units: int = 1, *, held: bool = False) -> Any:
        """Place an order, and return it. The platform lowers its stock, even for a held order."""

    @abstractmethod
    def release(self, order: Any) -> None:
        """Pay for a held order, or end its hour on hold."""

    @abstractmethod
    def cancel(self, order: Any) -> None: ...

    @property
    @abstractmethod
    def writes(self) -> list[StockWrite]: ...

    @abstractmethod
    def lose_next_reply(self) -> None: ...


@dataclass
class OnEbay(Reseller):
    managed: bool = False

    @property
    def store(self) -> ebay.Store:
        return self.stand_ins.ebay.stores[self.name]

    def channel(self) -> dict[str, Any]:
        credentials = {"refresh_token": self.stand_ins.ebay.refresh_token(self.name)}
        return {"platform": "ebay", "credentials": credentials, "portfolio_only": False}

    def put_on_sale(self, sku: str, quantity: int) -> None:
        self.store.item_quantities.pop(sku, None)
        if pair := self._find(sku):
            pair[1].available = quantity
        else:
            self.store.add(ebay.Listing([ebay.Variation(sku, quantity)], sku, self.managed))

    def shows(self) -> dict[str | None, int | None]:
        return {each.sku: self.store.shown(listing, each) for listing, each in self.store.each()}

    def sell(self, sku: str, units: int = 1, *, held: bool = False) -> Any:
        listing_id = pair[0].id if (pair := self._find(sku)) else Item.listing_id
        item = Item(listing_id, sku, quantity=units)
        return self.stand_ins.ebay.sell(self.name, item, paid=not held)

    def release(self, order: Any) -> None:
        order.pay(self.stand_ins.ebay.now())

    def cancel(self, order: Any) -> None:
        order.cancel(self.stand_ins.ebay.now())
        for line in order.payload["lineItems"]:
            self.store.take(line["legacyItemId"], line["sku"], -line["quantity"])

    @property
    def writes(self) -> list[StockWrite]:
        return self.store.writes

    def lose_next_reply(self) -> None:
        self.stand_ins.ebay.lost_replies = 1

    def _find(self, sku: str) -> tuple[ebay.Listing, ebay.Variation] | None:
        return next((pair for pair in self.store.each() if pair[1].sku == sku), None)


class _WithShop(Reseller):
    @property
    @abstractmethod
    def shop(self) -> ShopifyShop | WooShop | TikTokShop: ...

    @property
    def writes(self) -> list[StockWrite]:
        return self.shop.stock_writes

    def lose_next_reply(self) -> None:
        self.shop.lost_replies = 1


class OnShopify(_WithShop):
    @property
    def shop(self) -> ShopifyShop:
        return self.stand_ins.shopify.shop(self.name)

    def channel(self) -> dict[str, Any]:
        credentials = {"access_token": self.shop.lasting_token}
        return {
            "platform": "shopify",
            "shop": self.shop.domain,
            "credentials": credentials,
            "catalogue": "none",
            "portfolio_only": False,
        }

    def put_on_sale(self, sku: str, quantity: int) -> None:
        if product := self._products().get(sku):
            self.shop.set_stock(product, quantity)
        else:
            self.shop.add(
                shopify.Product(sku, variants=[shopify.Variant(sku=sku, quantity=quantity)])
            )

    def shows(self) -> dict[str | None, int | None]:
        return {v.sku: v.quantity for p in self.shop.products.values() for v in p.variants}

    def sell(self, sku: str, units: int = 1, *, held: bool = False) -> Any:
        order = self.shop.order(self._products()[sku], payment="pending" if held else "paid")
        order.lines[0].quantity = units
        self.shop.check_out(order)
        return order

    def release(self, order: Any) -> None:
        self.shop.update(order, payment="paid")

    def cancel(self, order: Any) -> None:
        self.shop.update(order, cancelled_at=shopify.now())
        for line in order.lines:
            self.shop.set_stock(line.product, line.variant.quantity + line.quantity)

    def _products(self) -> dict[str | None, shopify.Product]:
        return {product.variants[0].sku: product for product in self.shop.products.values()}


class OnWooCommerce(_WithShop):
    @property
    def shop(self) -> WooShop:
        return self.stand_ins.woocommerce.shop(self.name)

    def channel(self) -> dict[str, Any]:
        credentials = self.shop.credentials()
        return {
            "platform": "woocommerce",
            "shop": self.shop.url,
            "credentials": credentials,
            "catalogue": "none",
            "portfolio_only": False,
        }

    def put_on_sale(self, sku: str, quantity: int) -> None:
        if product := self._products().get(sku):
            self.shop.edit(product, quantity=quantity)
        else:
            self.shop.add(woo.Product(sku, sku, quantity=quantity))

    def shows(self) -> dict[str | None, int | None]:
        return {sku: product.quantity for sku, product in self._products().items()}

    def sell(self, sku: str, units: int = 1, *, held: bool = False) -> Any:
        order = woo.Order([woo.Line(self._products()[sku], units)], paid_at=woo.now())
        if held:
            order.status, order.payment_method, order.paid_at = "on-hold", "bacs", None
        self.shop.check_out(order)
        return order

    def release(self, order: Any) -> None:
        self.shop.edit(order, status="processing", paid_at=woo.now())

    def cancel(self, order: Any) -> None:
        self.shop.edit(order, status="cancelled")
        for line in order.lines:
            self.shop.edit(line.product, quantity=line.product.quantity + line.quantity)

    def _products(self) -> dict[str, woo.Product]:
        return {product.sku: product for product in self.shop.products.values()}


class OnTikTok(_WithShop):
    @property
    def shop(self) -> TikTokShop:
        return self.stand_ins.tiktok.shop(self.name)

    def channel(self) -> dict[str, Any]:
        credentials = {"refresh_token": self.shop.refresh_token}
        return {
            "platform": "tiktok",
            "shop": self.shop.id,
            "credentials": credentials,
            "portfolio_only": False,
        }

    def put_on_sale(self, sku: str, quantity: int) -> None:
        its = (
            self.shop.skus().get(sku)
            or self.shop.add(tiktok.Product([tiktok.Sku(sku)], sku)).skus[0]
        )
        its.levels[tiktok.WAREHOUSE] = quantity

    def shows(self) -> dict[str | None, int | None]:
        return {name: sku.levels[tiktok.WAREHOUSE] for name, sku in self.shop.skus().items()}

    def sell(self, sku: str, units: int = 1, *, held: bool = False) -> Any:
        status = "ON_HOLD" if held else "AWAITING_SHIPMENT"
        self.shop.place(order := Order([Unit(sku) for _ in range(units)], status))
        return order

    def release(self, order: Any) -> None:
        self.shop.release(order)

    def cancel(self, order: Any) -> None:
        self.shop.cancel(order)
        for unit in order.units:
            self.shop.skus()[unit.sku].levels[tiktok.WAREHOUSE] += 1


KINDS: dict[str, Callable[[Markets, str], Reseller]] = {
    "ebay": OnEbay,
    "ebay-managed": partial(OnEbay, managed=True),
    "shopify": OnShopify,
    "woocommerce": OnWooCommerce,
    "tiktok": OnTikTok,
}


def routes(markets: Markets) -> list[Route]:
    """Return the routes that read and set a reseller's listings by hand."""

    async def listings(request: Request) -> Response:
        kind = found(KINDS.get(request.path_params["platform"]), "platform")
        reseller, asked = kind(markets, request.path_params["name"]), Command.of(request)
        for sku in asked.ordered * (request.method == "POST"):
            reseller.put_on_sale(sku, 10 if asked.quantity is None else asked.quantity)
        return JSONResponse(reseller.shows())

    return [Route("/stand-in/listings/{platform}/{name}", listings, methods=["GET", "POST"])]
