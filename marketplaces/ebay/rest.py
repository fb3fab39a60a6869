"""Call eBay's REST APIs, as a seller or as the application."""

from functools import partial
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel

from domain.budgets import Budget
from domain.connections.tokens import Access
from domain.errors import PlatformUnavailable, QuotaSpent, UnknownError
from marketplaces.ebay.settings import EbaySettings
from marketplaces.ebay.tokens import Tokens
from marketplaces.http import Connections, Reply
from marketplaces.quoting import quoted
from marketplaces.renewing import is_401, with_token

_MISSING_SCOPE = 1100
_QUOTA_SPENT = 2001


class Shape(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)


S = TypeVar("S", bound=Shape)


class Rest:
    def __init__(self, settings: EbaySettings, http: Connections) -> None:
        self.settings = settings
        self.tokens = Tokens(settings, http)
        self._http = http

    async def as_seller(
        self, access: Access, spent_from: str, method: str, url: str, **options: Any
    ) -> Reply:
        call = partial(self.call, access.budget, spent_from, method, url, **options)
        renew = partial(self.tokens.refresh, access)
        return await with_token(self.tokens.cached(access), renew, call, is_401)

    async def as_application(
        self, budget: Budget, spent_from: str, method: str, url: str, **options: Any
    ) -> Reply:
        token = await self.tokens.of_application(budget)
        call = partial(self.call, budget, spent_from, method, url, **options)
        renew = partial(self.tokens.of_application, budget, refused=token)
        return await with_token(token, renew, call, is_401)

    async def call(
        self, budget: Budget, spent_from: str, method: str, url: str, token: str, **options: Any
    ) -> Reply:
        await budget.spend(spent_from)
        timeout, headers = self.settings.timeout_seconds, {"Authorization": f"Bearer {token}"}
        return await self._http.exchange("eBay", timeout, method, url, headers=headers, **options)


def error_id(reply: Reply) -> int | None:
    match reply.body.get("errors"):
        case [{"errorId": int(number)}, *_]:
            return number
    return None


def lacks_scope(reply: Reply) -> bool:
    return reply.status == 403 and error_id(reply) == _MISSING_SCOPE


def raise_if_failed(reply: Reply, *, may_quote: bool = False) -> None:
    """Raise if the call failed. eBay has been seen to send errors with a 200."""
    errors, number = reply.body.get("errors"), error_id(reply)
    if reply.status in (200, 201, 204) and not errors:
        return
    detail = f" with error {number}" if number else " with errors" if errors else ""
    message, wait = f"eBay answered {reply.status}{detail}.", reply.retry_after_seconds
    if number and number != _QUOTA_SPENT and reply.status < 500:
        words = quoted(reply.body["errors"][0].get("message")) if may_quote else ""
        raise UnknownError(message + words, code=number, retry_after_seconds=wait)
    spent = reply.status == 429 and number == _QUOTA_SPENT
    raise (QuotaSpent if spent else PlatformUnavailable)(message, retry_after_seconds=wait)


def read(reply: Reply, shape: type[S], *, may_quote: bool = False) -> S:
    raise_if_failed(reply, may_quote=may_quote)
    try:
        if reply.body:
            return shape.model_validate(reply.body)
    except ValidationError:
        pass
    raise PlatformUnavailable(f"eBay answered {reply.status}, but not with what was asked for.")
