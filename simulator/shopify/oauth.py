"""Serve Shopify's app installation, consent page and token grants."""

import base64
import hashlib
import hmac
import secrets
import time
from urllib.parse import urlencode, urlsplit

from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.routing import Route

from simulator.consent_page import consent_page
from simulator.shopify.market import Shopify
from simulator.shopify.shop import Shop


def routes(shopify: Shopify) -> list[Route]:
    async def authorize(request: Request) -> Response:
        shop, query = shopify.shop(request.path_params["shop"]), request.query_params
        back, state = query.get("redirect_uri"), query.get("state", "")
        if query.get("client_id") != shopify.client_id or back != shopify.redirect_url:
            return HTMLResponse("The app is not known, or its redirect_uri is not listed.", 400)
        if urlsplit(back).hostname != urlsplit(shopify.app_url).hostname:
            return HTMLResponse(
                "The redirect_uri and application url must have matching hosts", 400
            )
        if "decline" in query:
            return RedirectResponse(
                f"{back}?{urlencode({'error': 'access_denied', 'state': state})}"
            )
        if "agree" not in query:
            page = consent_page("Shopify", query)
            page.headers["X-Frame-Options"] = "DENY"
            return page
        asked = set(query.get("scope", "").split(","))
        shop.codes[code := secrets.token_hex(16)] = shopify.declared_scopes or asked
        return RedirectResponse(f"{back}?{signed(shopify, shop, code=code, state=state)}", 302)

    # These two routes are not Shopify's. They stand for what a merchant does in its app store.
    async def install(request: Request) -> Response:
        shop = shopify.shop(request.path_params["name"])
        framed = {"embedded": "1"} if shopify.embedded else {}
        return RedirectResponse(f"{shopify.app_url}?{signed(shopify, shop, **framed)}", 302)

    async def uninstall(request: Request) -> Response:
        shopify.shop(request.path_params["name"]).uninstall()
        return Response(status_code=204)

    return [
        Route("/stand-in/shops/{name}/install", uninstall, methods=["DELETE"]),
        Route("/stand-in/shops/{name}/install", install),
        Route("/{shop}/admin/oauth/authorize", authorize),
    ]


def signed(shopify: Shopify, shop: Shop, **more: str) -> str:
    admin = f"admin.shopify.com/store/{shop.domain.partition('.')[0]}"
    host = base64.b64encode(admin.encode()).decode().rstrip("=")
    query = {"host": host, "shop": shop.domain, "timestamp": str(int(time.time()))} | more
    message = urlencode(sorted(query.items())).encode()
    signature = hmac.new(shopify.client_secret.encode(), message, hashlib.sha256).hexdigest()
    return urlencode(sorted((query | {"hmac": signature}).items()))


def grant(shopify: Shopify, shop: Shop, form: dict[str, str]) -> Response:
    if form.get("client_id") != shopify.client_id:
        return JSONResponse({"error": "invalid_client"}, 401)
    if form.get("client_secret") != shopify.client_secret:
        return _invalid_request("Missing or invalid client secret", 400)
    if "code" in form:
        if (scopes := shop.codes.pop(form["code"], None)) is None:
            return _invalid_request("The authorization code was not found or was used", 400)
        shop.install(scopes)
        if form.get("expiring") != "1":
            return JSONResponse({"access_token": shop.mint(float("inf")), **_scope(shopify, shop)})
    elif form.get("grant_type") != "client_credentials":
        if not shop.refresh(form.get("refresh_token", "")):
            return _invalid_request("This request requires an active refresh_token", 401)
    elif shop.refresh_token is None:
        return JSONResponse({"error": "app_not_installed"}, 400)
    lifetime = shopify.token_lifetime_seconds
    granted = {"access_token": shop.mint(lifetime), "expires_in": lifetime, **_scope(shopify, shop)}
    if form.get("grant_type") != "client_credentials":
        granted["refresh_token"] = shop.refresh_token
        granted["refresh_token_expires_in"] = shopify.grant_lifetime_seconds
    return JSONResponse(granted)


def _scope(shopify: Shopify, shop: Shop) -> dict[str, object]:
    return {"scope": ",".join(shop.listed_scopes())} if shopify.tells_scopes else {}


def _invalid_request(description: str, status: int) -> Response:
    return JSONResponse({"error": "invalid_request", "error_description": description}, status)
