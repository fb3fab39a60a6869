"""Render records as pages. Every value is escaped, and no page may run a script."""

import json
import re
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache, partial
from typing import Any
from urllib.parse import quote, urlencode

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.routing import APIRoute
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from domain.errors import SoonerError
from domain.polling.stretching import ALL_BUT_SPENT
from domain.reporting.story import when
from domain.shipping import accepting
from domain.shipping.records import Shipment, ShipmentsReason, ShipmentState
from domain.values import duration
from domain.work import ChannelRef, names, wakeups
from network.urls import order_path, path
from web.context import Backend, backend_of
from web.dashboard import notices, sessions
from web.dashboard.answers import rows_of
from web.dashboard.notices import Notice
from web.errors import status_of

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; "
        "base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

# ISO 4217 gives these no minor unit.
_WHOLE = {"CLP", "ISK", "JPY", "KRW", "PYG", "UGX", "VND", "XAF", "XOF", "XPF"}


def page_router(*dependencies: Any) -> APIRouter:
    return APIRouter(route_class=_PageRoute, include_in_schema=False, dependencies=dependencies)


def render(request: Request, name: str, /, status: int = 200, **values: object) -> Response:
    sooner, query = backend_of(request), request.query_params
    template = _templates().get_template(f"{name}.html")
    html = template.render(
        session=sessions.find(request),
        here=here(request),
        query=query,
        changed=partial(_changed, request),
        notice=notices.find(request),
        stoppages=getattr(request.state, "stopped", ()),
        why_empty=getattr(request.state, "why_empty", None),
        platforms=list(sooner.platforms),
        may_correct=partial(_may_correct, sooner),
        now=datetime.now(UTC),
        temporal=_temporal_ui(sooner),
        **values,
    )
    response = HTMLResponse(html, status, HEADERS)
    notices.take(request, response)
    return response


def here(request: Request) -> str:
    return _changed(request)


def own_page(place: str | None) -> str:
    return place if place and place.startswith("/") and not place.startswith(("//", "/\\")) else "/"


def go_to(place: str | None, **query: str) -> Response:
    """Redirect to `place`, but only ever to one of the dashboard's own pages."""
    place = own_page(place)
    joint = "&" if "?" in place else "?"
    return RedirectResponse(place + (joint + urlencode(query) if query else ""), 303)


def go_back(form: Mapping[str, str], notice: Notice) -> Response:
    notices.leave(response := go_to(form.get("next")), notice)
    return response


def _changed(request: Request, to: str | None = None, **changes: object) -> str:
    """Return this address with changes to its query, or the same query at another path."""
    asked = {name: value for name, value in {**request.query_params, **changes}.items() if value}
    return (to or quote(request.scope["path"])) + (f"?{urlencode(asked)}" if asked else "")


async def _to_sign_in(request: Request) -> Response:
    if request.method == "GET":
        return go_to("/sign-in", next=here(request))
    response = go_to("/sign-in")
    with suppress(HTTPException):
        if came_from := (await sessions.read_form(request)).get("next"):
            response = go_to("/sign-in", next=came_from)
    if request.scope["path"] != "/sign-out":
        notices.leave(response, Notice.NOT_DONE)
    return response


def _money(amount: Decimal | None, currency: str | None) -> str:
    if amount is None:
        return ""
    shown = amount.quantize(Decimal("1" if currency in _WHOLE else "0.01"))
    return f"{shown if shown == amount else amount.normalize():,f} {currency or ''}".rstrip()


def _prose(text: str) -> Markup:
    """Show what a sentence has in backticks as code, as its author meant."""
    pieces = re.split(r"`([^`\n]+)`", text)
    return Markup().join(
        Markup("<code>{}</code>").format(piece) if at % 2 else piece
        for at, piece in enumerate(pieces)
    )


def _may_correct(sooner: Backend, shipment: Shipment) -> bool:
    most = sooner.platforms[shipment.platform].shipper.most_corrections
    is_fixed = shipment.sent and not (shipment.number and accepting.may_correct(shipment, most))
    is_over = (
        shipment.state is ShipmentState.WITHDRAWN
        or shipment.reason is ShipmentsReason.CHANNEL_CLOSED
    )
    return not (is_fixed or is_over)


def _keyword_query(name: str, value: str) -> str:
    return urlencode({"query": f"{name} = {json.dumps(value, ensure_ascii=False)}"})


class _PageRoute(APIRoute):
    """This route shows its errors as pages, where the API would give JSON."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_for_people(request: Request) -> Response:
            try:
                return await handle(request)
            except sessions.NotSignedIn:
                return await _to_sign_in(request)
            except SoonerError as error:
                status, problem = status_of(error), str(error)
            except HTTPException as error:
                status, problem = error.status_code, error.detail
            except RequestValidationError as error:
                fault = error.errors()[0]
                status, problem = (
                    422,
                    f"{fault['loc'][1]}: {fault['msg'].removeprefix('Value error, ')}",
                )
            back = own_page(getattr(request.state, "came_from", None))
            return render(request, "error", status, problem=problem, back=back)

        return handle_for_people


def _temporal_ui(sooner: Backend) -> str | None:
    url = sooner.temporal_ui_url
    return url and url.rstrip("/") + path("namespaces", sooner.temporal.namespace)


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(
        path=path,
        order_path=order_path,
        ChannelRef=ChannelRef,
        names=names,
        wakeups=wakeups,
        rows_of=rows_of,
        keyword_query=_keyword_query,
        all_but_spent=ALL_BUT_SPENT,
    )
    templates.filters.update(
        span=lambda seconds: "\u2013" if seconds is None else duration(seconds),
        count=lambda number: f"{number:,}",
        words=lambda name: str(name).replace("_", " "),
        when=when,
        prose=_prose,
        money=_money,
    )
    return templates
