"""Made-up orders, each after a fault that people who import orders have reported."""

import json
import re
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from simulator.ebay.orders import Sale, timestamp
from simulator.woocommerce.goods import Order
from tests.harness import instant

CASES = {path.stem: path.read_text() for path in Path(__file__).with_name("cases").iterdir()}
# A WooCommerce shop sends and lists the same body, so each of its cases is tried both ways.
RUNS = [
    (name, via)
    for name in sorted(CASES)
    for via in (("poll", "webhook") if name.startswith("woo") else (None,))
]


def dated(text, platform):
    start = datetime.now(UTC).replace(microsecond=0)

    def written(match):
        at = start + timedelta(seconds=int(match[1]))
        return f'"{at:%Y-%m-%dT%H:%M:%S}"' if platform == "woocommerce" else f'"{timestamp(at)}"'

    return json.loads(re.sub(r'"@(-?\d+)"', written, text))


def on_ebay(stand_ins, body):
    times = instant(body["creationDate"]), instant(body["lastModifiedDate"])
    stand_ins.ebay.sales["shop"].append(Sale(body["orderId"], "shop", *times, body))


def on_shopify(stand_ins, body):
    return stand_ins.shopify.shop("shop").emit("orders/updated", body)


def on_woocommerce(stand_ins, body):
    changed_at = instant(body["date_modified_gmt"] + "Z")
    order = Order(id=body["id"], status=body["status"], modified_at=changed_at)
    order.body = lambda: body
    return stand_ins.woocommerce.shop("shop").place(order)


PLATFORMS = {
    "ebay": ("connect", on_ebay),
    "shopify": ("connect_shop", on_shopify),
    "woocommerce": ("connect_woo", on_woocommerce),
}


async def outcome(sooner):
    orders = await sooner.orders()
    to_ship = Counter()
    for line in (line for order in orders if order["imported"] for line in order["lines"]):
        to_ship[line["sku"]] += line["quantity_to_ship"]
    by_id = {order["platform_order_id"]: order for order in orders}
    more = {"to_ship": dict(to_ship), "orders": by_id, "events": await sooner.event_types()}
    return by_id["1"] | more | {"seen": True}


def follow(value, path):
    for step in path.split("."):
        value = value[int(step) if isinstance(value, list) else step]
    return value


@pytest.mark.parametrize(("name", "via"), RUNS)
async def test_a_case_gives_its_expected_value(sooner, stand_ins, name, via):
    platform = json.loads(CASES[name])["platform"]
    case, (connect, place) = dated(CASES[name], platform), PLATFORMS[platform]
    given, expected = case["input"], case["expected"]
    await getattr(sooner, connect)(portfolio_only="portfolio" in given, **given.get("channel", {}))
    await sooner.set_portfolio(*given.get("portfolio", []))
    if platform != "shopify":
        await sooner.poll()
    stand_ins.woocommerce.shop("shop").noise = (given.get("noise", {}).get("before", ""), "")

    for step in given["steps"]:
        stand_ins.ebay.clock_ahead += timedelta(seconds=step.get("after_seconds", 0))
        stand_ins.ebay.unloadable = set(step.get("withhold", []))
        bodies = step.get("orders") or filter(None, [step.get("order")])
        webhooks = [place(stand_ins, body) for body in bodies]
        if (via or step["via"]) == "webhook":
            await sooner.deliver(webhooks)
        else:
            await sooner.request_poll()
            await sooner.poll_if_due()

    got = await outcome(sooner)
    for text in expected.pop("mentions", []):
        assert text in json.dumps(got["orders"]["1"], ensure_ascii=False)
    del expected["in_words"]
    assert {path: follow(got, path) for path in expected} == expected
