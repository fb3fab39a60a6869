"""Manage the Notification API's destination, its challenge, and the subscriptions to it."""

import asyncio
import hashlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar
from urllib.parse import quote

import httpx
from pydantic import Field, HttpUrl

from domain.budgets import Budget
from domain.connections.accounts import Account, Push
from domain.connections.tokens import Access
from domain.errors import InvalidInput, Misconfigured, PlatformUnavailable
from marketplaces.ebay import budgets
from marketplaces.ebay.consent import EbayConsent
from marketplaces.ebay.notifications import DELETION, ORDER_CONFIRMATION, TOPICS
from marketplaces.ebay.rest import Rest, Shape, error_id, raise_if_failed, read
from marketplaces.ebay.tokens import OFF
from marketplaces.fields import at
from marketplaces.http import Reply, webhook_url

_ENABLED = "ENABLED"
_ALREADY_SUBSCRIBED = 195012
_CHALLENGE_FAILED = 195020
_MOST_PAGES = 20
_KEEP_SECONDS = 300

# It takes a method, a path under the API's base, and httpx's options.
_Call = Callable[..., Awaitable[Reply]]


class _Payload(Shape):
    schema_version: str
    deprecated: bool | None = None


class _Topic(Shape):
    topic_id: str
    scope: str | None = None
    authorization_scopes: list[str] = Field(default_factory=list)
    supported_payloads: list[_Payload] = Field(min_length=1)

    @property
    def of_each_seller(self) -> bool:
        return self.scope == "USER" if self.scope else self.topic_id == ORDER_CONFIRMATION

    @property
    def payload(self) -> dict[str, str]:
        version = min(self.supported_payloads, key=lambda p: bool(p.deprecated)).schema_version
        return {"format": "JSON", "schemaVersion": version, "deliveryProtocol": "HTTPS"}


class _Destination(Shape):
    destination_id: str
    status: str | None = None
    endpoint: str | None = at("deliveryConfig.endpoint", default=None)


class _Subscription(Shape):
    subscription_id: str
    topic_id: str
    status: str | None = None
    destination_id: str | None = None


S = TypeVar("S", bound=Shape)


class _Page(Shape, Generic[S]):
    items: list[S] = at("destinations", "subscriptions", default=[])
    next: str | None = None


@dataclass(frozen=True, slots=True)
class _Target:
    destination_id: str
    topics: list[_Topic]


