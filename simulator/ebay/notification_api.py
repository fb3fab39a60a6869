"""Serve the Notification API's routes, with the errors that its specification lists."""

import hashlib
import re
import secrets
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import httpx
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from simulator.ebay.exchanges import answered
from simulator.ebay.market import SCOPE, Ebay
from simulator.ebay.notifier import TOPICS
from simulator.ebay.search import ApiError

_BASE = "/commerce/notification/v1"
_PAYLOAD = {"format": "JSON", "schemaVersion": "1.0", "deliveryProtocol": "HTTPS"}

_Handler = Callable[[Request, str | None], Awaitable[Response]]


def routes(ebay: Ebay) -> list[Route]:
    api = _Api(ebay)
    table: list[tuple[str, str, _Handler]] = [
        ("GET", "/public_key/{id}", api.public_key),
        ("GET", "/topic/{id}", api.topic),
        ("GET", "/config", api.config),
        ("PUT", "/config", api.configure),
        ("GET", "/destination", api.destinations),
        ("POST", "/destination", api.put_destination),
        ("PUT", "/destination/{id}", api.put_destination),
        ("GET", "/subscription", api.subscriptions),
        ("POST", "/subscription", api.put_subscription),
        ("PUT", "/subscription/{id}", api.put_subscription),
    ]
    return [
        Route(_BASE + path, answered(ebay, "notifications", handler, _scopes(path)), methods=[verb])
        for verb, path, handler in table
    ]


def _scopes(path: str) -> set[str]:
    return {"", "commerce.notification.subscription"} if "subscription" in path else {""}


class _Api:
    def __init__(self, ebay: Ebay) -> None:
        self._state = ebay.notifier

    async def public_key(self, request: Request, _: str | None) -> Response:
        if not (key := self._state.public_keys.get(request.path_params["id"])):
            raise _error(404, 195001, "The specified key id is invalid.")
        return JSONResponse({"key": key, "algorithm": "ECDSA", "digest": "SHA1"})

    async def topic(self, request: Request, _: str | None) -> Response:
        if not (scope := TOPICS.get(name := request.path_params["id"])):
            raise _error(404, 195002, "The topic id does not exist.")
        needed = f"{SCOPE}/sell.fulfillment.readonly" if scope == "USER" else SCOPE
        return JSONResponse(
            {
                "topicId": name,
                "status": "ENABLED",
                "scope": scope,
                "authorizationScopes": [needed],
                "supportedPayloads": [_PAYLOAD | {"format": ["JSON"], "deprecated": False}],
            }
        )

    async def config(self, _request: Request, _: str | None) -> Response:
        if not self._state.alert_email:
            raise _error(404, 195026, "There is no configuration.")
        return JSONResponse({"alertEmail": self._state.alert_email})

    async def configure(self, request: Request, _: str | None) -> Response:
        if "@" not in (email := (await request.json()).get("alertEmail", "")):
            raise _error(400, 195025, "The email address is not valid.")
        self._state.alert_email = email
        return Response(status_code=204)

    async def destinations(self, request: Request, _: str | None) -> Response:
        return _page(request, "destinations", list(self._state.destinations.values()))

    async def put_destination(self, request: Request, _: str | None) -> Response:
        body, id_ = await request.json(), request.path_params.get("id")
        delivery, known = body.get("deliveryConfig", {}), self._state.destinations
        endpoint, token = delivery.get("endpoint", ""), delivery.get("verificationToken", "")
        if id_ and id_ not in known:
            raise _error(404, 195022, "The destination id is not valid.")
        # eBay takes only public HTTPS. The simulator calls only this machine.
        if httpx.URL(endpoint).host not in ("127.0.0.1", "localhost", "::1"):
            raise _error(400, 195017, "The endpoint is not valid.")
        if not re.fullmatch(r"[\w-]{32,80}", token, re.ASCII):
            raise _error(400, 195019, "The verification token is not valid.")
        if not self._state.alert_email:
            raise _error(409, 195003, "There is no configuration.")
        if any(d["deliveryConfig"]["endpoint"] == endpoint for k, d in known.items() if k != id_):
            raise _error(409, 195021, "A destination has this endpoint.")
        if not await self._meets_challenge(endpoint, token):
            raise _error(409, 195020, "The endpoint failed the challenge.")
        return _stored(request, known, "destinationId", body)

    async def _meets_challenge(self, endpoint: str, token: str) -> bool:
        code = secrets.token_hex(16)
        expected = hashlib.sha256((code + token + endpoint).encode()).hexdigest()
        with suppress(httpx.HTTPError, ValueError):
            if self._state.http:
                reply = await self._state.http.get(endpoint, params={"challenge_code": code})
                is_json = reply.headers.get("content-type") == "application/json"
                return is_json and bool(reply.json() == {"challengeResponse": expected})
        return False

    async def subscriptions(self, request: Request, seller: str | None) -> Response:
        held = self._state.subscriptions.get(seller, {})
        return _page(request, "subscriptions", list(held.values()))

    async def put_subscription(self, request: Request, seller: str | None) -> Response:
        body, id_ = await request.json(), request.path_params.get("id")
        held = self._state.subscriptions.setdefault(seller, {})
        by_id = {each["subscriptionId"]: each for each in held.values()}
        if id_ and id_ not in by_id:
            raise _error(404, 195013, "The subscription id does not exist.")
        topic = by_id[id_]["topicId"] if id_ else body.get("topicId")
        if topic not in TOPICS:
            raise _error(400, 195027, "The topic id is not valid.")
        if body.get("destinationId") not in self._state.destinations:
            raise _error(400, 195007, "The destination id is not valid.")
        if body.get("payload") != _PAYLOAD:
            raise _error(400, 195008, "The payload is not one that the topic supports.")
        if (TOPICS[topic] == "USER") != (seller is not None):
            raise _error(403, 195011, "This token is not authorised for the topic.")
        if not id_ and topic in held:
            raise _error(409, 195012, "The subscription exists.")
        response = _stored(request, by_id, "subscriptionId", body | {"topicId": topic})
        held.update({each["topicId"]: each for each in by_id.values()})
        return response


def _stored(request: Request, by_id: dict[str, Any], id_field: str, body: Any) -> Response:
    id_ = request.path_params.get("id") or str(uuid.uuid4())
    by_id[id_] = body | {id_field: id_}
    if request.method == "PUT":
        return Response(status_code=204)
    return Response(status_code=201, headers={"Location": f"{request.url}/{id_}"})


def _page(request: Request, name: str, items: list[Any]) -> Response:
    start = int(request.query_params.get("continuation_token", 0))
    limit = int(request.query_params.get("limit", 20))
    page = {"href": str(request.url), "total": len(items), "limit": limit}
    if start + limit < len(items):
        page["next"] = str(request.url.include_query_params(continuation_token=start + limit))
    return JSONResponse(page | {name: items[start : start + limit]})


def _error(status: int, error_id: int, message: str) -> ApiError:
    return ApiError(status, error_id, message, "API_NOTIFICATION")
