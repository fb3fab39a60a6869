"""Pass a notice from an action to the next page, and no later one, as a code in a cookie."""

from enum import Enum

from fastapi import Request, Response

_COOKIE = "sooner_notice"


class Notice(Enum):
    POLL = "A poll has been asked for. Reload to see what it found."
    RECONCILE = "The shop is being asked for its orders. Reload to see what it has."
    CHECK = "The shop's listings are being read. Reload to see what it has."
    REPLAY = "Replayed. Reload to see what came of it."
    DONE_ALREADY = "That had been done already, so nothing was changed."
    IMPORTING = "The orders are being imported. Reload to see what came of it."
    MAPPED = "Mapped. Its open orders and its listing follow in a moment."
    EXCLUDED = "Excluded. Its listing keeps its last number. You can undo it on the channel's page."
    INCLUDED = "That SKU is matched by the shared portfolio again."
    CORRECTED = "Corrected. Reload to see whether the platform has taken it."
    UNCHANGED = "That is what the shipment had already, so nothing was changed."
    WITHDRAWN = "Withdrawn. Its units are to ship again."
    RETRY = "It is being tried again. Reload to see what came of it."
    ROW_DISMISSED = "Dismissed. It can still be replayed, from the inbox's ignored rows."
    EVENT_DISMISSED = "Dismissed. It can still be replayed, from its endpoint's dismissed events."
    ORDERS_SENT = "Sent. Reload to see what came of it."
    NO_ORDER_SENT = (
        "Nothing more was sent. Each order is on its way, or is in the feed and has no endpoint."
    )
    ORDERS_DISMISSED = "Dismissed. An order can still be sent, from its own page."
    NOT_DONE = "Your session had ended, so nothing was done. Sign in, and press the button again."


def leave(response: Response, notice: Notice) -> None:
    response.set_cookie(_COOKIE, notice.name, max_age=30, httponly=True, samesite="lax")


def find(request: Request) -> str | None:
    notice = Notice.__members__.get(request.cookies.get(_COOKIE, ""))
    return notice.value if notice else None


def take(request: Request, response: Response) -> None:
    if _COOKIE in request.cookies:
        response.delete_cookie(_COOKIE)
