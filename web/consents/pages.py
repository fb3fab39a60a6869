"""Render the pages that a seller sees. Sellers are not users, so none names Sooner or a setting."""

from collections.abc import Sequence
from dataclasses import dataclass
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
_TAKEN = (
    "It is already connected with us, so trying again will not help. "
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
        "It connects one account, once. If you have already connected yours by it, there is "
        "nothing more to do. If not, go back to where you got the link, and ask for a new one.",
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
        "{connected}There is nothing more to do. You may close this page.",
    ),
    Ending.INCOMPLETE: ("Your {title} account is not fully connected", "{connected}{missing}"),
    Ending.INSTALLED: (
        "The app is installed",
        "One step is left: tell {provider} that {shop} is your shop. "
        "No orders are taken until they have linked it to your account.",
    ),
    Ending.DECLINED: (
        "You declined",
        "Nothing has changed at your {title} account. If you meant to decline, close this page.",
    ),
    Ending.EXPIRED: ("This link has expired", f"Nothing was connected. {_NEW_LINK}"),
    Ending.OTHER_ACCOUNT: (
        "That is another account",
        "This link is for a different {title} account, so nothing was connected. "
        "Sign in to the right one, and try again.",
    ),
    Ending.FAILED: ("Your {title} account could not be connected", "{advice}"),
}


@dataclass(frozen=True)
class SellerPages:
    # The user's business, which heads every page.
    business: str | None

    def ended(
        self, flow: ConsentFlow, link: Link, result: ConsentResult, now: datetime
    ) -> Response:
        asking, installation = link.asking, result.installation
        channel = result.channels[0].key if result.channels else None
        if asking.return_url:
            outcome = {"status": result.ending, "channel": channel, "installation": installation}
            query = {name: str(value) for name, value in outcome.items() if value}
            url = httpx.URL(str(asking.return_url)).copy_merge_params(query)
            return RedirectResponse(str(url), 303, PRIVATE)
        words = self._words(flow, link, result)
        heading, text = (part.format_map(words) for part in _ENDINGS[result.ending])
        if channel or installation:
            return self._page(200, heading, text)
        may_work = now < link.expires_at and not result.is_taken
        return self._page(400, heading, text, flow.link(link.state, asking) if may_work else None)

    def leaving_frame(self, url: str, framed_by: Sequence[str]) -> Response:
        """Return a page whose link opens the consent page outside the platform's frame."""
        text = "The next page asks you to approve the app."
        return self._page(200, "One more step", text, url, "Continue", framed_by)

    def failed_callback(self, error: CallbackError) -> Response:
        return self._page(*_ERRORS[error])

    def waiting(self) -> Response:
        text = "It is slow to answer. Please keep this page open."
        page = self._page(202, "Checking your shop", text)
        page.headers["Refresh"] = "1"
        return page

    def _words(self, flow: ConsentFlow, link: Link, result: ConsentResult) -> dict[str, str | None]:
        names, to_us = result.shop_names, f" to {self.business}" if self.business else ""
        words = {
            "title": flow.title,
            "advice": _TAKEN if result.is_taken else flow.advice,
            "missing": _NOT_ALL,
            "shop": link.asking.shop,
            "provider": self.business or "the app's provider",
            "connected": f"This link has connected {names}{to_us}. " if names else "",
        }
        ours = {"advice": _OUR_SIDE, "missing": _OUR_SIDE}
        return words | ours if result.is_users_to_fix else words

    def _page(
        self,
        status: int,
        heading: str,
        text: str,
        link: str | None = None,
        label: str = "Try again",
        framed_by: Sequence[str] = ("'none'",),
    ) -> Response:
        html = _template().render(
            business=self.business, heading=heading, text=text, link=link, label=label
        )
        policy = {"Content-Security-Policy": _POLICY + " ".join(framed_by)}
        return HTMLResponse(html, status, PRIVATE | policy)


@cache
def _template() -> Template:
    loader = PackageLoader(__package__, ".")
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined).get_template(
        "page.html"
    )
