"""Serve the TikTok Shop simulator over HTTP: its consent page, token service and signed API."""

import asyncio
import hmac
import json
import re
import secrets
import time
from collections.abc import Awaitable, Callable, Collection
from email.utils import formatdate
from urllib.parse import urlencode

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.routing import Route

from simulator.consent_page import consent_page
from simulator.tiktok import api, by_hand, product_api
from simulator.tiktok.api import Asked, Json
from simulator.tiktok.errors import INVALID, ApiError
from simulator.tiktok.market import Call, Seller, Shop, TikTok
from simulator.tiktok.orders import now

_SIGN_IN = """<label>Seller's name <input name="seller" autofocus></label>"""
_SIGNING = {"app_key", "timestamp", "sign"}
_Handler = Callable[[Request, Call], Awaitable[Json]]


def create_app(tiktok: TikTok) -> Starlette:
    async def authorize(request: Request) -> Response:
        query = request.query_params
        back = {"app_key": tiktok.app_key, "state": query.get("state", "")}
        if query.get("service_id") != tiktok.service_id:
            return HTMLResponse("There is no such service.", 404)
        if "decline" in query:
            back |= {"code": "null", "error": tiktok.declines_with}
        elif name := query.get("seller"):
            back["code"] = f"ttc_{secrets.token_hex(8)}"
            tiktok.codes[back["code"]] = tiktok.sellers.get(name) or tiktok.shop(name).seller
        else:
            return consent_page("TikTok Shop", query, _SIGN_IN)
        return RedirectResponse(f"{tiktok.redirect_url}?{urlencode(back)}", 302)

    async def first_token(_: Request, call: Call) -> Json:
        _check_keys(tiktok, call, "authorized_code", "auth_code")
        if (seller := tiktok.codes.pop(call.query.get("auth_code", ""), None)) is None:
            raise ApiError(36004004)
        seller.scopes = seller.scopes if tiktok.scopes is None else set(tiktok.scopes)
        return tiktok.grant(seller)

    async def next_token(_: Request, call: Call) -> Json:
        _check_keys(tiktok, call, "refresh_token", "refresh_token")
        given = call.query.get("refresh_token", "")
        for seller in tiktok.sellers.values():
            if given in seller.refresh_tokens:
                if seller.granted_until <= now():
                    raise ApiError(36004001)
                if tiktok.rotates_refresh_tokens:
                    seller.refresh_tokens.remove(given)
                return tiktok.grant(seller)
        raise ApiError(36004005)

    async def shops(request: Request, call: Call) -> Json:
        seller = await _signed_in(tiktok, request, call, ())
        _check_scope(seller, api.AUTHORIZATION)
        kind = "LOCAL" if len(seller.shops) == 1 else "CROSS_BORDER"
        names = ("id", "cipher", "name", "region")
        return {
            "shops": [
                {n: getattr(s, n) for n in names} | {"seller_type": kind} for s in seller.shops
            ]
        }

    def of_a_shop(act: Callable[[Asked], Json], scope: str, takes: Collection[str]) -> _Handler:
        async def handle(request: Request, call: Call) -> Json:
            seller = await _signed_in(tiktok, request, call, {"shop_cipher", *takes})
            shop = _shop(tiktok, seller, call)
            _check_scope(seller, scope)
            if (fault := shop.faults.popleft() if shop.faults else None) is not None:
                raise fault if isinstance(fault, ApiError) else _Rubbish(fault)
            data = act(
                Asked(
                    shop, next(iter(request.path_params.values()), ""), call.query, call.body or {}
                )
            )
            if shop.lost_replies and re.search("/(packages|ship|update)$", call.route):
                shop.lost_replies -= 1
                raise ApiError(36009007)
            return data

        return handle

    def route(method: str, path: str, handle: _Handler) -> Route:
        async def serve(request: Request) -> Response:
            body = json.loads(await request.body() or "null")
            tiktok.calls.append(call := Call(None, method, path, dict(request.query_params), body))
            status, headers = 200, {"Date": formatdate(usegmt=True)}
            try:
                call.reply = {"code": 0, "message": "Success", "data": await handle(request, call)}
            except ApiError as error:
                status, call.reply = error.status, error.body() | {"data": None}
            except _Rubbish as rubbish:
                [call.reply] = rubbish.args
            if tiktok.before_reply:
                await tiktok.before_reply(call)
            await asyncio.sleep(tiktok.latency_seconds)
            return JSONResponse(call.reply, status, headers)

        return Route(path, serve, methods=[method])

    return Starlette(
        routes=[
            *by_hand.routes(tiktok),
            Route("/open/authorize", authorize),
            route("GET", "/api/v2/token/get", first_token),
            route("GET", "/api/v2/token/refresh", next_token),
            route("GET", "/authorization/202309/shops", shops),
            *(
                route(method, path, of_a_shop(act, scope, takes))
                for method, path, act, scope, takes in (*api.ROUTES, *product_api.ROUTES)
            ),
        ]
    )


class _Rubbish(Exception):
    pass


def _check_scope(seller: Seller, scope: str) -> None:
    if scope not in seller.scopes:
        raise ApiError(105005, status=401)


def _check_keys(tiktok: TikTok, call: Call, grant_type: str, given: str) -> None:
    query = call.query
    if (query.get("app_key"), query.get("app_secret")) != (tiktok.app_key, tiktok.app_secret):
        raise ApiError(INVALID, "invalid app_key or app_secret")
    if (
        query.keys() != {"app_key", "app_secret", "grant_type", given}
        or query["grant_type"] != grant_type
    ):
        raise ApiError(INVALID, "invalid params")


async def _signed_in(
    tiktok: TikTok, request: Request, call: Call, takes: Collection[str]
) -> Seller:
    query, secret = call.query, tiktok.app_secret.encode()
    if query.get("app_key") != tiktok.app_key:
        raise ApiError(INVALID, "Invalid app_key", 400)
    if not -30 <= now() - int(query.get("timestamp", 0)) <= 300:
        raise ApiError(INVALID, "Invalid timestamp", 400)
    signed = [call.route.format_map(request.path_params)]
    signed += [
        name + value
        for name, value in sorted(query.items())
        if name not in ("sign", "access_token")
    ]
    message = secret + "".join(signed).encode() + await request.body() + secret
    if query.get("sign") != hmac.new(secret, message, "sha256").hexdigest():
        raise ApiError(106001, status=401)
    # This is stricter than the real TikTok, which would ignore a misspelt name.
    if unknown := {*query, *(call.body or ())} - _SIGNING - set(takes):
        raise ApiError(INVALID, f"Unexpected parameter {unknown.pop()}", 400)
    if request.headers.get("content-type") != "application/json":
        raise ApiError(INVALID, "Invalid content type", 400)
    seller, until = tiktok.access_tokens.get(
        request.headers.get("x-tts-access-token", ""), (None, 0)
    )
    if seller is None:
        raise ApiError(INVALID, "Invalid x-tts-access-token", 401)
    if until <= now():
        raise ApiError(105002)
    return seller


def _shop(tiktok: TikTok, seller: Seller, call: Call) -> Shop:
    if "shop_cipher" not in call.query:
        raise ApiError(106013, status=400)
    shop = next((each for each in seller.shops if each.cipher == call.query["shop_cipher"]), None)
    if shop is None:
        raise ApiError(101000)
    call.shop = shop.name
    if most := shop.calls_per_second:
        lately = [
            c for c in tiktok.calls[-100:] if c.shop == shop.name and time.monotonic() - c.at < 1
        ]
        if len(lately) > most:
            raise ApiError(36009002, status=429)
    return shop
