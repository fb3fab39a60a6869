"""Check the targets of speed, and fail if any is missed. All the parts take about 90 minutes.

python -m bench.targets [PART]...
"""

from dataclasses import dataclass
from statistics import median
from typing import Annotated

import typer
import uvloop

from bench import (
    deliveries,
    export,
    features,
    first_load,
    history,
    idle,
    orders,
    polls,
    race,
    requests,
    shipments,
    tiktok,
    webhooks,
)
from bench.measure import p95

CHANNELS, WEBHOOKS, KEPT_ROWS = 2637, 10_000, 1_000_000


@dataclass(frozen=True)
class Target:
    what: str
    measured: float
    at_least: float = 0
    at_most: float = float("inf")

    @property
    def met(self) -> bool:
        return self.at_least <= self.measured <= self.at_most

    def __str__(self) -> str:
        bound = f"at least {self.at_least:g}" if self.at_least else f"at most {self.at_most:g}"
        return f"{self.what:<54}{self.measured:8.2f}  {bound:<14}{'met' if self.met else 'MISSED'}"


def growth(item: str, usual_rate: float, large_rate: float) -> Target:
    """A ratio under 1 is no gain. It is the machine's noise, and the smaller run's warming up."""
    return Target(f"Time {item} at ten times the size", usual_rate / large_rate, at_most=1.3)


async def against_peers() -> list[Target]:
    results = await race.run(WEBHOOKS)
    applied, acknowledged = (
        {name: rates["Sooner"] / rate for name, rate in rates.items()}
        for rates in (results.applied, results.acknowledged)
    )
    return [
        Target("Webhooks applied, times Celery's", applied["Celery"], at_least=3),
        Target("Webhooks applied, times Procrastinate's", applied["Procrastinate"], at_least=5),
        Target("Acknowledged, times storing nothing", acknowledged["Nothing stored"], 0.45),
        Target("Acknowledged, times Celery's", acknowledged["Celery"], at_least=1.8),
    ]


async def of_polls() -> list[Target]:
    usual = await polls.run(CHANNELS)
    large = await polls.run(10 * CHANNELS, rounds=1, peer=False)
    assert usual.share_of_empty
    return [
        Target("Polls, times an empty child workflow's", usual.share_of_empty, at_least=0.8),
        Target("Visit to eBay call, p95 in seconds", p95(usual.idle_visits), at_most=0.25),
        Target("The same during the backlog", p95(usual.busy_visits), at_most=2),
        growth("a poll", usual.polls_a_second, large.polls_a_second),
        Target("Its largest process, in MB", large.usage.largest_megabytes, at_most=500),
    ]


async def of_webhooks() -> list[Target]:
    usual = await webhooks.run(WEBHOOKS, lone=False)
    large = await webhooks.run(10 * WEBHOOKS, kept=KEPT_ROWS, lone=False)
    return [
        growth("a webhook", usual.applied_a_second, large.applied_a_second),
        Target("Its largest process, in MB", large.usage.largest_megabytes, at_most=500),
    ]


async def of_orders() -> list[Target]:
    rates = await orders.run(WEBHOOKS)
    large = await orders.run(10 * WEBHOOKS, rounds=1, peer=False)
    shopify, products = rates[orders.SHOPIFY], rates[orders.PRODUCTS]
    return [
        Target("Shopify's orders, times products", shopify / products, at_least=0.6),
        Target("WooCommerce's orders, times products", rates[orders.WOOCOMMERCE] / products, 0.6),
        Target("Shopify's orders, times Celery's", shopify / rates[orders.CELERY], at_least=3),
        Target("To a new endpoint, times without one", rates[orders.DELIVERED] / shopify, 0.6),
        Target(
            "The same, at ten times the size", large[orders.DELIVERED] / large[orders.SHOPIFY], 0.6
        ),
        growth("an order", shopify, large[orders.SHOPIFY]),
    ]


async def of_history() -> list[Target]:
    rates, wait = await history.run(20_000)
    large, longer = await history.run(200_000)
    by_order = rates[history.IN_TIME_ORDER] / rates[history.BY_CHANNEL]
    return [
        Target("Past orders in time order, times sorted by channel", by_order, at_least=0.8),
        Target("A new order's longest wait meanwhile, in seconds", max(wait, longer), at_most=2),
        growth("a past order", rates[history.IN_TIME_ORDER], large[history.IN_TIME_ORDER]),
    ]


async def of_first_loads() -> list[Target]:
    return [
        Target(f"First load of {size:,} on {plan}, times its points' pace", share, at_least=0.9)
        for size in (300, 3000)
        for plan, share in (await first_load.run(size)).items()
    ]


async def of_features() -> list[Target]:
    worst = max((await features.run()).values())
    return [growth("the worst feature's item", worst, 1)]


async def of_exports() -> list[Target]:
    (usual, share), (large, _) = await export.run(100_000), await export.run(1_000_000)
    return [
        Target("Exported orders, times COPY's rate", share, at_least=0.2),
        growth("an exported order", usual, large),
    ]


async def of_shipments() -> list[Target]:
    evening = await shipments.run(1000, 200)
    large = await shipments.run(10_000, 2000, platforms=["ebay"])
    slowest = max(map(median, evening.alone.values()))
    return [
        Target("PUT until the platform has a parcel, median in seconds", slowest, at_most=1),
        *(
            Target(f"Parcels at {platform}, times polls", rate / evening.polls_a_second, 0.75)
            for platform, rate in evening.parcels_a_second.items()
        ),
        Target("Visit to eBay call meanwhile, p95 in seconds", p95(evening.busy_visits), at_most=2),
        growth("a parcel", evening.parcels_a_second["ebay"], large.parcels_a_second["ebay"]),
    ]


async def of_tiktok() -> list[Target]:
    wait = median(await tiktok.run())
    return [Target("TikTok's release to the import, median in seconds", wait, at_most=1)]


async def of_requests() -> list[Target]:
    wait = max(map(median, (await requests.run()).values()))
    return [Target("Shopify's request to the import, median in seconds", wait, at_most=1)]


async def at_rest() -> list[Target]:
    rest = await idle.run(CHANNELS)
    return [
        Target("Idle, in % of one core", 100 * rest.share_of_a_core, at_most=15),
        Target("Temporal's actions for a scheduled poll", rest.actions_a_poll, at_most=3.3),
    ]


async def of_deliveries() -> list[Target]:
    rates = await deliveries.run(WEBHOOKS)
    shares = {way: rate / rates[deliveries.APPLIED] for way, rate in rates.items()}
    return [
        Target("Delivered singly, times applied with no endpoint", shares[deliveries.SINGLY], 0.4),
        Target("The same in batches", shares[deliveries.IN_BATCHES], at_least=0.75),
    ]


PARTS = {
    "peers": against_peers,
    "webhooks": of_webhooks,
    "deliveries": of_deliveries,
    "idle": at_rest,
    "polls": of_polls,
    "shipments": of_shipments,
    "orders": of_orders,
    "history": of_history,
    "first-loads": of_first_loads,
    "features": of_features,
    "exports": of_exports,
    "tiktok": of_tiktok,
    "requests": of_requests,
}


def main(parts: Annotated[list[str] | None, typer.Argument(help=", ".join(PARTS))] = None) -> None:
    if unknown := set(parts or ()) - PARTS.keys():
        raise typer.BadParameter(f"There is no part {min(unknown)}.")
    targets = [target for name in parts or PARTS for target in uvloop.run(PARTS[name]())]
    print(*targets, sep="\n")
    if not all(target.met for target in targets):
        raise typer.Exit(1)


if __name__ == "__main__":
    typer.run(main)
