"""Make signed calls to TikTok's API, for a seller or for one of their shops."""

import hmac
import json
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any, TypeVar

from pydantic import BaseModel

from domain.budgets import Budget
from domain.connections.addresses import below
from domain.connections.tokens import Access
from domain.errors import AccessRevoked, PlatformUnavailable, Throttled
from domain.values import Text
from marketplaces.http import Connections
from marketplaces.renewing import with_token
from marketplaces.tiktok.pacing import HeldBack, Pace
from marketplaces.tiktok.replies import CALL_BUDGET, BadToken, Id, opened, shaped
from marketplaces.tiktok.settings import TikTokSettings
from marketplaces.tiktok.tokens import Tokens

T = TypeVar("T")


class Shop(BaseModel):
    id: Id
    # Names the shop in its calls.
    cipher: Text
    region: Text
    name: Text = ""


class _Shops(BaseModel):
    shops: list[Shop]


@dataclass(frozen=True, slots=True)
class Answer:
    data: dict[str, Any] = field(repr=False)
    asked_at: datetime
    # `asked_at` by TikTok's clock.
    as_of: datetime


def signature(secret: str, path: str, query: Mapping[str, str], body: bytes) -> str:
    named = "".join(name + query[name] for name in sorted(query))
    message = f"{secret}{path}{named}".encode() + body + secret.encode()
    return hmac.digest(secret.encode(), message, "sha256").hex()


class Api:
    def __init__(self, settings: TikTokSettings, http: Connections) -> None:
        self.settings = settings
        self.tokens = Tokens(settings, http)
        self._http = http
        self._paces: dict[str | None, Pace] = defaultdict(
            lambda: Pace(1 / settings.calls_per_second)
        )
        # Each channel's shop, with the token that fetched it.
        self._shops: dict[str, tuple[str, Shop]] = {}

    async def ask(
        self,
        access: Access,
        method: str,
        path: str,
        query: Mapping[str, str] | None = None,
        body: object = None,
        *,
        writes: bool = False,
    ) -> Answer:
        async def call(token: str) -> Answer:
            its = {"shop_cipher": (await self._shop(access, token)).cipher, **(query or {})}
            await pace.wait(2 if writes else 1)
            return await self._call(token, access.budget, method, path, its, body)

        pace = self._paces[access.channel.shop]
        try:
            answer = await self._with_token(access, call)
        except Throttled as error:
            if not isinstance(error, HeldBack):
                error.retry_after_seconds = pace.record_throttled(error.retry_after_seconds)
            raise
        pace.record_served()
        return answer

    async def shop(self, access: Access) -> Shop:
        return await self._with_token(access, partial(self._shop, access))

    async def shops_of(self, token: str, budget: Budget) -> list[Shop]:
        answer = await self._call(token, budget, "GET", "/authorization/202309/shops", {}, None)
        return shaped(_Shops, answer.data).shops

    async def _with_token(self, access: Access, call: Callable[[str], Awaitable[T]]) -> T:
        async def attempt(token: str) -> T | BadToken:
            try:
                return await call(token)
            except BadToken as error:
                return error

        at_hand, renew = self.tokens.at_hand(access), partial(self.tokens.renew, access)
        result = await with_token(at_hand, renew, attempt, lambda it: isinstance(it, BadToken))
        if not isinstance(result, BadToken):
            return result
        if not self.tokens.at_hand(access):
            raise PlatformUnavailable("A new token ran out before it reached TikTok.")
        raise self.tokens.refused(result)

    async def _shop(self, access: Access, token: str) -> Shop:
        asked_with, shop = self._shops.get(access.channel.key, (None, None))
        if shop is None or asked_with != token:
            listed = await self.shops_of(token, access.budget)
            if (
                shop := next((each for each in listed if each.id == access.channel.shop), None)
            ) is None:
                raise AccessRevoked(
                    "The seller's grant does not cover this shop. They must connect it again."
                )
            self._shops[access.channel.key] = token, shop
        return shop

    async def _call(
        self,
        token: str,
        budget: Budget,
        method: str,
        path: str,
        query: Mapping[str, str],
        body: object,
    ) -> Answer:
        key, secret = self.settings.keys
        await budget.spend(CALL_BUDGET)
        # The body is serialized once, so that what is signed is what is sent.
        content = b"" if body is None else json.dumps(body, separators=(",", ":")).encode()
        query = {**query, "app_key": key, "timestamp": str(int(time.time()))}
        reply = await self._http.exchange(
            "TikTok",
            self.settings.timeout_seconds,
            method,
            below(self.settings.api_url, path),
            params={**query, "sign": signature(secret, path, query, content)},
            headers={"x-tts-access-token": token, "Content-Type": "application/json"},
            content=content,
        )
        is_of_one_order = "ids" in query or path.startswith("/fulfillment/")
        return Answer(opened(reply, may_quote=not is_of_one_order), reply.asked_at, reply.as_of)
