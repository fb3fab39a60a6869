"""Call a WooCommerce shop's REST API. Any reply that is not clearly the answer is a failure."""

import re
import secrets
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Annotated, Any

from pydantic import BaseModel, StringConstraints

from domain.budgets import Budget
from domain.connections.addresses import PrivateAddresses
from domain.connections.tokens import Access
from domain.errors import (
    AccessDenied,
    EndlessList,
    PlatformUnavailable,
    ReplyTooLarge,
    TokenRefused,
    UnknownError,
)
from domain.values import Submitted
from marketplaces.fields import Incidental, at
from marketplaces.http import Connections, Reply
from marketplaces.quoting import quoted
from marketplaces.woocommerce import sites
from marketplaces.woocommerce.noise import json_amid
from marketplaces.woocommerce.settings import WooCommerceSettings
from marketplaces.woocommerce.shapes import as_list

CALL_BUDGET = "woocommerce"
PAGE_SIZE = 100
MAX_PAGES = 2000
# Some lists, such as an order's notes, ignore the size that is asked for.
_MOST_ITEMS = 2000
_PEEK_SECONDS = 5
# There are no application keys to correct, so only another release can fix a fault of ours.
APPLICATION = f"Sooner {version('sooner')}"

# WordPress takes a key that WooCommerce does not know for a user's name, and refuses it as one.
_REFUSED_KEY = re.compile(r"woocommerce_rest_\w+|invalid_username|incorrect_password")
_NO_SUCH_ID = re.compile(r"woocommerce_rest_\w+_invalid_id")

_Secret = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)]


class NoSuchStatus(PlatformUnavailable):
    pass


class Credentials(Submitted):
    consumer_key: _Secret
    consumer_secret: _Secret
    webhook_secret: _Secret
    # For a host that drops the Authorization header. Its access log then has the keys.
    keys_in_url: bool = False


class _BadParameters(BaseModel):
    status: Incidental[str] = at("data.params.status", default=None)


@dataclass(frozen=True, slots=True)
class ListPage:
    items: list[dict[str, Any]]
    number: int
    pages: int
    total: str | None
    reply: Reply

    @property
    def is_last(self) -> bool:
        """Go by the page count, since a page can be short or empty without being the last."""
        return self.number >= self.pages


class Rest:
    def __init__(
        self,
        settings: WooCommerceSettings,
        http: Connections,
        private: PrivateAddresses,
    ) -> None:
        self._private = private
        self._timeout = settings.timeout_seconds
        self._http = http

    async def page(self, access: Access, path: str, number: int, **query: object) -> ListPage:
        query = {"per_page": PAGE_SIZE, "page": number} | query
        reply = await self.call(access, "GET", path, query)
        if error_code(reply.body) == "rest_invalid_param" and _BadParameters(**reply.body).status:
            raise NoSuchStatus("The shop does not know a status that it was asked for.")
        # An error of a whole list is about no one buyer.
        items = listed(reply, may_quote=not path.startswith("orders/"))
        pages = reply.headers.get("x-wp-totalpages", "")
        if not re.fullmatch(r"[0-9]{1,9}", pages):
            raise PlatformUnavailable("The shop's list came without its X-WP-TotalPages header.")
        if reply.content and not items and number <= int(pages):
            # The shop counted items for this page, so the `[]` was just part of an error's text.
            raise failure(replace(reply, document=None))
        return ListPage(items, number, int(pages), reply.headers.get("x-wp-total"), reply)

    async def every(self, access: Access, path: str, **query: object) -> list[dict[str, Any]]:
        """Return every item of a short list."""
        return [item async for item in self.each(access, path, **query)]

    async def each(
        self, access: Access, path: str, **query: object
    ) -> AsyncIterator[dict[str, Any]]:
        """Yield a list's items. Raise if its length changes, as an item may have been missed."""
        first = page = await self.page(access, path, 1, orderby="id", order="asc", **query)
        while True:
            if page.pages > MAX_PAGES:
                raise EndlessList(f"A list of the shop's has over {MAX_PAGES:,} pages.")
            if page.total != first.total:
                raise PlatformUnavailable("A list of the shop's changed while it was read.")
            for item in page.items:
                yield item
            if page.is_last:
                return
            page = await self.page(
                access, path, page.number + 1, orderby="id", order="asc", **query
            )

    async def one(self, access: Access, path: str, id_: str) -> tuple[dict[str, Any] | None, Reply]:
        """Fetch one item. Return None only on WooCommerce's own 404: a host's proves nothing."""
        reply = await self.call(access, "GET", f"{path}/{id_}", {})
        if reply.status == 404 and is_about_no_such_id(reply.body):
            return None, reply
        if reply.status != 200 or str(reply.body.get("id")) != id_:
            raise failure(reply, may_quote=path != "orders")
        return reply.body, reply

    async def write(self, access: Access, path: str, **fields: object) -> None:
        """Create or update by POST, which WordPress takes for both. Many hosts block PUT."""
        reply = await self.call(access, "POST", path, {}, json=fields)
        if reply.status not in (200, 201) or "id" not in reply.body:
            raise failure(reply)

    async def peek(self, url: str, budget: Budget) -> Reply:
        """Fetch a page of a shop that a seller has named, without any key."""
        await budget.spend(CALL_BUDGET)
        public_only = self._private.refused(from_seller=True)
        return await self._http.exchange(
            "The shop", _PEEK_SECONDS, "GET", url, params=_uncached(), public_only=public_only
        )

    async def call(
        self, access: Access, method: str, path: str, query: dict[str, object], **options: Any
    ) -> Reply:
        """Call a route: a plugin's if the path begins with a slash, or else WooCommerce's own."""
        keys = Credentials(**access.tokens.credentials)
        if method == "GET":
            query = query | _uncached()
        if keys.keys_in_url:
            query = query | keys.model_dump(include={"consumer_key", "consumer_secret"})
        else:
            options["auth"] = (keys.consumer_key, keys.consumer_secret)
        url = f"{access.channel.shop}/wp-json{path if path[0] == '/' else f'/wc/v3/{path}'}"
        await access.budget.spend(CALL_BUDGET)
        # No redirect is followed: the keys go to the shop's own address and no other.
        options |= {"params": query, "headers": {"Cache-Control": "no-cache"}}
        options["public_only"] = self._private.refused(from_seller=access.channel.shop_from_seller)
        reply = await self._http.exchange("The shop", self._timeout, method, url, **options)
        if reply.content:
            reply = replace(reply, document=json_amid(reply.content))
        _raise_if_cached(reply)
        _raise_if_refused(reply, method)
        if 300 <= reply.status < 400:
            why = sites.why_redirected(url, reply.headers.get("location", ""))
            raise PlatformUnavailable(f"The shop answered {reply.status} with a redirect. {why}")
        if reply.status == 200 and reply.document is not None:
            await access.tokens.record_accepted()
        return reply


