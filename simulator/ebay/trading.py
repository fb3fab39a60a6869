"""Simulate the Trading API, which uses XML and reports every failure with a 200."""

import math
from collections.abc import Callable, Iterator
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from simulator.ebay.exchanges import faulty, sent
from simulator.ebay.listings import Listing, Store, Variation
from simulator.ebay.market import Ebay, Fault
from simulator.stock_writes import StockWrite

Fields = dict[str, Any]

_NAMESPACE = "urn:ebay:apis:eBLBaseComponents"
_WITHIN = {"": _NAMESPACE}
_HEADERS = ("x-ebay-api-siteid", "x-ebay-api-compatibility-level")
_UNCHANGED = 21917092
_MOST_PAGES = 125
_WORDS = {
    2: "Unsupported API call.",
    17: "This item cannot be accessed because the listing has been deleted.",
    515: "The quantity must be a valid number greater than 0.",
    518: "Call usage limit has been reached.",
    21916254: "The number of InventoryStatus containers is not valid.",
    21916294: "Revising the inventory is not allowed for this listing type.",
    21916583: "A SKU is required for a listing with variations.",
    21916750: "FixedPrice item ended. You are not allowed to revise an ended item.",
    21916799: "SKU does not exist in Non-ManageBySKU item specified by ItemID.",
    21916984: "Invalid IAF token.",
    _UNCHANGED: "Requested Quantity revision is redundant.",
    21919165: "The listing has reached its revision limit for the day.",
    21919188: "This listing would cause you to exceed the number of items you can list.",
    21919474: "Inventory-based listing management is not currently supported by this tool.",
}


def routes(ebay: Ebay) -> list[Route]:
    async def serve(request: Request) -> Response:
        name = request.headers.get("x-ebay-api-call-name", "")
        seller = ebay.seller_holding(request.headers.get("x-ebay-api-iaf-token", ""))
        call, fault = ebay.record("trading", seller, {"call": name})
        asked = ElementTree.fromstring(await request.body())
        if fault is Fault.QUOTA:
            fields = _failure(518)
        elif response := await faulty(ebay, request, fault):
            return await sent(ebay, call, response)
        elif seller is None or "" not in ebay.scopes_of(seller):
            fields = _failure(21916984)
        elif asked.tag != f"{{{_NAMESPACE}}}{name}Request" or not all(
            map(request.headers.get, _HEADERS)
        ):
            fields = _failure(2)
        else:
            fields = {"Ack": "Success"} | _CALLS[name](ebay, ebay.stores[seller], asked)
        body = ElementTree.tostring(_xml(Element(f"{name}Response", xmlns=_NAMESPACE), fields))
        response = Response(body, media_type="text/xml")
        if name == "ReviseInventoryStatus" and ebay.lost_replies:
            ebay.lost_replies -= 1
            response = Response(status_code=504)
        if ebay.before_reply:
            await ebay.before_reply(call)
        return await sent(ebay, call, response)

    return [Route("/ws/api.dll", serve, methods=["POST"])]


def _preferences(_: Ebay, store: Store, asked: Element) -> Fields:
    if asked.findtext("ShowOutOfStockControlPreference", None, _WITHIN) != "true":
        return {}
    return {"OutOfStockControlPreference": str(store.out_of_stock_control).lower()}


def _selling(ebay: Ebay, store: Store, asked: Element) -> Fields:
    size = min(int(asked.findtext(".//EntriesPerPage", "25", _WITHIN)), ebay.largest_page)
    start = size * (int(asked.findtext(".//PageNumber", "1", _WITHIN)) - 1)
    backwards = asked.findtext(".//Sort", "", _WITHIN) == "ItemIDDescending"
    listings = sorted(store.listings.values(), key=lambda it: it.id, reverse=backwards)
    if not (listings := listings[: _MOST_PAGES * size]):
        return {}
    totals = {
        "TotalNumberOfPages": math.ceil(len(listings) / size),
        "TotalNumberOfEntries": len(listings),
    }
    items = [_item(store, listing) for listing in listings[start : start + size]]
    return {"ActiveList": {"ItemArray": {"Item": items}, "PaginationResult": totals}}


