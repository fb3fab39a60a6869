"""Send a query to Shopify's Admin API, and return its whole answer or raise."""

import asyncio
import re
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any

from pydantic import BaseModel, ValidationError

from domain.connections.tokens import Access
from domain.errors import (
    AccessDenied,
    AccessRevoked,
    PageTooSlow,
    PlatformUnavailable,
    TimedOut,
    UnknownError,
)
from marketplaces.fields import Incidental, at
from marketplaces.http import Connections, Reply
from marketplaces.quoting import quoted
from marketplaces.renewing import is_401, with_token
from marketplaces.shopify.pacing import Cost, Pace
from marketplaces.shopify.queries import Query
from marketplaces.shopify.refusals import NotApproved, denied, raise_if_shut, refused, shut
from marketplaces.shopify.settings import ShopifySettings
from marketplaces.shopify.tokens import CALL_BUDGET, Tokens
from network import progress

_MAX_CALLS = 12
_LONGEST_WAIT_SECONDS = 30


class _Error(BaseModel):
    code: str = at("extensions.code", default="")
    message: Incidental[str] = None
    path: list[str | int] | None = None


class _Search(BaseModel):
    warnings: list[Any] | None = None


class _Envelope(BaseModel):
    data: dict[str, Any] | None = None
    errors: list[_Error] | None = None
    cost: Incidental[Cost] = at("extensions.cost", default=None)
    searches: list[_Search] = at("extensions.search", default_factory=list)


@dataclass(frozen=True, slots=True)
class Answer:
    # The value of the query's one root field.
    root: Any = field(repr=False)
    asked_at: datetime
    # The optional fields that the app may not read.
    withheld: frozenset[str]


class Admin:
    def __init__(self, settings: ShopifySettings, http: Connections) -> None:
        self._settings = settings
        self._http = http
        self._tokens = Tokens(settings, http)
        self._paces: dict[tuple[str | None, str | None], Pace] = defaultdict(Pace)
        # If the latest reply was of another version than was asked for, this says so.
        self.retired_version: str | None = None

    async def ask(self, access: Access, query: Query, **variables: object) -> Answer:
        """Run a query, retrying without denied optional fields. Never return partial data."""
        pace = self._paces[access.channel.shop, access.channel.app]
        allowed = set(query.optional) - pace.withheld()
        learnt = False
        for _ in range(_MAX_CALLS):
            size = pace.page_size(query, access.largest_page)
            await _wait(pace.reserve(query, size))
            switches = {name: name in allowed for name in query.optional}
            reply = await self._post(access, query, size, variables | switches)
            envelope = _opened(reply)
            self._note_version(reply)
            if not self._tokens.renewable(access):
                await access.tokens.record_accepted()
            if envelope.cost:
                pace.record_cost(query, size, envelope.cost)
            if not envelope.errors:
                if learnt:
                    pace.withhold(set(query.optional) - allowed)
                return Answer(_root(envelope), reply.asked_at, frozenset(query.optional) - allowed)

            codes = {error.code for error in envelope.errors}
            if "THROTTLED" in codes:
                await _wait(0 if envelope.cost else 1)
            elif "MAX_COST_EXCEEDED" in codes and size and size > 1:
                pace.shrink(query, size)
            elif codes == {"ACCESS_DENIED"}:
                allowed = _still_allowed(allowed, envelope.errors)
                learnt = True
            elif "TIMEOUT" in codes:
                raise _too_slow("Shopify gave up on a query (TIMEOUT).", size)
            elif "SHOP_INACTIVE" in codes:
                raise shut("inactive")
            else:
                raise _failure(envelope.errors[0])
        raise PlatformUnavailable(f"Shopify turned a query away {_MAX_CALLS} times in a row.")

    def withheld(self, access: Access) -> set[str]:
        """Return the optional fields that the app was recently denied."""
        return self._paces[access.channel.shop, access.channel.app].withheld()

    def forget_withheld(self, access: Access) -> None:
        self._paces[access.channel.shop, access.channel.app].forget_withheld()

    def _note_version(self, reply: Reply) -> None:
        asked, served = self._settings.api_version, reply.headers.get("x-shopify-api-version", "")
        self.retired_version = (
            f"Shopify no longer serves API version {asked}, and answers as {served}. "
            "Upgrade Sooner, or change SOONER_SHOPIFY__API_VERSION."
            if served != asked and re.fullmatch(r"\d{4}-\d\d", served)
            else None
        )

    async def _post(
        self, access: Access, query: Query, size: int | None, variables: dict[str, object]
    ) -> Reply:
        paging = {"first": size} if size else {}

        async def call(token: str) -> Reply:
            await access.budget.spend(CALL_BUDGET)
            path = f"/admin/api/{self._settings.api_version}/graphql.json"
            try:
                reply = await self._http.exchange(
                    "Shopify",
                    self._settings.timeout_seconds,
                    "POST",
                    self._settings.url(access.channel.shop, path),
                    json={"query": query.text, "variables": variables | paging},
                    headers={"X-Shopify-Access-Token": token, "Shopify-Search-Query-Debug": "1"},
                )
            except TimedOut as error:
                raise _too_slow(str(error), size) from None
            if reply.status == 504 and not reply.retry_after_seconds:
                raise _too_slow("Shopify answered 504.", size)
            return reply

        renew = partial(self._tokens.renew, access)
        reply = await with_token(self._tokens.at_hand(access), renew, call, is_401)
        if is_401(reply):
            if not self._tokens.at_hand(access):
                raise PlatformUnavailable("A new token ran out before it reached Shopify.")
            application = self._settings.application(access.channel.app)
            raise refused("a token that was just renewed (401)", application)
        return reply