def is_about_no_such_id(body: object) -> bool:
    return bool(_NO_SUCH_ID.fullmatch(error_code(body)))


def latest_time(reply: Reply) -> datetime:
    """Return the later of our time and the shop's, since the shop's clock dates its changes."""
    return max(reply.asked_at, reply.as_of)


def error_code(body: object) -> str:
    """Return an error's code, which unlike its message is safe to log."""
    code = body.get("code") if isinstance(body, dict) else None
    return code if isinstance(code, str) and re.fullmatch(r"\w{1,80}", code, re.ASCII) else ""


def listed(reply: Reply, *, may_quote: bool = False) -> list[dict[str, Any]]:
    items = as_list(reply.document) if reply.body else reply.document
    if isinstance(items, list) and len(items) > _MOST_ITEMS:
        raise ReplyTooLarge(f"The shop sent a list of over {_MOST_ITEMS:,} items on one page.")
    if reply.status == 200 and isinstance(items, list) and all(isinstance(i, dict) for i in items):
        return items
    raise failure(reply, may_quote=may_quote)


def _uncached() -> dict[str, str]:
    """Make a URL unique, since hosts cache replies by URL whatever Cache-Control says."""
    return {"uncached": secrets.token_hex(8)}


def _raise_if_cached(reply: Reply) -> None:
    """Refuse a reply that is older than its request, from a cache that ignores the query."""
    age, took = reply.headers.get("age", ""), datetime.now(UTC) - reply.asked_at
    if re.fullmatch(r"[0-9]{1,9}", age) and int(age) > took.total_seconds() + 2:
        raise PlatformUnavailable(
            "The shop's host answered from its cache. The seller must have it exclude /wp-json."
        )


def _raise_if_refused(reply: Reply, method: str) -> None:
    """Raise on an auth failure. A firewall's or a plugin's 401 or 403 is left to be retried."""
    if reply.status not in (401, 403) or not _REFUSED_KEY.fullmatch(code := error_code(reply.body)):
        return
    if method != "GET":
        raise AccessDenied(f"The shop's key may not write ({code}).")
    if reply.status == 403:
        raise AccessDenied(f"The user who owns the shop's key may not read this ({code}).")
    raise TokenRefused(
        f"The shop refused its key ({code}). A link to reconnect makes a new one.",
        application=APPLICATION,
    )


def failure(reply: Reply, *, may_quote: bool = False) -> PlatformUnavailable:
    """Describe a failed call. A reply about one order may not be quoted."""
    code, wait = error_code(reply.body), reply.retry_after_seconds
    if reply.document is None:
        what = "something other than JSON, such as an error page"
    else:
        what = code or "something other than what was asked for"
    hint = " Check its address, and that its permalinks are not Plain." * (reply.status == 404)
    message = f"The shop answered {reply.status} with {what}.{hint}"
    if not code or reply.status >= 500:
        return PlatformUnavailable(message, retry_after_seconds=wait)
    words = quoted(reply.body.get("message")) if may_quote else ""
    return UnknownError(message + words, code=code, retry_after_seconds=wait)
