"""The promises, each as a search of the evidence for what would break it."""

import math
import traceback
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from itertools import pairwise

from tests.crash import stockroom
from tests.crash.evidence import Evidence, Json
from tests.crash.market import IDENTITY_CALLS
from tests.crash.warehouse import BOX, LETTER, THEIRS

# The platforms' own limit, and not Sooner's setting.
_LEAST_GAP_SECONDS = 1
# A sale can always fall between a poll and the write that follows it. This is the longest gap.
_POLL_TO_WRITE_SECONDS = 30
# A request to cancel that is declined rightly goes back to `open`.
_ENDED = ("shipped", "cancelled")
_ONE_A_SECOND = ("/rakuten/", "/amazon/catalog/")
_COUNTED = {
    "ebay": "/sell/fulfillment/",
    "ebay_identity": "/commerce/identity/",
    "ebay_trading": "/ws/api.dll",
    "ebay_inventory": "/sell/inventory/",
    "shopify": "/shopify/",
    "woocommerce": "/woocommerce/",
    "tiktok": "/tiktok/",
    "rakuten": "/rakuten/",
    "amazon": "/amazon/catalog/",
}
_BLANKED = ("price", "title", "url", "screening")
_FOUND_IN = {
    "histories": b'{"channel":"seller-1"',
    "logs": b'"channel": "seller-1"',
    "metrics": b'workflow_type="ChannelPollWorkflow"',
}


def nothing_is_lost(it: Evidence) -> Iterator[str]:
    for receipt in it.ledgers.acknowledged - it.told.receipts:
        yield f"Webhook {receipt} was acknowledged, and is not in the inbox."
    orders = {(o["platform"], o["platform_order_id"]): o for o in it.told.orders}
    announced = set(_imports(it.told.events))
    for placed in it.ledgers.orders:
        name, order = (placed.platform, placed.id), orders.get((placed.platform, placed.id))
        if order is None or order["status"] != placed.status:
            here = order["status"] if order else "unseen"
            yield f"Order {name} is {placed.status}, and {here} here."
        elif placed.status == "open" and placed.released_at < math.inf and name not in announced:
            yield f"Order {name} is open, and was not imported."
    stored = {(p["channel"], p["platform_product_id"]): _quantity(p) for p in it.told.products}
    for name, quantity in it.ledgers.quantities.items():
        if stored.get(name) != quantity:
            yield f"Product {name} has {quantity} in stock, and {stored.get(name)} here."
    available = {
        event["data"]["code"]: event["type"] == "stock.available"
        for event in it.told.events
        if event["type"].startswith("stock.")
    }
    for code, in_stock in it.ledgers.shelves.items():
        if available.get(code, False) != in_stock:
            yield f"The last event of item {code} does not say what its shelf does."


def no_order_is_imported_twice(it: Evidence) -> Iterator[str]:
    for where, events in _audiences(it).items():
        for name, times in Counter(_imports(events)).items():
            if times > 1:
                yield f"Order {name} was imported {times} times, in {where}."


def no_order_is_imported_on_hold(it: Evidence) -> Iterator[str]:
    released = {(order.platform, order.id): order.released_at for order in it.ledgers.orders}
    for order in (order for order in it.told.orders if order["imported"]):
        name = order["platform"], order["platform_order_id"]
        if datetime.fromisoformat(order["created_at"]).timestamp() < released.get(name, 0):
            yield f"Order {name} was imported before its hold ended."


def each_parcel_is_told_once(it: Evidence) -> Iterator[str]:
    states = {shipment["key"]: shipment["state"] for shipment in it.told.shipments}
    announced = Counter(
        e["data"]["key"] for e in it.told.events if e["type"] == "shipment.confirmed"
    )
    for order in it.ledgers.shipped:
        for number, packed in order.packed.items():
            wanted = "" if number.startswith(LETTER) else number
            told = [units for its, units in order.told if its == wanted]
            counted = sum((Counter(units or packed) for units in told), Counter[str]())
            if number.startswith(BOX):
                # TikTok has no place for a further number.
                if len(told) != (not order.name.startswith("order:tiktok:")):
                    yield f"The platform was told {len(told)} times of box {number}."
            elif counted != packed:
                yield f"Parcel {number} has {packed}, and its platform was told of {dict(counted)}."
            if (states.get(number), announced[number]) != ("confirmed", 1):
                yield f"Parcel {number} is {states.get(number)}, with {announced[number]} events."