def unexpected() -> PlatformUnavailable:
    return PlatformUnavailable("Shopify answered 200, but not with what was asked for.")


def _failure(error: _Error) -> PlatformUnavailable:
    code = error.code if re.fullmatch(r"\w{1,40}", error.code, re.ASCII) else "no_code"
    if code == "INTERNAL_SERVER_ERROR":
        return PlatformUnavailable(f"Shopify had an error of its own ({code}).")
    # An error without a path is about the query's text, and so cannot quote an order.
    is_of_orders = error.path and re.match("order|fulfillment", str(error.path[0]))
    words = "" if is_of_orders else quoted(error.message)
    return UnknownError(f"Shopify answered with the error {code}.{words}", code=code)


def _too_slow(reason: str, size: int | None) -> TimedOut:
    return PageTooSlow(reason, size=size) if size else TimedOut(reason)


async def _wait(seconds: float) -> None:
    if seconds > _LONGEST_WAIT_SECONDS:
        raise PlatformUnavailable("The shop's cost points are spent.", retry_after_seconds=seconds)
    progress.next_within(seconds)
    await asyncio.sleep(seconds)


def _opened(reply: Reply) -> _Envelope:
    if reply.status == 403 and "non-expiring" in str(reply.body.get("errors")).lower():
        # No setting would fix this, even if it happens to many shops at once.
        raise AccessRevoked(
            "Shopify refused a token that does not expire (403). "
            "The merchant must connect the shop again."
        )
    if reply.status == 403 and isinstance(error := denied([reply.body.get("errors")]), NotApproved):
        raise error
    if reply.status == 403:
        raise AccessDenied("Shopify answered 403: a scope is missing, or the shop is unavailable.")
    raise_if_shut(reply)
    if reply.status != 200:
        raise PlatformUnavailable(
            f"Shopify answered {reply.status}.", retry_after_seconds=reply.retry_after_seconds
        )
    try:
        return _Envelope.model_validate(reply.body)
    except ValidationError:
        raise unexpected() from None


def _root(envelope: _Envelope) -> Any:
    if any(search.warnings for search in envelope.searches):
        # Shopify ignores a filter that it does not know, and lists everything instead.
        raise AccessDenied("Shopify did not accept the search filter.")
    if not envelope.data or len(envelope.data) != 1:
        raise unexpected()
    return next(iter(envelope.data.values()))


def _still_allowed(allowed: set[str], errors: list[_Error]) -> set[str]:
    # The path's first step is the root field, which may share its name with an optional one.
    paths = [error.path or [] for error in errors]
    if not allowed or any(len(path) == 1 for path in paths):
        raise denied(error.message for error in errors)
    # Shopify approves a buyer's name, phone and address separately, so drop only what was denied.
    lost = {next((s for s in reversed(path[1:]) if s in allowed), None) for path in paths} - {None}
    return allowed - lost if lost else set()