class EbayPush:
    def __init__(self, rest: Rest, consent: EbayConsent, public_url: HttpUrl | None) -> None:
        self._rest, self._consent, settings = rest, consent, rest.settings
        self._endpoint = webhook_url(public_url or "", "ebay")
        self._token = settings.verification_token and settings.verification_token.get_secret_value()
        self._lacking = None
        if not (self._token and public_url):
            self._lacking = "Set SOONER_EBAY__VERIFICATION_TOKEN and SOONER_PUBLIC_URL."
        self.why_off = self._lacking if settings.application else OFF
        self._target: _Target | None = None
        self._target_until = 0.0
        self._finding = asyncio.Lock()

    def answer_challenge(self, query: Mapping[str, str]) -> dict[str, str]:
        """Answer eBay's challenge. This needs no keyset: eBay activates one only afterwards."""
        if self._lacking:
            raise Misconfigured(self._lacking)
        if not (code := query.get("challenge_code")):
            raise InvalidInput("is required", field="challenge_code")
        text = f"{code}{self._token}{self._endpoint}"
        return {"challengeResponse": hashlib.sha256(text.encode()).hexdigest()}

    async def identify(self, access: Access) -> Account | None:
        return await self._consent.identify(access)

    async def set_up(self, budget: Budget, email: str | None, *, move: bool) -> AsyncIterator[str]:
        call = self._as(self._rest.as_application, budget)
        await _configure(call, email)
        await self._put_destination(call)
        if (target := await self._find_target(call)) is None:
            raise PlatformUnavailable("eBay took the destination, but does not list it as enabled.")
        yield f"The destination is {self._endpoint}"
        existing = await _listed(call, "/subscription", _Subscription)
        for topic in target.topics:
            if not topic.of_each_seller:
                push = await _subscribe(call, topic, target, existing or [], move)
                yield f"{topic.topic_id}: {_MESSAGES[push]}"
            elif unasked := set(topic.authorization_scopes) - set(self._rest.settings.scope_urls):
                yield (
                    f"{topic.topic_id}: eBay also names the scope {' '.join(sorted(unasked))}. "
                    "If sellers cannot be subscribed, add it to SOONER_EBAY__SCOPES."
                )
        yield f"Also enter that URL and the token in eBay's developer portal, for {DELETION}."

    async def subscribe(self, access: Access, *, move: bool) -> Push:
        async with self._finding:
            may_be_new = self._target is None and access.channel.push is None
            if may_be_new or self._target_until < time.monotonic():
                await self._find_target(self._as(self._rest.as_application, access.budget))
        if self._target is None and access.channel.push is Push.READY:
            return Push.READY
        target, call = self._target, self._as(self._rest.as_seller, access)
        if (existing := await _listed(call, "/subscription", _Subscription)) is None:
            return Push.NO_SCOPE
        if target is None:
            return Push.READY
        outcomes = {
            topic.topic_id: await _subscribe(call, topic, target, existing, move)
            for topic in target.topics
            if topic.of_each_seller
        }
        return outcomes.get(ORDER_CONFIRMATION, Push.SUBSCRIBED)

    def _as(self, caller: _Call, who: Access | Budget) -> _Call:
        call = partial(caller, who, budgets.NOTIFICATIONS)
        base = self._rest.settings.url("/commerce/notification/v1")
        return lambda method, path, **options: call(method, base + path, **options)

    async def _find_destination(self, call: _Call) -> _Destination | None:
        found = await _listed(call, "/destination", _Destination) or []
        return next((each for each in found if each.endpoint == self._endpoint), None)

    async def _put_destination(self, call: _Call) -> None:
        """Create or update the destination, which sends a new token and revives one marked down."""
        known = await self._find_destination(call)
        delivery = {"endpoint": self._endpoint, "verificationToken": self._token}
        body = {"name": "Sooner", "status": _ENABLED, "deliveryConfig": delivery}
        if known:
            reply = await call("PUT", f"/destination/{_segment(known.destination_id)}", json=body)
        else:
            reply = await call("POST", "/destination", json=body)
        if error_id(reply) == _CHALLENGE_FAILED:
            raise Misconfigured(
                f"eBay's challenge of {self._endpoint} failed. Sooner must be serving there, over "
                "HTTPS and without a redirect, with this same SOONER_EBAY__VERIFICATION_TOKEN."
            )
        raise_if_failed(reply)

    async def _find_target(self, call: _Call) -> _Target | None:
        destination, target = await self._find_destination(call), None
        if destination and destination.status == _ENABLED:
            replies = [await call("GET", f"/topic/{name}") for name in TOPICS]
            if replies[0].status == 404:
                raise Misconfigured(f"eBay does not offer {ORDER_CONFIRMATION} to this keyset.")
            topics = [read(reply, _Topic) for reply in replies if reply.status != 404]
            target = _Target(destination.destination_id, topics)
        self._target, self._target_until = target, time.monotonic() + _KEEP_SECONDS
        return target


_MESSAGES = {
    Push.SUBSCRIBED: "subscribed",
    Push.NO_SCOPE: "eBay does not let this keyset subscribe through the API",
    Push.ELSEWHERE: "it goes to another destination, which --move changes",
}


async def _configure(call: _Call, email: str | None) -> None:
    reply = await (
        call("PUT", "/config", json={"alertEmail": email}) if email else call("GET", "/config")
    )
    if reply.status in (400, 404):
        raise InvalidInput("eBay needs an address to send its alerts to", field="--email")
    raise_if_failed(reply)


async def _subscribe(
    call: _Call, topic: _Topic, target: _Target, existing: list[_Subscription], move: bool
) -> Push:
    body = {"status": _ENABLED, "destinationId": target.destination_id, "payload": topic.payload}
    known = next((each for each in existing if each.topic_id == topic.topic_id), None)
    if known is None:
        reply = await call("POST", "/subscription", json={"topicId": topic.topic_id, **body})
    elif (known.destination_id, known.status) == (target.destination_id, _ENABLED):
        return Push.SUBSCRIBED
    elif known.destination_id == target.destination_id or move:
        reply = await call("PUT", f"/subscription/{_segment(known.subscription_id)}", json=body)
    else:
        return Push.ELSEWHERE
    if reply.status == 403:
        return Push.NO_SCOPE
    # A poll and the CLI command may both have found no subscription, and both created one.
    if error_id(reply) != _ALREADY_SUBSCRIBED:
        raise_if_failed(reply)
    return Push.SUBSCRIBED


async def _listed(call: _Call, path: str, shape: type[S]) -> list[S] | None:
    """Return every item of a list, or None if the token may not read it."""
    found: list[S] = []
    query = {"limit": "100"}
    for _ in range(_MOST_PAGES):
        reply = await call("GET", path, params=query)
        if reply.status == 403:
            return None
        page = read(reply, _Page[shape])  # type: ignore[valid-type]
        found += page.items
        if not page.next:
            return found
        # The link is not followed: a token goes to the configured host and no other.
        query["continuation_token"] = httpx.URL(page.next).params.get("continuation_token", "")
    raise PlatformUnavailable(f"eBay's list ran past {_MOST_PAGES} pages.")


def _segment(id_: str) -> str:
    return quote(id_, safe="")
