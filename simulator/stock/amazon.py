"""Simulate Amazon's Creators API: its token service and getItems."""

import json
import secrets
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from simulator.stock.serving import sent, stocking_route
from simulator.stock.shelves import Call, Listing, Shelves, record_answer


@dataclass
class Amazon(Shelves):
    client_id: str = "stand-in-amazon"
    client_secret: str = "stand-in-amazon-secret"
    partner_tag: str = "stand-in-22"
    calls_per_day: int = 8640
    # Each token, with what must follow it in the Authorization header.
    tokens: dict[str, str] = field(default_factory=dict)


def create_app(amazon: Amazon) -> Starlette:
    async def token(request: Request) -> Response:
        body, older = await request.body(), "json" not in request.headers["content-type"]
        given = dict(parse_qsl(body.decode())) if older else json.loads(body)
        if given != {
            "grant_type": "client_credentials",
            "client_id": amazon.client_id,
            "client_secret": amazon.client_secret,
            "scope": "creatorsapi/default" if older else "creatorsapi::default",
        }:
            return JSONResponse({"error": "invalid_client"}, 401)
        amazon.tokens[value := secrets.token_hex(12)] = ", Version 2.3" if older else ""
        return JSONResponse({"access_token": value, "expires_in": 3600})

    async def get_items(request: Request) -> Response:
        call, fault = amazon.record(await request.json())
        if len(amazon.calls) > amazon.calls_per_day:
            fault = 429
        response = _error_reply(amazon, request, call, fault) or JSONResponse(
            fault or _items(amazon, call)
        )
        return await sent(amazon, call, response)

    return Starlette(
        routes=[
            Route("/auth/o2/token", token, methods=["POST"]),
            Route("/catalog/v1/getItems", get_items, methods=["POST"]),
            stocking_route(amazon),
        ]
    )


def _error_reply(amazon: Amazon, request: Request, call: Call, fault: object) -> Response | None:
    bearers = [f"Bearer {value}{suffix}" for value, suffix in amazon.tokens.items()]
    if request.headers.get("authorization") not in bearers:
        return _error(401, "TokenExpired")
    if call.asked.get("partnerTag") != amazon.partner_tag:
        return _error(400, "InvalidPartnerTag")
    in_japan = request.headers.get("x-marketplace") == "www.amazon.co.jp"
    if not (in_japan and 1 <= len(call.asked.get("itemIds", ())) <= 10):
        return _error(400, "FieldValidationFailed")
    if isinstance(fault, int):
        return _error(fault, "AssociateNotEligible" if fault == 403 else "Other")
    return None


def _items(amazon: Amazon, call: Call) -> dict[str, Any]:
    asked = call.asked["itemIds"]
    # The order of the request is not promised.
    found = [amazon.listings[code] for code in reversed(asked) if code in amazon.listings]
    record_answer(call, found)
    resources = call.asked.get("resources", [])
    body: dict[str, Any] = {"itemsResult": {"items": [_item(it, resources) for it in found]}}
    if unknown := len(asked) - len(found):
        body["errors"] = [{"code": "ItemNotAccessible", "message": "No such item."}] * unknown
    return body


def _item(listing: Listing, resources: list[str]) -> dict[str, Any]:
    item: dict[str, Any] = {
        "asin": listing.code,
        "detailPageURL": f"https://amazon.example/dp/{listing.code}",
    }
    if "itemInfo.title" in resources:
        item["itemInfo"] = {"title": {"displayValue": listing.title}}
    offer = {
        "availability": {"type": "IN_STOCK"},
        "price": {"money": {"amount": float(listing.price), "currency": "JPY"}},
        "condition": {"value": "New"},
    }
    if listing.in_stock:
        asked = {k: v for k, v in offer.items() if f"offersV2.listings.{k}" in resources}
        item["offersV2"] = {"listings": [asked]}
    return item


def _error(status: int, reason: str) -> Response:
    return JSONResponse({"type": "Exception", "message": "Not served.", "reason": reason}, status)
