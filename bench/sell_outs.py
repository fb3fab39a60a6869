"""Listing-hours on sale while sold out, under eBay's default quota, beside an hourly export.

python -m bench.sell_outs ORDERS.csv [--seed 1]

A model in replayed time. It takes the rules and the limits from Sooner, and runs no server.
"""

import csv
import random
from abc import ABC, abstractmethod
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import typer

from domain.inventory import levels
from domain.inventory.levels import Urgency
from marketplaces.ebay import budgets
from marketplaces.ebay.settings import EbaySettings

CHANNELS, PRODUCTS_A_CHANNEL, PRODUCTS = 2637, 60, 791
CAP, BATCH, CALLS_A_CHECK = 10, 4, 2
# Time passes in steps. Sooner hears of a sale a step late, which is the tiers' mean wait.
STEP_MINUTES = 10
STEPS_AN_HOUR = 60 // STEP_MINUTES
STEPS_A_DAY = 24 * STEPS_AN_HOUR
WARM_UP_DAYS = 61
TRADING = next(each for each in budgets.limits(EbaySettings()) if each.budget == budgets.TRADING)

# A product's new stock, and the channel whose sale caused it.
Change = tuple[int, int, int | None]


@dataclass
class Listings(ABC):
    """What eBay shows, and the user's stock as the sender knows it."""

    stockists: list[list[int]]
    known: list[int]
    cap: int = CAP
    shows: list[dict[int, int]] = field(init=False)
    on_sale: list[int] = field(init=False)
    calls: int = 0

    def __post_init__(self) -> None:
        self.shows = [dict.fromkeys(some, self.should(p)) for p, some in enumerate(self.stockists)]
        self.on_sale = [len(some) for some in self.stockists]

    def should(self, product: int) -> int:
        return (
            levels.should_show({"it": 1}, {"it": self.known[product]}, buffer=0, cap=self.cap) or 0
        )

    def set(self, channel: int, product: int, quantity: int) -> None:
        self.on_sale[product] += bool(quantity) - bool(self.shows[product][channel])
        self.shows[product][channel] = quantity

    @abstractmethod
    def step(self, number: int, heard: list[Change]) -> None: ...


