"""Serve eBay's consent page, token service and Identity API."""

import base64
import secrets
from datetime import timedelta
from urllib.parse import parse_qsl, urlencode

from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.routing import Route

from simulator.consent_page import consent_page
from simulator.ebay.exchanges import answered, faulty, sent
from simulator.ebay.market import APPLICATION, SCOPE, Ebay, Resource

_CODE_SECONDS = 299
_QUOTAS: dict[str, Resource] = {
    "authorization_code": "consents",
    "client_credentials": "application_tokens",
}
_SIGN_IN = """<label>Seller's name <input name="seller" autofocus></label>"""


def routes(ebay: Ebay) -> list[Route]:
    async def authorize(request: Request) -> Response:
        """Ask for consent. `seller` and `decline` stand for signing in and pressing a button."""
        query = request.query_params
        asked = (query.get("client_id"), query.get("redirect_uri"), query.get("response_type"))
        scopes = query.get("scope", "").split()
        well_formed = scopes and all(scope.startswith(SCOPE) for scope in scopes)
        if asked != (ebay.client_id, ebay.ru_name, "code") or not well_formed:
            return _oauth_error(400, "invalid_request", "the request is not valid")
        back = {"state": query.get("state", "")}
        if "decline" in query:
            back["error"] = "access_denied"
        elif seller := query.get("seller"):
            code = f"v^1.1#i^1#c^1#{secrets.token_urlsafe(24)}+/="
            granted = {scope.removeprefix(SCOPE).removeprefix("/") for scope in scopes}
            ebay.codes[code] = seller, granted, ebay.now() + timedelta(seconds=_CODE_SECONDS)
            back |= {"code": code, "expires_in": str(_CODE_SECONDS)}
        else:
            return consent_page("eBay", query, _SIGN_IN)
        return RedirectResponse(f"{ebay.accepted_url}?{urlencode(back)}", 302)

    async def token(request: Request) -> Response:
        form = dict(parse_qsl((await request.body()).decode()))
        seller = ebay.seller_granting(form.get("refresh_token", ""))
        call, fault = ebay.record(_QUOTAS.get(form.get("grant_type", ""), "token"), seller, {})
        response = await faulty(ebay, request, fault) or _grant(ebay, request, form, seller)
        return await sent(ebay, call, response)

    async def user(_: Request, seller: str | None) -> Response:
        return JSONResponse(ebay.user(seller or "") | {"accountType": "BUSINESS"})

    identity = answered(ebay, "identity", user, {"commerce.identity.readonly"})
    return [
        Route("/oauth2/authorize", authorize),
        Route("/identity/v1/oauth2/token", token, methods=["POST"]),
        Route("/commerce/identity/v1/user/", identity),
    ]


def _grant(ebay: Ebay, request: Request, form: dict[str, str], seller: str | None) -> Response:
    basic = base64.b64encode(f"{ebay.client_id}:{ebay.client_secret}".encode()).decode()
    if request.headers.get("authorization") != f"Basic {basic}":
        return _oauth_error(401, "invalid_client", "client authentication failed")
    more: dict[str, str | int] = {}
    match form.get("grant_type"):
        case "refresh_token":
            if seller is None or ebay.client_id != ebay.tokens_are_of:
                return _oauth_error(400, "invalid_grant", "the refresh token is not valid")
        case "authorization_code":
            consent = ebay.codes.pop(form.get("code", ""), None)
            if not consent or consent[2] < ebay.now() or form.get("redirect_uri") != ebay.ru_name:
                return _oauth_error(400, "invalid_grant", "the grant code is not valid")
            seller, ebay.scopes[consent[0]], _ = consent
            refresh_token = ebay.refresh_token(seller, secrets.randbits(32))
            ebay.consented[seller].append(refresh_token)
            more = {
                "refresh_token": refresh_token,
                "refresh_token_expires_in": ebay.grant_lifetime_seconds,
            }
        case "client_credentials":
            if form.get("scope") != SCOPE:
                return _oauth_error(400, "invalid_scope", "the scope is not valid")
            seller, more = APPLICATION, {"token_type": "Application Access Token"}
        case _:
            return _oauth_error(400, "unsupported_grant_type", "the grant type is not supported")
    token = {"access_token": ebay.mint(seller), "expires_in": ebay.token_lifetime_seconds}
    return JSONResponse(token | {"token_type": "User Access Token"} | more)


def _oauth_error(status: int, error: str, description: str) -> Response:
    return JSONResponse({"error": error, "error_description": description}, status)