def no_other_suppliers_line_is_touched(it: Evidence) -> Iterator[str]:
    for order in it.ledgers.shipped:
        if order.closed_with_their_lines or any(THEIRS.keys() & (u or {}) for _, u in order.told):
            yield f"Another supplier's line of {order.name} is marked as shipped."


def no_buyer_is_mailed_twice(it: Evidence) -> Iterator[str]:
    for order in it.ledgers.shipped:
        for about in (*order.packed, "Completed", "without tracking"):
            # Shopify's mail for a further box lists the first box's number again.
            mails = [
                m
                for m in order.mails
                if about.startswith(BOX) or not m.startswith(f"{about} {BOX}")
            ]
            if (times := sum(about in mail for mail in mails)) > 1:
                yield f"The buyer of {order.name} had {times} mails of {about}."


def each_unit_is_picked_once(it: Evidence) -> Iterator[str]:
    for sale in it.ledgers.stock.sales:
        if sale.is_for_picking and sale.picked != sale.units:
            yield f"Order {sale.order.id} is for {sale.units}, and {sale.picked} were picked."


def each_request_is_answered_once(it: Evidence) -> Iterator[str]:
    for order in it.ledgers.served:
        if order.is_open:
            yield f"{order.name} is still open: {order.histories}."
        for history in order.histories:
            asked = sum(each in ("request", "ask to cancel") for each in history)
            if asked != sum(each.endswith("Request") for each in history):
                yield f"{order.name} has a request that went {history}."


def only_what_is_requested_is_shipped_and_told_once(it: Evidence) -> Iterator[str]:
    for order in it.ledgers.served:
        if order.unrequested:
            yield f"{order.name} had {order.unrequested.total()} unrequested units picked."
        # A later parcel may pass one that waits after an unanswered write.
        told, picked = sorted(order.told, key=lambda each: each[0]), sorted(order.picked.items())
        if told != picked or sorted(order.mails) != sorted(order.picked):
            yield f"{order.name} had {list(order.picked)}, and its shop was told of {order.told}."


def each_listing_ends_right(it: Evidence) -> Iterator[str]:
    stock = it.ledgers.stock
    received = {product: counts[-1].received for product, counts in stock.counts.items()}
    for sku in stockroom.PARTS:
        right = _listable(sku, received, stock.sales)
        for channel, shown in stock.shown.items():
            if shown[sku] != right:
                yield f"{channel} shows {shown[sku]} of {sku}, and should show {right}."


def no_write_puts_a_sold_unit_back(it: Evidence) -> Iterator[str]:
    """Each write is held against the highest count that can have been in force."""
    stock = it.ledgers.stock
    for channel, writes in stock.writes.items():
        for write in writes:
            if write.sku not in stockroom.PARTS:
                continue
            since, received = write.at - _POLL_TO_WRITE_SECONDS, {}
            for product, counts in stock.counts.items():
                first = max((n for n, c in enumerate(counts) if c.loaded_at < since), default=0)
                made = [count.received for count in counts[first:] if count.at < write.at]
                received[product] = max(made, default=0)
            # Its own listing's sales count even if Sooner had yet to hear of them.
            its = channel, write.sku
            sold = [
                sale
                for sale in stock.sales
                if (sale.at if (sale.order.channel, sale.sku) == its else sale.announced_at) < since
            ]
            if write.quantity > (most := _listable(write.sku, received, sold)):
                yield f"{channel} was sent {write.quantity} of {write.sku}, with {most} unsold."


def _listable(sku: str, received: dict[str, int], sales: list[stockroom.Sale]) -> int:
    sold = [(sale.sku, sale.units) for sale in sales if sale.order.status != "cancelled"]
    by_part = (
        (received[product] - stockroom.units_of(product, sold)) // each
        for product, each in stockroom.PARTS[sku].items()
    )
    return max(0, min(stockroom.CAP, *by_part))


