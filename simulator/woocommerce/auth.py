"""Serve the page at which a shop's owner gives an app a key."""

import re
import secrets
from urllib.parse import unquote, urlsplit

import httpx
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from simulator.consent_page import consent_page
from simulator.woocommerce.shop import Shop, WooCommerce

_REQUIRED = ("app_name", "scope", "user_id", "return_url", "callback_url")


def routes(host: WooCommerce) -> list[Route]:
    async def authorize(request: Request) -> Response:
        shop, query = host.shop(request.path_params["shop"]), request.query_params
        if redirect := unrouted(shop, request):
            return redirect
        if missing := [name for name in _REQUIRED if query.get(name, "0") in ("", "0")]:
            return _error(f"Missing parameter {missing[0]}")
        if query["scope"] not in ("read", "write", "read_write"):
            return _error("Invalid scope")
        # The URLs are decoded once more, and the id is not encoded again between pages.
        back, callback = unquote(query["return_url"]), unquote(query["callback_url"])
        user_id = re.split("[=&]", query["user_id"])[0].replace("+", " ")
        # A real shop makes no exception for this machine.
        if not callback.startswith("https://") and urlsplit(callback).hostname != "127.0.0.1":
            return _error("The callback_url needs to be over SSL")
        if not ("agree" in query or "decline" in query):
            return consent_page("WooCommerce", query)
        if "agree" in query and not await _hand_over(shop, callback, user_id, query["scope"]):
            return _error("The consumer data could not be sent")
        outcome = {"success": int("agree" in query), "user_id": user_id}
        return RedirectResponse(str(httpx.URL(back).copy_merge_params(outcome)), 302)

    # This route is not WooCommerce's. It stands for an owner who revokes every key.
    async def revoke(request: Request) -> Response:
        host.shop(request.path_params["name"]).revoke_keys()
        return Response(status_code=204)

    return [
        Route("/stand-in/shops/{name}/keys", revoke, methods=["DELETE"]),
        Route("/{shop}/wc-auth/v1/authorize", authorize),
    ]


def unrouted(shop: Shop, request: Request) -> Response | None:
    """With plain permalinks, WordPress knows no paths. It adds a slash, and shows its home page."""
    if not shop.has_plain_permalinks:
        return None
    return RedirectResponse(request.url.replace(path=f"{request.url.path}/"), 301)


async def _hand_over(shop: Shop, callback: str, user_id: str, scope: str) -> bool:
    """Post a new key to the callback, and delete it again unless the answer is exactly 200."""
    key, secret = f"ck_{secrets.token_hex(20)}", f"cs_{secrets.token_hex(20)}"
    shop.approved[key] = secret, scope
    body = {
        "key_id": len(shop.approved),
        "user_id": user_id,
        "consumer_key": key,
        "consumer_secret": secret,
        "key_permissions": scope,
    }
    try:
        taken = await shop.host.post_keys(callback, body) == 200
    except httpx.HTTPError:
        taken = False
    if not taken:
        del shop.approved[key]
    return taken


def _error(message: str) -> Response:
    return HTMLResponse(f"<!doctype html><title>Error</title><p>Error: {message}.", 401)
