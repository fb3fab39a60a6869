"""Give an example of each schema that users write or read most."""

import json
from importlib.resources import files
from typing import Any

_ORDER = "order:shopify:mugs.myshopify.com:5501"
_COUNTED_AT = "2027-01-15T09:00:00Z"
_REQUESTS: dict[str, Any] = {
    "ConsentRequest": {
        "platform": "ebay",
        "customer": "acme",
        "portfolio_only": True,
        "shared_portfolio": True,
        "permissions": ["ship"],
    },
    "Terms": {"customer": "acme", "catalogue": "none", "portfolio_only": True},
    "ChannelSpec": {
        "platform": "ebay",
        "customer": "acme",
        "portfolio_only": True,
        "credentials": {"refresh_token": "v^1.1#..."},
    },
    "WholePortfolio": {"items": [{"product": "mug", "sku": "BLUE-MUG"}]},
    "WholeSharedPortfolio": {"items": [{"product": "mug", "sku": "MUG"}]},
    "Product": {"sku": "BLUE-MUG"},
    "SharedProduct": {"sku": "GIFT", "contains": [{"product": "mug", "quantity": 2}]},
    "ShipmentSpec": {"order": _ORDER, "carrier": "ups", "tracking_number": "1Z999AA10123456784"},
    "RejectionSpec": {"order": _ORDER, "reason": "out_of_stock", "note": "Back in May"},
    "Count": {"on_hand": 40, "counted_at": _COUNTED_AT},
    "Counts": {"counted_at": _COUNTED_AT, "items": [{"product": "mug", "on_hand": 40}]},
    "EndpointSpec": {"url": "https://erp.example.com/sooner"},
    "MonitorSpec": {
        "source": "rakuten_ichiba",
        "every_seconds": 60,
        "notify": ["ntfy://my-topic"],
        "watches": [{"code": "book:21101671", "official_price": "5400"}],
    },
    "Listing": {"title": "拡張パック 2BOXセット", "price": "10800", "official_price": "5280"},
    "Visit": {"customer": "acme"},
    "Asking": {"job": "price-crawler"},
}


def by_schema() -> dict[str, Any]:
    # `make docs` copies the responses from the manual, which a test holds against the product.
    responses: dict[str, Any] = json.loads((files(__package__) / "responses.json").read_bytes())
    return _REQUESTS | responses