def no_other_listing_is_written_to(it: Evidence) -> Iterator[str]:
    for channel, writes in it.ledgers.stock.writes.items():
        for sku in {write.sku for write in writes}:
            if channel not in it.ledgers.stock.shown or sku not in stockroom.PARTS:
                yield f"{sku} at {channel} was written to."


def no_state_goes_backwards(it: Evidence) -> Iterator[str]:
    for where, events in _audiences(it).items():
        lives = defaultdict(list)
        for event in events:
            lives[event["key"]].append(event)
        for key, life in lives.items():
            for before, after in pairwise(life):
                if _progress(after) < _progress(before) or after["id"] < before["id"]:
                    yield f"{key} went back from event {before['id']} to {after['id']}, in {where}."


def no_budget_is_exceeded(it: Evidence) -> Iterator[str]:
    for path in _ONE_A_SECOND:
        for first, second in pairwise(c for c in it.ledgers.calls if c.path.startswith(path)):
            if (gap := second.by - first.after) < _LEAST_GAP_SECONDS:
                yield f"Two calls to {path} came within {gap:.2f} s."
    counted = {budget["budget"]: budget for budget in it.told.reports["calls"]["budgets"]}
    for name, path in _COUNTED.items():
        since = datetime.fromisoformat(counted[name]["since"]).timestamp()
        made = sum(call.path.startswith(path) and call.after > since for call in it.ledgers.calls)
        if made > counted[name]["calls"]:
            yield f"{made} calls were made to {name}, and only {counted[name]['calls']} counted."
        if name == "ebay_identity" and made > IDENTITY_CALLS:
            yield f"{made} calls were made to {name}, whose limit is {IDENTITY_CALLS}."


def every_event_is_delivered(it: Evidence) -> Iterator[str]:
    feed = it.told.events
    blanks = {e["id"]: {name: e["data"][name] for name in _BLANKED} for e in feed if _is_blanked(e)}

    def as_kept(event: Json) -> Json:
        return event | {"data": event["data"] | blanks.get(event["id"], {})}

    received = {event["id"]: as_kept(event) for event in it.ledgers.received}
    for place, event in enumerate(feed, 1):
        if event["id"] != place:
            yield f"Event {event['id']} is at place {place} of the feed."
        if received.pop(event["id"], None) != event:
            yield f"Event {event['id']} did not reach the endpoint as the feed has it."
    for id_ in received:
        yield f"Event {id_} reached the endpoint, and is not in the feed."
    if [*map(as_kept, it.ledgers.read)] != feed:
        yield "A reader who followed the feed was not given each event once, in order."
    paged = Counter(page.title for page in it.ledgers.pages if page.target == "restocks")
    restocks = Counter(
        e["data"]["title"] for e in it.ledgers.read if e["type"] == "stock.available"
    )
    for title, times in restocks.items():
        if sum(count for paged_title, count in paged.items() if title in paged_title) < times:
            yield f"{title} was restocked {times} times, and notified less often."


def _is_blanked(event: Json) -> bool:
    """Say whether the feed has blanked an event, as Amazon's terms demand after an hour."""
    is_amazons = event["type"].startswith("stock.") and event["data"]["source"] == "amazon"
    return is_amazons and event["data"]["title"] is None


def the_funnels_add_up(it: Evidence) -> Iterator[str]:
    """Each count is held against a ledger or the feed, since a sum of its own parts cannot fail."""
    restocks = it.told.reports["funnel"]
    orders, taken = restocks["orders"], len(set(_imports(it.ledgers.received)))
    announced = sum(event["type"] == "stock.available" for event in it.told.events)
    sums = {
        "orders seen": (orders["seen"], len(it.ledgers.orders)),
        "orders imported": (orders["imported"], taken),
        "orders skipped": (sum(orders["skipped"].values()), len(it.ledgers.orders) - taken),
        "orders delivered": (orders["delivered"], taken),
        "restocks delivered": (restocks["delivered"], announced),
        "restocks detected": (restocks["detected"], announced + sum(restocks["dropped"].values())),
    }
    for name, (reported, true) in sums.items():
        if reported != true:
            yield f"The funnel has {reported} {name}, and there are {true}."


