"""Simulate Rakuten: Ichiba's item search, and Books' search of all goods."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from simulator.stock.serving import sent, stocking_route
from simulator.stock.shelves import Call, Listing, Shelves, record_answer

Query = Mapping[str, str]

_ERRORS = {404: "not_found", 429: "too_many_requests", 503: "service_unavailable"}


@dataclass
class Rakuten(Shelves):
    """A code with a colon is on Ichiba, and any other at Books. One limit covers both."""

    application_id: str = "00000000-0000-4000-8000-000000000000"
    access_key: str = "pk_stand-in"
    # Set for an app of the "web application" type.
    origin: str | None = None
    # Any other version has been retired.
    ichiba_version: str = "20260701"
    books_version: str = "20170404"
    # The availability of a sold-out item at Books, which Rakuten does not document.
    books_sold_out: str = "11"


class _WrongParameter(Exception):
    pass


def create_app(rakuten: Rakuten) -> Starlette:
    def search(
        find: Callable[[list[Listing], Query], list[Listing]],
        shape: Callable[[Listing], dict[str, Any]],
        version: Callable[[], str],
    ) -> Callable[[Request], Any]:
        async def answer(request: Request) -> Response:
            query = request.query_params
            call, fault = rakuten.record(dict(query))
            try:
                if request.path_params["version"] != version():
                    raise _WrongParameter("API Configuration not found")
                response = _error_reply(rakuten, request, fault) or JSONResponse(
                    fault or _page(call, find(list(rakuten.listings.values()), query), query, shape)
                )
            except _WrongParameter as error:
                response = _error(400, "wrong_parameter", str(error))
            return await sent(rakuten, call, response)

        return answer

    ichiba = search(_on_ichiba, _ichiba_item, lambda: rakuten.ichiba_version)
    books = search(_at_books, partial(_books_item, rakuten), lambda: rakuten.books_version)
    return Starlette(
        routes=[
            Route("/ichibams/api/IchibaItem/Search/{version}", ichiba),
            Route("/services/api/BooksTotal/Search/{version}", books),
            stocking_route(rakuten),
        ]
    )


def _error_reply(rakuten: Rakuten, request: Request, fault: object) -> Response | None:
    key = request.headers.get("accesskey") or request.query_params.get("accessKey")
    if not key:
        return _gateway(400, "accessKey must be present as a query parameter or in the header")
    if key != rakuten.access_key:
        return _gateway(403, "Invalid Access Key")
    if rakuten.origin and "origin" not in request.headers:
        return _gateway(403, "REQUEST_CONTEXT_BODY_HTTP_REFERRER_MISSING")
    if rakuten.origin and request.headers["origin"] != rakuten.origin:
        return _gateway(403, "HTTP_REFERRER_NOT_ALLOWED")
    if request.query_params.get("applicationId") != rakuten.application_id:
        raise _WrongParameter("specify valid applicationId")
    if isinstance(fault, int):
        return _error(fault, _ERRORS.get(fault, "system_error"), "not served")
    return None


def _on_ichiba(listings: list[Listing], query: Query) -> list[Listing]:
    if not query.keys() & {"keyword", "itemCode", "shopCode"}:
        raise _WrongParameter("keyword parameter is not valid")
    if not re.fullmatch(r".+:\w+", query.get("itemCode", "any:1")):
        raise _WrongParameter("itemCode is not valid")
    return [
        listing
        for listing in _matching(listings, query)
        if ":" in listing.code
        and query.get("itemCode", listing.code) == listing.code
        and listing.code.startswith(f"{query['shopCode']}:" if "shopCode" in query else "")
        and (listing.in_stock or query.get("availability", "1") == "0")
    ]


def _at_books(listings: list[Listing], query: Query) -> list[Listing]:
    code = query.get("isbnjan")
    return [
        listing
        for listing in (listings if code else _matching(listings, query))
        if ":" not in listing.code
        and code in (None, listing.code)
        and (listing.in_stock or query.get("outOfStockFlag", "0") == "1")
    ]


def _matching(listings: list[Listing], query: Query) -> list[Listing]:
    if "keyword" not in query:
        return listings
    words = query["keyword"].split(" ")
    if any(len(word) < 2 and word.isascii() for word in words):
        raise _WrongParameter("keyword is not valid")
    return [it for it in listings if it.indexed and all(word in it.title for word in words)]


def _page(
    call: Call, found: list[Listing], query: Query, shape: Callable[[Listing], dict[str, Any]]
) -> dict[str, Any]:
    size, number = int(query.get("hits", 30)), int(query.get("page", 1))
    if not (1 <= size <= 30 and 1 <= number <= 100):
        raise _WrongParameter("hits and page must be within their bounds")
    shown = found[(number - 1) * size : number * size]
    record_answer(call, shown)
    items = [shape(listing) for listing in shown]
    first = (number - 1) * size + 1 if shown else 0
    return {
        "count": len(found),
        "page": number,
        "first": first,
        "last": first + len(shown) - 1 if shown else 0,
        "hits": len(shown),
        "carrier": 0,
        "pageCount": min(100, math.ceil(len(found) / size)),
        "Items": items if query.get("formatVersion") == "2" else [{"Item": i} for i in items],
    }


def _ichiba_item(listing: Listing) -> dict[str, Any]:
    shop = listing.code.partition(":")[0]
    return {
        "itemCode": listing.code,
        "itemName": listing.title,
        "itemPrice": listing.price,
        "itemUrl": f"https://item.rakuten.example/{listing.code.replace(':', '/')}/",
        "shopCode": shop,
        "shopName": shop,
        "availability": int(listing.in_stock),
        "taxFlag": 0,
        "postageFlag": 0,
    }


def _books_item(rakuten: Rakuten, listing: Listing) -> dict[str, Any]:
    is_book = listing.code.startswith("978")
    return {
        "title": listing.title,
        "isbn": listing.code if is_book else "",
        "jan": "" if is_book else listing.code,
        "itemPrice": listing.price,
        "listPrice": 0,
        "itemUrl": f"https://books.rakuten.example/rb/{listing.code[-8:]}/",
        "availability": "1" if listing.in_stock else rakuten.books_sold_out,
        "postageFlag": 2,
    }


def _error(status: int, error: str, description: str) -> Response:
    return JSONResponse({"error": error, "error_description": description}, status)


def _gateway(status: int, message: str) -> Response:
    return JSONResponse({"errors": {"errorCode": status, "errorMessage": message}}, status)