def _one_item(_: Ebay, store: Store, asked: Element) -> Fields:
    listing = store.listings.get(asked.findtext("ItemID", "", _WITHIN))
    return {"Item": _item(store, listing)} if listing else _failure(17)


def _item(store: Store, listing: Listing) -> Fields:
    variations = [
        {
            "SKU": each.sku,
            "Quantity": store.shown(listing, each) + each.sold,
            "VariationSpecifics": {"NameValueList": {"Name": "Size", "Value": each.choice}},
            "SellingStatus": {"QuantitySold": each.sold},
        }
        for each in listing.variations
    ]
    return {
        "ItemID": listing.id,
        "ListingType": "Chinese" if listing.is_auction else "FixedPriceItem",
        "Quantity": sum(store.shown(listing, each) + each.sold for each in listing.variations),
        "SellingStatus": {"QuantitySold": sum(each.sold for each in listing.variations)},
        "Title": listing.title,
        "QuantityAvailable": sum(store.shown(listing, each) for each in listing.variations),
    } | (
        {"Variations": {"Variation": variations}}
        if listing.varies
        else {"SKU": listing.variations[0].sku}
    )


def _revise(_: Ebay, store: Store, asked: Element) -> Fields:
    if not 1 <= len(entries := asked.findall("InventoryStatus", _WITHIN)) <= 4:
        return _failure(21916254)
    errors, revised = [], []
    for entry in entries:
        id_, sku = entry.findtext("ItemID", "", _WITHIN), entry.findtext("SKU", None, _WITHIN)
        outcome = _revise_one(store, id_, sku, int(entry.findtext("Quantity", "", _WITHIN)))
        if isinstance(outcome, int):
            errors.append(_error(outcome, id_, sku))
        else:
            revised.append(
                {"SKU": outcome.sku, "ItemID": id_, "Quantity": outcome.available + outcome.sold}
            )
    all_failed = not revised and all(each["SeverityCode"] == "Error" for each in errors)
    ack = "Failure" if all_failed else "Warning" if errors else "Success"
    return {"Ack": ack, "Errors": errors, "InventoryStatus": revised}


def _revise_one(store: Store, id_: str, sku: str | None, quantity: int) -> Variation | int:
    """Revise one quantity, and return the variation or an error code."""
    if (listing := store.listings.get(id_)) is None:
        return 21916750
    fitting = [
        each for each in listing.variations if not listing.varies or (sku and each.sku == sku)
    ]
    if not fitting:
        return 21916799 if sku else 21916583
    store.writes.append(StockWrite((variation := fitting[0]).sku, quantity))
    refusals = {
        21919474: listing.managed,
        21916294: listing.is_auction,
        515: quantity < 0 or (not quantity and store.refuses_zero(listing, variation)),
        21919188: store.selling_limit is not None and quantity > store.selling_limit,
        _UNCHANGED: quantity == variation.available,
    }
    if code := next((code for code, applies in refusals.items() if applies), None):
        return code
    return variation if store.revise(listing, variation, quantity) else 21919165


def _error(code: int, *about: str | None) -> Fields:
    return {
        "ShortMessage": _WORDS[code],
        "LongMessage": _WORDS[code],
        "ErrorCode": code,
        "SeverityCode": "Warning" if code == _UNCHANGED else "Error",
        "ErrorParameters": [{"Value": name} for name in about if name],
        "ErrorClassification": "RequestError",
    }


def _failure(code: int) -> Fields:
    return {"Ack": "Failure", "Errors": _error(code)}


def _xml(parent: Element, fields: Fields) -> Element:
    for tag, value in _repeated(fields):
        child = ElementTree.SubElement(parent, tag)
        if isinstance(value, dict):
            _xml(child, value)
        else:
            child.text = str(value)
    return parent


def _repeated(fields: Fields) -> Iterator[tuple[str, Any]]:
    for tag, value in fields.items():
        values = value if isinstance(value, list) else [value]
        yield from ((tag, each) for each in values if each is not None)


_CALLS: dict[str, Callable[[Ebay, Store, Element], Fields]] = {
    "GetUserPreferences": _preferences,
    "GetItem": _one_item,
    "GetMyeBaySelling": _selling,
    "ReviseInventoryStatus": _revise,
}
