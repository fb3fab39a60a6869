"""Render the pages that a seller sees. Sellers are not users, so none names Sooner or a setting."""

from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum
from functools import cache

import httpx
from fastapi import Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from domain.connections.consents import ConsentResult, Ending, Link
from domain.platforms import ConsentFlow

# The callback's URL holds the code.
PRIVATE = {"Cache-Control": "no-store", "Referrer-Policy": "no-referrer"}
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors "
_NEW_LINK = "Go back to where you got the link, and ask for a new one."
_OUR_SIDE = (
    "You have done nothing wrong: a setting on our side is missing. "
    "Please tell whoever gave you the link."
)
_NOT_ALL = f"Not everything that we asked for is allowed or switched on. {_NEW_LINK}"


class CallbackError(StrEnum):
    """These are the reasons to refuse a callback. None redirects, since it may be a stranger's."""

    UNKNOWN_STATE = "unknown_state"
    USED = "used"
    FORGED = "forged"
    TOO_MANY_TRIES = "too_many_tries"
    UNAVAILABLE = "unavailable"


_ERRORS = {
    CallbackError.UNKNOWN_STATE: (
        400,
        "This link does not work",
        f"It may be old, or cut short. {_NEW_LINK}",
    ),
    CallbackError.USED: (
        400,
        "This link has been used",
        "It has connected an account before, and connected nothing this time. If that was not "
        "your account, go back to where you got the link, and ask for a new one.",
    ),
    CallbackError.FORGED: (
        400,
        "We could not confirm your answer",
        "Nothing was connected. Open the link that you were given, and try again.",
    ),
    CallbackError.TOO_MANY_TRIES: (429, "This link has been tried too often", _NEW_LINK),
    CallbackError.UNAVAILABLE: (
        503,
        "We cannot connect you just now",
        "The fault is on our side. Open the link that you were given again in a few minutes.",
    ),
}
_ENDINGS = {
    Ending.CONNECTED: (
        "Your {title} account is connected",
        "There is nothing more to do. You may close this page.",
    ),
    Ending.INCOMPLETE: ("Your {title} account is not fully connected", "{missing}"),
    Ending.INSTALLED: (
        "The app is installed",
        "One step is left: tell the app's provider that {shop} is your shop. "
        "No orders are taken until they have linked it to your account.",
    ),
    Ending.DECLINED: (
        "Nothing was connected",
        "You declined, so we cannot see your {title} orders. If you meant to, close this page.",
    ),
    Ending.EXPIRED: ("This link has expired", f"Nothing was connected. {_NEW_LINK}"),
    Ending.OTHER_ACCOUNT: (
        "That is another account",
        "This link is for a different {title} account, so nothing was connected. "
        "Sign in to the right one, and try again.",
    ),
    Ending.FAILED: ("Your {title} account could not be connected", "{advice}"),
}


def ended(flow: ConsentFlow, link: Link, result: ConsentResult, now: datetime) -> Response:
    asking, installation = link.asking, result.installation
    channel = result.channels[0].key if result.channels else None
    if asking.return_url:
        outcome = {"status": result.ending.value, "channel": channel, "installation": installation}
        query = {name: value for name, value in outcome.items() if value}
        url = httpx.URL(str(asking.return_url)).copy_merge_params(query)
        return RedirectResponse(str(url), 303, PRIVATE)
    words = {"title": flow.title, "advice": flow.advice, "missing": _NOT_ALL, "shop": asking.shop}
    if result.is_users_to_fix:
        words |= {"advice": _OUR_SIDE, "missing": _OUR_SIDE}
    heading, text = (part.format_map(words) for part in _ENDINGS[result.ending])
    if channel or installation:
        return _page(200, heading, text)
    again = flow.link(link.state, asking) if now < link.expires_at else None
    return _page(400, heading, text, again)


def leaving_frame(url: str, framed_by: Sequence[str]) -> Response:
    """Return a page whose link opens the consent page outside the platform's frame."""
    text = "The next page asks you to approve the app."
    return _page(200, "One more step", text, url, "Continue", framed_by)


def failed_callback(error: CallbackError) -> Response:
    return _page(*_ERRORS[error])


def waiting() -> Response:
    page = _page(202, "Checking your shop", "It is slow to answer. Please keep this page open.")
    page.headers["Refresh"] = "1"
    return page


def _page(
    status: int,
    heading: str,
    text: str,
    link: str | None = None,
    label: str = "Try again",
    framed_by: Sequence[str] = ("'none'",),
) -> Response:
    html = _template().render(heading=heading, text=text, link=link, label=label)
    policy = {"Content-Security-Policy": _POLICY + " ".join(framed_by)}
    return HTMLResponse(html, status, PRIVATE | policy)


@cache
def _template() -> Template:
    loader = PackageLoader(__package__, ".")
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined).get_template(
        "page.html"
    )
