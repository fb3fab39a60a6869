"""Call Rakuten's Ichiba and Books searches, which share one application id and so one budget."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any

from pydantic import ValidationError

from domain.budgets import GapLimit
from domain.connections.addresses import below
from domain.errors import InvalidInput, Misconfigured, PlatformUnavailable, QuotaSpent
from domain.monitors import Lookup, Offer, RateLimiter, SourceTerms
from marketplaces.http import Connections, Reply
from marketplaces.offers import trace_sending
from marketplaces.rakuten.settings import RakutenSettings

_PAGE_SIZE = 30
# Rakuten's error for an API version that it has retired.
_NO_SUCH_VERSION = "API Configuration not found"
_SETTINGS_AT_FAULT = {
    "Invalid Access Key": "Check SOONER_RAKUTEN__ACCESS_KEY.",
    "applicationId": "Check SOONER_RAKUTEN__APPLICATION_ID.",
    "REFERRER": "Set SOONER_RAKUTEN__ORIGIN to a site that is registered for the app.",
    "CLIENT_IP": "Register this machine's outbound address for the app.",
}


class RakutenSearch:
    terms = SourceTerms("Supported by Rakuten Developers", keep_prices=timedelta(hours=24))
    counted = ()
    codes_a_call = 1
    codes_a_search = _PAGE_SIZE
    _version_setting: str

    def __init__(self, settings: RakutenSettings, http: Connections) -> None:
        self._settings = settings
        self._http = http
        self.limit = GapLimit(
            "rakuten", settings.call_gap_seconds, settings.batch_wait_limit_seconds
        )

    @property
    def why_off(self) -> str | None:
        if self._settings.application_id and self._settings.access_key:
            return None
        return "Rakuten is off. Set SOONER_RAKUTEN__APPLICATION_ID and ACCESS_KEY."

    async def _ask(
        self,
        limiter: RateLimiter,
        path: str,
        query: dict[str, str | int],
        read: Callable[[Any], tuple[str, Offer]],
    ) -> Lookup:
        settings = self._settings
        if self.why_off or settings.access_key is None:
            raise Misconfigured(self.why_off)
        # The key goes in a header, which keeps it out of any proxy's log of URLs.
        headers = {"accessKey": settings.access_key.get_secret_value()}
        if site := settings.origin:
            origin = str(site).removesuffix(site.path or "")
            headers |= {"Origin": origin, "Referer": str(site)}
        common = {"applicationId": settings.application_id, "formatVersion": 2, "hits": _PAGE_SIZE}
        booked = await limiter.take(until_sent=True)
        reply = await self._http.exchange(
            "Rakuten",
            settings.timeout_seconds,
            "GET",
            below(settings.api_url, path),
            params=query | common,
            headers=headers,
            extensions=trace_sending(limiter, booked),
        )
        if reply.body.get("error_description") == _NO_SUCH_VERSION:
            raise Misconfigured(
                "Rakuten does not serve this version of its API. "
                f"Set SOONER_RAKUTEN__{self._version_setting} to the current one."
            )
        offers = {}
        for item in _items(reply):
            # An unreadable item is skipped, so that the others are still read.
            with suppress(ValidationError):
                code, offer = read(item)
                offers[code] = offer
        pages = reply.body.get("pageCount")
        return Lookup(offers, more=isinstance(pages, int) and pages > int(query.get("page", 1)))


def _items(reply: Reply) -> list[Any]:
    body = reply.body
    if reply.status == 404 and body.get("error") == "not_found":
        return []
    if reply.status != 200 or "error" in body or "errors" in body:
        raise _failure(reply)
    # With no match, the list itself can be missing.
    items = body.get("Items", body.get("items", [] if body.get("count") == 0 else None))
    if not isinstance(items, list):
        raise PlatformUnavailable("Rakuten answered 200, but not with a list of items.")
    return [i.get("Item", i.get("item", i)) if isinstance(i, dict) else i for i in items]


def _failure(reply: Reply) -> Exception:
    answered = f"Rakuten answered {reply.status}."
    said = f"{reply.body.get('error_description', '')} {reply.body.get('errors', '')}"
    if reply.status == 429:
        return QuotaSpent(answered, retry_after_seconds=reply.retry_after_seconds)
    for sign, advice in _SETTINGS_AT_FAULT.items():
        if sign in said and reply.status in (400, 401, 403):
            return Misconfigured(f"{answered} {advice}")
    if reply.status in (401, 403, 404):
        return Misconfigured(f"{answered} Check the SOONER_RAKUTEN__ settings.")
    if reply.status == 400 and (name := re.search("itemCode|isbnjan|keyword|shopCode", said)):
        return InvalidInput(f"Rakuten refused the {name[0]}.")
    return PlatformUnavailable(answered, retry_after_seconds=reply.retry_after_seconds)