class HourlyExport(Listings):
    """It batches each hour's changes by channel, and has the whole quota."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._exported = [self.should(product) for product in range(PRODUCTS)]
        self._queue: deque[tuple[int, list[tuple[int, int]]]] = deque()
        self._left = 0

    def step(self, number: int, heard: list[Change]) -> None:
        for product, stock, _ in heard:
            self.known[product] = stock
        if number % STEPS_A_DAY == 0:
            self._left = TRADING.calls or 0
        if number % STEPS_AN_HOUR == 0:
            self._export()
        while self._queue and self._left:
            channel, batch = self._queue.popleft()
            self._left, self.calls = self._left - 1, self.calls + 1
            for product, quantity in batch:
                self.set(channel, product, quantity)

    def _export(self) -> None:
        by_channel = defaultdict(list)
        for product, before in enumerate(self._exported):
            if (now := self.should(product)) != before:
                self._exported[product] = now
                for channel in self.stockists[product]:
                    by_channel[channel].append((product, now))
        for channel, its in by_channel.items():
            self._queue += [(channel, its[at : at + BATCH]) for at in range(0, len(its), BATCH)]


class Sooner(Listings):
    def __post_init__(self) -> None:
        super().__post_init__()
        # By urgency and channel, the products that are due.
        self._due: list[dict[int, set[int]]] = [defaultdict(set) for _ in Urgency]
        self._sales = Counter[int]()
        self._left = self._unhurried = 0

    def step(self, number: int, heard: list[Change]) -> None:
        if number % STEPS_A_DAY == 0:
            self._left, self._unhurried = TRADING.calls or 0, TRADING.scheduled_calls
        for product, stock, seller in heard:
            self.known[product] = stock
            self._sales.update([seller] if seller is not None else [])
            for channel in self.stockists[product]:
                self._rank(channel, product)
        for urgency, due in zip(Urgency, self._due, strict=True):
            for channel in sorted(due, key=lambda c: -self._sales[c]) if self._may(urgency) else ():
                while channel in due and self._may(urgency):
                    self._call(channel, urgency)
        if number % STEPS_A_DAY == 0:
            for _ in range(CHANNELS * CALLS_A_CHECK):
                if levels.may_check_again(TRADING, min(self._left, self._unhurried)):
                    self._spend(Urgency.RISE)

    def _may(self, urgency: Urgency) -> bool:
        least = levels.least_urgent_allowed(self._left, min(self._left, self._unhurried))
        return least is not None and urgency <= least

    def _spend(self, urgency: Urgency) -> None:
        self._left, self.calls = self._left - 1, self.calls + 1
        self._unhurried -= urgency is not Urgency.SELL_OUT

    def _call(self, channel: int, urgency: Urgency) -> None:
        self._spend(urgency)
        for product in [p for due in self._due for p in due.get(channel, ())][:BATCH]:
            self.set(channel, product, self.should(product))
            self._rank(channel, product)

    def _rank(self, channel: int, product: int) -> None:
        for due in self._due:
            if product in due.get(channel, ()):
                due[channel].remove(product)
                if not due[channel]:
                    del due[channel]
        if (should := self.should(product)) != (shows := self.shows[product][channel]):
            self._due[levels.urgency(should, shows)][channel].add(product)


def happenings(
    path: Path, ranges: list[list[int]], stock: list[int], chance: random.Random
) -> Iterator[list[Change]]:
    """For each step. An order takes one of its seller's products, the popular ones more often."""
    with path.open() as file:
        rows = [
            (datetime.fromisoformat(r["placed_at"]), r["channel"]) for r in csv.DictReader(file)
        ]
    start, numbers = min(rows)[0].replace(hour=0, minute=0, second=0), dict[str, int]()
    orders, restocks = defaultdict[int, list[int]](list), defaultdict[int, list[int]](list)
    for at, name in rows:
        step = int((at - start).total_seconds() / 60 / STEP_MINUTES)
        orders[step].append(numbers.setdefault(name, len(numbers)))
    for step in range(max(orders) + 1):
        changes: list[Change] = []
        for product in restocks[step]:
            stock[product] = _delivery(chance)
            changes.append((product, stock[product], None))
        for seller in orders[step]:
            had = [product for product in ranges[seller] if stock[product]]
            [product] = chance.choices(had, [1 / (10 + each) for each in had])
            stock[product] -= 1
            changes.append((product, stock[product], seller))
            if not stock[product]:
                restocks[step + chance.randint(2 * STEPS_A_DAY, 10 * STEPS_A_DAY)].append(product)
        yield changes


def _delivery(chance: random.Random) -> int:
    return chance.randint(5, 100)


def main(orders: Path, seed: int = 1) -> None:
    chance = random.Random(seed)
    ranges = [chance.sample(range(PRODUCTS), PRODUCTS_A_CHANNEL) for _ in range(CHANNELS)]
    stockists = [
        [c for c, its in enumerate(ranges) if product in its] for product in range(PRODUCTS)
    ]
    stock = [_delivery(chance) for _ in range(PRODUCTS)]
    senders: dict[str, Listings] = {
        "An hourly export": HourlyExport(stockists, list(stock), cap=10**9),
        "The same, with Sooner's cap": HourlyExport(stockists, list(stock)),
        "Sooner": Sooner(stockists, list(stock)),
    }
    oversold, missed, heard = Counter[str](), Counter[str](), list[Change]()
    for number, changes in enumerate(happenings(orders, ranges, stock, chance)):
        for name, sender in senders.items():
            sender.step(number, heard)
            for product, _, seller in changes:
                if seller is not None:
                    sender.set(seller, product, max(0, sender.shows[product][seller] - 1))
            if number >= WARM_UP_DAYS * STEPS_A_DAY:
                for some, on_sale, left in zip(stockists, sender.on_sale, stock, strict=True):
                    oversold[name] += 0 if left else on_sale
                    missed[name] += len(some) - on_sale if left else 0
        heard = changes
    for name, sender in senders.items():
        print(
            f"{name}: {oversold[name] / STEPS_AN_HOUR:,.0f} listing-hours on sale while sold out, "
            f"{missed[name] / STEPS_AN_HOUR:,.0f} off sale while in stock, and "
            f"{sender.calls * STEPS_A_DAY / number:,.0f} calls a day"
        )


if __name__ == "__main__":
    typer.run(main)
