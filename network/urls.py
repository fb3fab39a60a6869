"""Build the dashboard's addresses, for its own pages and for whatever links to them."""

from urllib.parse import quote, urlencode


def path(*parts: object, **query: object) -> str:
    """Build a path with its query, leaving out the parameters that are None."""
    asked = urlencode({name: value for name, value in query.items() if value is not None})
    return "/" + "/".join(quote(str(part), safe="") for part in parts) + (asked and f"?{asked}")


def order_path(channel: str, platform_order_id: str) -> str:
    return path("channels", channel, "order", id=platform_order_id)
