"""Look up offers on amazon.co.jp with the Creators API's getItems."""

import asyncio
import re
import time
from collections.abc import Sequence
from datetime import timedelta
from functools import partial
from zoneinfo import ZoneInfo

from pydantic import BaseModel, Field, ValidationError

from domain.budgets import DailyLimit, GapLimit
from domain.connections.addresses import below
from domain.errors import InvalidInput, Misconfigured, PlatformUnavailable, QuotaSpent
from domain.monitors import Lookup, RateLimiter, SourceTerms
from domain.values import DAY_SECONDS
from marketplaces.amazon.items import RESOURCES, read_offers
from marketplaces.amazon.settings import AmazonSettings
from marketplaces.http import Connections, Reply
from marketplaces.offers import trace_sending
from marketplaces.renewing import is_401, with_token

TOKEN_BUDGET = "amazon_tokens"


class _Grant(BaseModel):
    access_token: str = Field(pattern=r"^[!-~]+$")
    expires_in: float = Field(3600, gt=0)


class Amazon:
    terms = SourceTerms(
        "From Amazon.co.jp, by an Amazon Associate.",
        keep_prices=timedelta(hours=1),
        keeps_titles=False,
    )
    counted = (DailyLimit(TOKEN_BUDGET, None, ZoneInfo("UTC")),)
    codes_a_call = 10
    searches = None

    def __init__(self, settings: AmazonSettings, http: Connections) -> None:
        self._settings = settings
        self._http = http
        self._token, self._token_until = "", 0.0
        self._renewing = asyncio.Lock()
        # Calls that are spread evenly cannot spend the day's quota before its end.
        gap = max(settings.call_gap_seconds, DAY_SECONDS / settings.calls_per_day)
        self.limit = GapLimit("amazon", gap, settings.batch_wait_limit_seconds)

    @property
    def why_off(self) -> str | None:
        settings = self._settings
        if settings.client_id and settings.client_secret and settings.partner_tag:
            return None
        return "Amazon is off. Set SOONER_AMAZON__CLIENT_ID, CLIENT_SECRET and PARTNER_TAG."

    def normal_code(self, code: str) -> str:
        if not re.fullmatch(r"[A-Za-z0-9]{10}", code):
            raise ValueError("must be an ASIN of 10 letters and digits")
        return code.upper()

    async def look_up(self, limiter: RateLimiter, codes: Sequence[str]) -> Lookup:
        token, renew = (
            await self._access_token(limiter),
            partial(self._access_token, limiter, anew=True),
        )
        reply = await with_token(token, renew, partial(self._get_items, limiter, codes), is_401)
        if reply.status != 200:
            raise _failure(reply)
        return Lookup(read_offers(reply.body))

    async def _get_items(self, limiter: RateLimiter, codes: Sequence[str], token: str) -> Reply:
        settings = self._settings
        version = ", Version 2.3" if settings.credential_version == "2.3" else ""
        booked = await limiter.take(until_sent=True)
        return await self._http.exchange(
            "Amazon",
            settings.timeout_seconds,
            "POST",
            below(settings.api_url, "/catalog/v1/getItems"),
            json={
                "partnerTag": settings.partner_tag,
                "itemIds": list(codes),
                "condition": "New",
                "resources": RESOURCES,
            },
            headers={
                "Authorization": f"Bearer {token}{version}",
                "x-marketplace": "www.amazon.co.jp",
            },
            extensions=trace_sending(limiter, booked),
        )

    async def _access_token(self, limiter: RateLimiter, *, anew: bool = False) -> str:
        async with self._renewing:
            if anew or time.monotonic() >= self._token_until:
                grant = await self._grant(limiter)
                self._token = grant.access_token
                self._token_until = time.monotonic() + grant.expires_in * 0.9
            return self._token

    async def _grant(self, limiter: RateLimiter) -> _Grant:
        settings = self._settings
        if self.why_off or settings.client_secret is None:
            raise Misconfigured(self.why_off)
        older = settings.credential_version == "2.3"
        fields = {
            "grant_type": "client_credentials",
            "client_id": settings.client_id,
            "client_secret": settings.client_secret.get_secret_value(),
            "scope": "creatorsapi/default" if older else "creatorsapi::default",
        }
        await limiter.count(TOKEN_BUDGET)
        reply = await self._http.exchange(
            "Amazon's token service",
            settings.timeout_seconds,
            "POST",
            settings.token_endpoint,
            data=fields if older else None,
            json=None if older else fields,
        )
        if reply.status in (400, 401):
            raise Misconfigured("Amazon refused SOONER_AMAZON__CLIENT_ID and CLIENT_SECRET.")
        try:
            return _Grant.model_validate(reply.body if reply.status == 200 else {})
        except ValidationError:
            raise PlatformUnavailable(
                f"Amazon's token service answered {reply.status} and gave no token.",
                retry_after_seconds=reply.retry_after_seconds,
            ) from None


def _failure(reply: Reply) -> Exception:
    reason = str(reply.body.get("reason"))
    named = f" ({reason})" if re.fullmatch(r"[A-Z]\w{4,40}", reason) else ""
    answered = f"Amazon answered {reply.status}{named}."
    if reply.status == 429:
        return QuotaSpent(answered, retry_after_seconds=reply.retry_after_seconds)
    if reply.status in (401, 403) or reason in ("InvalidPartnerTag", "InvalidAssociate"):
        return Misconfigured(f"{answered} Check the account and the SOONER_AMAZON__ settings.")
    if reply.status in (400, 404):
        return InvalidInput(answered)
    return PlatformUnavailable(answered, retry_after_seconds=reply.retry_after_seconds)