def nothing_is_stuck(it: Evidence) -> Iterator[str]:
    def is_stale(at: str | None) -> bool:
        return at is None or datetime.fromisoformat(at) < it.calm_since

    inbox = it.told.reports["inbox"]
    left = {f"inbox: {n}": inbox[n] for n in ("pending", "dead", "waiting", "refetches_pending")}
    left |= {f"deliveries: {name}": it.told.endpoint[name] for name in ("pending", "failed")}
    yield from (f"{count} rows are left in {name}." for name, count in left.items() if count)
    for channel in it.told.channels:
        if channel["state"] != "connected":
            yield f"Channel {channel['key']} is {channel['state']}: {channel['last_error']}"
        elif (channel["platform"] != "shopify" or channel["fulfillment_service"]) and is_stale(
            channel["last_polled_at"]
        ):
            yield f"Channel {channel['key']} is no longer polled."
    for shop in it.told.reports["drift"]["channels"]:
        if is_stale(shop["last"] and shop["last"]["finished_at"]):
            yield f"Channel {shop['channel']} is no longer reconciled."
    for monitor in it.told.monitors:
        for watch in monitor["watches"]:
            if is_stale(watch["last_seen_at"]):
                yield f"Watch {watch['code']} is no longer seen."


def work_goes_on(it: Evidence) -> Iterator[str]:
    for stall in it.stalls:
        if stall.seconds > stall.limit:
            yield f"{stall.kind}: {stall.what} took {stall.seconds:.0f} s, over {stall.limit} s."


def no_secret_leaks(it: Evidence) -> Iterator[str]:
    for place, text in it.places.items():
        if _FOUND_IN[place] not in text:
            yield f"The {place} could not be read, so finding nothing there proves nothing."
        for found in {match[0] for match in it.private.finditer(text)}:
            yield f"The {place} hold {found.decode()!r}."


CHECKS: tuple[Callable[[Evidence], Iterator[str]], ...] = (
    nothing_is_lost,
    no_order_is_imported_twice,
    no_order_is_imported_on_hold,
    each_parcel_is_told_once,
    no_other_suppliers_line_is_touched,
    no_buyer_is_mailed_twice,
    each_unit_is_picked_once,
    each_request_is_answered_once,
    only_what_is_requested_is_shipped_and_told_once,
    each_listing_ends_right,
    no_write_puts_a_sold_unit_back,
    no_other_listing_is_written_to,
    no_state_goes_backwards,
    no_budget_is_exceeded,
    every_event_is_delivered,
    the_funnels_add_up,
    nothing_is_stuck,
    work_goes_on,
    no_secret_leaks,
)


def faults(evidence: Evidence) -> dict[str, list[str]]:
    """By the promise that they break."""
    found = {check.__name__: _findings(check, evidence) for check in CHECKS}
    return {promise: told for promise, told in found.items() if told}


def _findings(check: Callable[[Evidence], Iterator[str]], evidence: Evidence) -> list[str]:
    """A check that raises has failed. The others still give their verdicts on an hour's run."""
    try:
        return list(check(evidence))
    except Exception:
        return [traceback.format_exc()]


def _audiences(it: Evidence) -> dict[str, list[Json]]:
    """Delivery is at least once, so an endpoint passes over an id that it has had."""
    first_copies = {event["id"]: event for event in it.ledgers.received}
    return {"the feed": it.told.events, "the endpoint": list(first_copies.values())}


def _imports(events: Iterable[Json]) -> Iterator[tuple[str, str]]:
    """By the platform's own id, in case Sooner's key were what is wrong."""
    for event in events:
        if event["type"] == "order.imported":
            yield event["data"]["platform"], event["data"]["platform_order_id"]


def _progress(event: Json) -> int:
    if event["type"].startswith("product."):
        return _quantity(event["data"])
    return int(event["type"].startswith("order.") and event["data"]["status"] in _ENDED)


def _quantity(product: Json) -> int:
    return int(product["variants"][0]["quantity"])
