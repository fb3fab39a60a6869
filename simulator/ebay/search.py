"""Apply getOrders' filters and paging, with the errors that eBay documents for them."""

import re
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from typing import Any

from simulator.ebay.orders import Sale

Test = Callable[[Sale], bool]

_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z")
_STATUS_PAIRS = ({"NOT_STARTED", "IN_PROGRESS"}, {"FULFILLED", "IN_PROGRESS"})


class ApiError(Exception):
    def __init__(
        self, status: int, error_id: int, message: str, domain: str = "API_FULFILLMENT"
    ) -> None:
        self.status = status
        category = "APPLICATION" if status >= 500 else "REQUEST"
        self.body: dict[str, Any] = {
            "errors": [
                {"errorId": error_id, "domain": domain, "category": category, "message": message}
            ]
        }


def window(query: Mapping[str, str]) -> tuple[int, int]:
    offset, limit = query.get("offset", "0"), query.get("limit", "50")
    if not offset.isdecimal():
        raise ApiError(400, 31000, f"Invalid offset: {offset}")
    if not (limit.isdecimal() and 1 <= int(limit) <= 200):
        raise ApiError(400, 31100, f"Invalid limit: {limit}")
    return int(offset), int(limit)


def matching(sales: list[Sale], query: Mapping[str, str], now: datetime) -> list[Sale]:
    if "orderIds" in query:
        ids = query["orderIds"].split(",")
        if len(ids) > 50:
            raise ApiError(400, 30900, "Exceeded the maximum number of order ids")
        return [sale for sale in sales if sale.order_id in ids]
    tests: dict[str, Test] = {}
    for criterion in filter(None, query.get("filter", "").split(",")):
        name, _, value = criterion.partition(":")
        tests[name] = _test(name, value, now)
    if "creationdate" in tests:
        tests.pop("lastmodifieddate", None)
    elif "lastmodifieddate" not in tests:
        tests["recent"] = lambda sale: sale.created_at >= now - timedelta(days=90)
    return [sale for sale in sales if all(test(sale) for test in tests.values())]


def _test(name: str, value: str, now: datetime) -> Test:
    if name == "orderfulfillmentstatus":
        statuses = set(value[1:-1].split("|"))
        if value[:1] + value[-1:] != "{}" or statuses not in _STATUS_PAIRS:
            raise ApiError(400, 30800, f"Invalid filter value for {name}")
        return lambda sale: sale.payload.get("orderFulfillmentStatus", "NOT_STARTED") in statuses
    if name not in ("creationdate", "lastmodifieddate"):
        raise ApiError(400, 30700, f"Invalid filter name: {name}")
    start, end = _range(value, now)
    attribute = "created_at" if name == "creationdate" else "modified_at"
    return lambda sale: start <= getattr(sale, attribute) <= end


def _range(value: str, now: datetime) -> tuple[datetime, datetime]:
    if not (bounds := re.fullmatch(r"\[(.*?)\.\.(.*)\]", value)):
        raise ApiError(400, 30800, "Invalid filter value")
    if not bounds[1]:
        raise ApiError(400, 30820, "The start date is missing")
    if not all(_TIME.fullmatch(bound) for bound in bounds.groups() if bound):
        raise ApiError(400, 30810, "Invalid date format")
    start = datetime.fromisoformat(bounds[1])
    end = datetime.fromisoformat(bounds[2]) if bounds[2] else now
    if max(start, end) > now:
        raise ApiError(400, 30850, "Start and end dates can't be in the future")
    if start > end:
        raise ApiError(400, 30840, "The start date is after the end date")
    if now - start > timedelta(days=730):
        raise ApiError(400, 30830, "The start date must be within two years")
    return start, end
