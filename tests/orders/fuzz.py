"""Damaging real-looking orders at random, to see that no platform's reader raises.

python -m tests.orders.fuzz [--seconds 180] [--seed 1]
"""

import json
import random
import time
import traceback
from collections import Counter
from contextlib import suppress
from dataclasses import replace

import typer

from domain.intake.inbox import Unusable, Webhook
from marketplaces.registry import PlatformSettings, platforms
from simulator.shopify import bodies
from simulator.tiktok.orders import Order, Unit
from tests.orders import odd
from tests.orders.test_properties import drawn, fetched_from_shopify

PLATFORMS = platforms(PlatformSettings(), None)
WEBHOOK_TOPICS = {"shopify": "orders/updated", "woocommerce": "order.updated"}
WEBHOOK = Webhook(
    **dict.fromkeys(("platform", "shop", "delivery_id", "topic", "resource"), "1"),
    **dict.fromkeys(("triggered_at", "received_at"), odd.NOW),
    app=None,
    buyer=None,
    body=b"",
)
RUBBISH = [
    *(None, False, True, 0, 1, -1, 0.5, 2**31, 2**63, 10**30, -(10**18), 1e308, float("nan")),
    *("", " ", "x", "0", "-0", "-1", "1,5", "²", "٣", "NaN", "sNaN", "Infinity", "1e999", "1e-999"),
    *("\0", "\ud800", "x" * 70_000, "9" * 5000, "9" * 27, "&#0;&#xd800;", "gid://shopify/Order/"),
    *("0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-14:00", "9999-12-31T23:59:59Z"),
    *("0000-00-00 00:00:00", "2027-02-30", 253402300799, 253402300800000, -62135596800),
    *([], {}, [[]], [None], [{}], {"0": {}}, {"value": "x"}, {"nodes": [None]}),
]


def sound_orders(platform, count):
    match platform:
        case "ebay":
            return [sale.payload for sale, _ in drawn(odd.ebay_sales(), count)]
        case "shopify":
            orders = drawn(odd.shopify_orders(), count)
            return [*map(bodies.order, orders), *map(fetched_from_shopify, orders[: count // 2])]
        case "woocommerce":
            return [it.body() | {"refunds": it.refunds()} for it in drawn(odd.woo_orders(), count)]
    units = ([Unit()], [Unit("MUG"), Unit("MUG"), Unit("JUG")], [Unit("SET", parts={"MUG": 2})])
    statuses = ("UNPAID", "ON_HOLD", "AWAITING_SHIPMENT", "IN_TRANSIT", "COMPLETED", "CANCELLED")
    return [Order(its, status).body() for its in units for status in statuses]


def places(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def damaged(order, chance):
    holder = json.loads(json.dumps([order]))
    for _ in range(chance.randint(1, 4)):
        everywhere = list(places(holder))
        (node, key), (other, its_key) = chance.choices(everywhere, k=2)
        match chance.choices(["rubbish", "another's", "gone", "twice"], [6, 2, 1, 1]):
            case ["gone"] if node is not holder:
                del node[key]
            case ["twice"] if isinstance(node[key], list):
                node[key] = json.loads(json.dumps(node[key] * 2))
            case ["another's"]:
                node[key] = json.loads(json.dumps(other[its_key]))
            case _:
                node[key] = json.loads(json.dumps(chance.choice(RUBBISH)))
    return holder[0]


def try_reading(platform, sound, broken):
    for copies in ([broken], [sound, broken]):
        order = odd.shown(platform, *copies, skus=["MUG"])
        assert all(0 <= line["quantity_to_ship"] <= line["quantity"] for line in order["lines"])
        json.dumps(order, ensure_ascii=False).encode()
    if topic := WEBHOOK_TOPICS.get(platform):
        sent = replace(WEBHOOK, platform=platform, topic=topic, body=json.dumps(broken).encode())
        with suppress(Unusable):
            PLATFORMS[platform].webhooks.read(sent)


def cases(platform, seed, orders=60):
    chance, sound = random.Random(seed), sound_orders(platform, orders)
    while True:
        yield (order := chance.choice(sound)), damaged(order, chance)


def main(seconds: float = 180, seed: int = 1, only: str = ""):
    faults = Counter()
    for platform in only.split(",") if only else PLATFORMS:
        until, tried = time.monotonic() + seconds, 0
        for sound, broken in cases(platform, seed):
            try:
                try_reading(platform, sound, broken)
            except Exception as error:
                *_, where = traceback.extract_tb(error.__traceback__)
                faults[fault := f"{type(error).__name__} at {where.filename}:{where.lineno}"] += 1
                if faults[fault] == 1:
                    typer.echo(f"{platform}, case {tried}: {fault}: {str(error)[:300]!r}")
            tried += 1
            if time.monotonic() > until:
                break
        typer.echo(f"{platform}: {tried:,} damaged orders")
    raise typer.Exit(bool(faults))


if __name__ == "__main__":
    typer.run(main)
