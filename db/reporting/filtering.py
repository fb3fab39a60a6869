"""Match a filter's words as the search box does, and say when they name nothing at all."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Select, false, select

from db.database import Transaction
from db.reporting import lookups
from db.reporting.listings import order_conditions
from db.sales import order_search
from db.statements import filters
from db.tables import (
    channels,
    deliveries,
    detections,
    inbox,
    listings,
    monitors,
    orders,
    portfolio_items,
    shared_items,
    stock_counts,
    watches,
)
from db.tables.of_orders import KEY
from domain.errors import InvalidInput
from domain.sales.order_filters import OrderSearch
from domain.shipping.records import Shipping

_MOST_ORDERS = 1000


@dataclass(frozen=True)
class Filters:
    """Each method but the first returns the names that were meant, or None if nothing was typed."""

    tx: Transaction
    # It is given a sentence, if a filter can match nothing.
    why_empty: Callable[[str], None]

    async def orders(
        self, search: OrderSearch, platforms: Collection[str], shipping: Shipping, now: datetime
    ) -> list[ColumnElement[bool]]:
        """Return the conditions for a list of orders."""
        try:
            search.check(platforms)
        except InvalidInput as error:
            if error.field == "platform":
                raise
            self.why_empty("The dates are in the wrong order: a span ends before it begins.")
            return [false()]
        keys = await self.channels(search.customer, search.channel)
        rest = search.model_copy(update={"customer": None, "channel": None})
        return [*order_conditions(rest, shipping, now), *filters(orders, {"channel": keys})]

    async def channels(self, customer: str | None, channel: str | None = None) -> list[str] | None:
        keys = None
        if channel:
            whole, partly = await lookups.channels_called(self.tx, channel)
            keys = self._noted(
                "channel", channel, [channel] if channel in whole else whole or partly
            )
        if (customers := await self.customers(customer)) is None:
            return keys
        theirs = filters(channels, {"customer": customers, "key": keys})
        return list(await self.tx.scalars(select(channels.c.key).where(*theirs)))

    async def customers(self, typed: str | None) -> list[str] | None:
        return await self._like("customer", typed, select(channels.c.customer))

    async def products(self, typed: str | None) -> list[str] | None:
        sources = [select(table.c.product) for table in (stock_counts, shared_items, listings)]
        found = typed and await lookups.names_like(self.tx, typed, *sources)
        # Channels' own portfolios have no index by product alone, so they come last.
        return found or await self._like("product", typed, select(portfolio_items.c.product))

    async def monitors(self, typed: str | None) -> list[str] | None:
        return await self._like(
            "monitor", typed, select(monitors.c.key), select(detections.c.monitor)
        )

    async def codes(self, typed: str | None) -> list[str] | None:
        return await self._like("code", typed, select(watches.c.code), select(detections.c.code))

    async def shops(self, typed: str | None, state: str) -> list[str] | None:
        unknown = select(inbox.c.shop).where(inbox.c.state == state)
        return await self._like("shop", typed, select(channels.c.shop), unknown)

    async def subjects(self, typed: str | None, endpoint: str) -> list[str] | None:
        """Return the keys of the orders that fit, or else of the endpoint's events that do."""
        if typed is None:
            return None
        fitting = select(KEY).select_from(orders).where(order_search.fitting(typed))
        found = list(await self.tx.scalars(fitting.limit(_MOST_ORDERS)))
        others = select(deliveries.c.key).where(deliveries.c.endpoint == endpoint)
        return found or await self._like("order or waiting event", typed, others)

    async def _like(self, noun: str, typed: str | None, *sources: Select[Any]) -> list[str] | None:
        if typed is None:
            return None
        return self._noted(noun, typed, await lookups.names_like(self.tx, typed, *sources))

    def _noted(self, noun: str, typed: str, found: list[str]) -> list[str]:
        if not found:
            self.why_empty(f"There is no {noun} like \u201c{typed}\u201d.")
        return found
