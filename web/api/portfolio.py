import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime

from pydantic import Field

from db.connections import channels, portfolio, shared_portfolio
from db.database import Transaction
from db.limits import BULK
from db.pagination import Page, page_of
from db.sales import rejudging
from domain.connections.portfolio import (
    MAX_PORTFOLIO_ITEMS,
    Contents,
    ListedAs,
    PortfolioItem,
    SharedItem,
)
from domain.errors import InvalidInput
from domain.values import Key, Name, Record, Submitted
from web.access import api_router
from web.context import Backend, Limit, Now, NumberCursor, Sooner

router = api_router("portfolio")

# The channels that are left after this long are taken up at the next tick.
_REJUDGING_SECONDS = 5


class WholePortfolio(Submitted):
    items: list[PortfolioItem] = Field(max_length=MAX_PORTFOLIO_ITEMS, fail_fast=True)
    next: None = Field(None, description="So that what GET gave can be sent back, if it is whole.")


class Product(ListedAs):
    product: Name | None = None


class WholeSharedPortfolio(Submitted):
    items: list[SharedItem] = Field(max_length=MAX_PORTFOLIO_ITEMS, fail_fast=True)
    next: None = Field(None, description="So that what GET gave can be sent back, if it is whole.")


class SharedProduct(Submitted):
    product: Name | None = None
    sku: Name
    listing_id: None = None
    contains: Contents = None


class Products(Record):
    items: int
    removed: list[str] = Field(description="The products that it had, and no longer has.")


@router.put("/channels/{key}/portfolio")
async def put_portfolio(key: Key, whole: WholePortfolio, sooner: Sooner, now: Now) -> Products:
    """Replace the portfolio. Open orders that it now covers are fetched again, and imported."""
    async with _changing(sooner, key, now) as tx:
        removed = await portfolio.products(tx, key) - {item.product for item in whole.items}
        count = await portfolio.replace(tx, key, whole.items)
    return Products(items=count, removed=sorted(removed))


@router.get("/channels/{key}/portfolio")
async def get_portfolio(
    key: Key, sooner: Sooner, after: NumberCursor = 0, limit: Limit = 1000
) -> Page[PortfolioItem]:
    """List the channel's own portfolio."""
    async with sooner.db.transaction() as tx:
        await channels.get(tx, key)
        return page_of(await portfolio.page(tx, key, after, limit + 1), limit)


@router.put("/channels/{key}/portfolio/{product:path}")
async def put_product(
    key: Key, product: Name, listing: Product, sooner: Sooner, now: Now
) -> PortfolioItem:
    """Add a product, or give it one more SKU or listing. Those that it has are kept."""
    _check_same(listing.product, product)
    item = PortfolioItem(
        product=product, sku=listing.sku, listing_id=listing.listing_id, contains=listing.contains
    )
    async with _changing(sooner, key, now) as tx:
        await portfolio.add(tx, key, item)
    return item


@router.delete("/channels/{key}/portfolio/{product:path}", status_code=204)
async def delete_product(
    key: Key,
    product: Name,
    sooner: Sooner,
    now: Now,
    sku: Name | None = None,
    listing_id: Name | None = None,
) -> None:
    """Remove a product, or only its items that have this `sku` or `listing_id`."""
    async with _changing(sooner, key, now) as tx:
        await portfolio.remove(tx, key, product, sku=sku, listing_id=listing_id)


@router.put("/portfolio")
async def put_shared_portfolio(whole: WholeSharedPortfolio, sooner: Sooner, now: Now) -> Products:
    """Replace the portfolio that every channel with `shared_portfolio` matches after its own."""
    items = await asyncio.to_thread(lambda: [item.as_item() for item in whole.items])
    async with _changing_shared(sooner, now) as tx:
        removed = await shared_portfolio.products(tx) - {item.product for item in items}
        count = await shared_portfolio.replace(tx, items)
    return Products(items=count, removed=sorted(removed))


@router.get("/portfolio")
async def get_shared_portfolio(
    sooner: Sooner, after: NumberCursor = 0, limit: Limit = 1000
) -> Page[PortfolioItem]:
    """List the shared portfolio."""
    async with sooner.db.transaction() as tx:
        return page_of(await shared_portfolio.page(tx, after, limit + 1), limit)


@router.put("/portfolio/{product:path}")
async def put_shared_product(
    product: Name, listing: SharedProduct, sooner: Sooner, now: Now
) -> PortfolioItem:
    """Add a product to the shared portfolio, or give it one more SKU."""
    _check_same(listing.product, product)
    item = PortfolioItem(product=product, sku=listing.sku, contains=listing.contains)
    async with _changing_shared(sooner, now) as tx:
        await shared_portfolio.add(tx, item)
    return item


@router.delete("/portfolio/{product:path}", status_code=204)
async def delete_shared_product(
    product: Name, sooner: Sooner, now: Now, sku: Name | None = None
) -> None:
    """Remove a product from the shared portfolio, or only this `sku` of it."""
    async with _changing_shared(sooner, now) as tx:
        await shared_portfolio.remove(tx, product, sku)


def _check_same(in_body: str | None, in_url: str) -> None:
    if in_body not in (None, in_url):
        raise InvalidInput("differs from the product in the URL", field="product")


@asynccontextmanager
async def _changing_shared(sooner: Backend, now: datetime) -> AsyncIterator[Transaction]:
    async with sooner.db.transaction(BULK) as tx, shared_portfolio.changing(tx, now):
        yield tx
    await rejudging.catch_up(sooner.db, _REJUDGING_SECONDS)
    sooner.signals.wake_soon(await rejudging.fetches(sooner.db))


@asynccontextmanager
async def _changing(sooner: Backend, key: str, now: datetime) -> AsyncIterator[Transaction]:
    async with sooner.db.transaction(BULK) as tx:
        await channels.get(tx, key)
        await rejudging.request(tx, [key], now)
        yield tx
    await rejudging.of_channel(sooner.db, key)
    sooner.signals.wake_soon(await rejudging.fetches(sooner.db, key))
