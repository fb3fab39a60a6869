"""Write the Admin API's lists, ids, amounts, times and denials."""

import base64
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, TypeVar

from graphql import GraphQLError

from simulator.shopify.shop import APPROVALS, ORDER_DATA

T = TypeVar("T")
Node = dict[str, Any]

_LARGEST_PAGE = 250
_SEE = "See https://shopify.dev/docs/apps/launch/protected-customer-data for more details."


def denial(field: str, lacking: str) -> GraphQLError:
    if lacking == ORDER_DATA:
        message = f"This app is not approved to access the Order object. {_SEE}"
    elif lacking in APPROVALS:
        message = f"This app is not approved to use the {field} field. {_SEE}"
    else:
        message = f"Access denied for {field} field. Required access: `{lacking}` access scope."
    return GraphQLError(message, extensions={"code": "ACCESS_DENIED"})


def paged(
    items: Iterable[T], node: Callable[[T], Node], key: Callable[[T], str] | None = None
) -> Callable[..., Node]:
    """Page a list. A cursor holds the last item's sort key, so it survives changes."""

    def page(_: Any, first: int = 0, after: str | None = None, **_rest: Any) -> Node:
        if not 0 < first <= _LARGEST_PAGE:
            raise GraphQLError(f"first must be from 1 to {_LARGEST_PAGE}")
        keyed = {key(item) if key else f"{place:06}": item for place, item in enumerate(items)}
        start = base64.b64decode(after or "").decode()
        keys = sorted(k for k in keyed if k > start)
        end = base64.b64encode(keys[:first][-1].encode()).decode() if keys else None
        return {
            "nodes": [node(keyed[k]) for k in keys[:first]],
            "pageInfo": {"hasNextPage": len(keys) > first, "endCursor": end},
        }

    return page


def money(amount: object) -> Node:
    # A Decimal is written without its last zero, unlike a webhook's amounts.
    text = f"{Decimal(str(amount)):.2f}"
    return {"shopMoney": {"amount": text.removesuffix("0"), "currencyCode": "USD"}}


def gid(kind: str, number: int) -> str:
    return f"gid://shopify/{kind}/{number}"


def number_in(gid: str) -> int:
    return int(gid.rpartition("/")[2])


def utc(instant: datetime) -> str:
    return f"{instant.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
