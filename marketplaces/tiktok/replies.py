"""Parse TikTok's replies. Only `code` 0 is success, whatever the HTTP status says."""

from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, Field, StringConstraints, ValidationError

from domain.errors import AccessDenied, Misconfigured, PlatformUnavailable, Throttled, UnknownError
from domain.values import Text
from marketplaces.http import Reply
from marketplaces.quoting import quoted

CALL_BUDGET = "tiktok"

M = TypeVar("M", bound=BaseModel)
# An id is all digits, so it is safe in a path and in a comma-separated list.
Id = Annotated[Text, StringConstraints(pattern=r"^[0-9]{1,30}$")]
UnixTime = Annotated[int, Field(ge=0, lt=10**11)]

_THROTTLED = (36009002, 21001028)
_NO_SCOPE = 105005
# Which codes a revoked token gets is not documented, so `opened` also reads the message.
_BAD_TOKEN = (105001, 105002, 101000, 36004001, 36004004, 36004005)
_OUTAGES = (36009003, 36009007, 11001027, 11001031, 21001011, 21001043, 21001055, 21008300)
# This code means a bad token, app key, timestamp or cipher, and only the message says which.
_SOMETHING_IS_INVALID = 36009004
_OUR_FAULTS = {
    106001: "the signature. Check SOONER_TIKTOK__APP_SECRET",
    36009033: "this machine's IP address. Add it to the app's list",
    _SOMETHING_IS_INVALID: "the app's keys or the time. Check the settings and the clock",
}


class ApiError(UnknownError):
    """The caller may know this code. If it does not, nobody does."""

    code: int

    def __init__(self, code: int, words: object = None) -> None:
        super().__init__(f"TikTok answered with code {code}.{quoted(words)}", code=code)
        self.words = words


class BadToken(PlatformUnavailable):
    def __init__(self, code: int) -> None:
        super().__init__(f"TikTok answered with code {code}.")
        self.code = code


def opened(reply: Reply, *, may_quote: bool = False) -> dict[str, Any]:
    """Return the reply's `data`, or an empty dict if it has none. Raise on an error code."""
    code, data = reply.body.get("code"), reply.body.get("data")
    if reply.status == 429 or code in _THROTTLED:
        raise Throttled(
            "TikTok is throttling this shop.", retry_after_seconds=reply.retry_after_seconds
        )
    if type(code) is not int or (code == 0 and reply.status != 200):
        raise PlatformUnavailable(
            f"TikTok answered {reply.status}, and gave no code.",
            retry_after_seconds=reply.retry_after_seconds,
        )
    if code == 0:
        return data if isinstance(data, dict) else {}
    if code == _NO_SCOPE:
        raise AccessDenied(
            f"The app or its grant lacks a scope for this (TikTok's code {code}). "
            "`sooner doctor --channel KEY` names it."
        )
    if code in _BAD_TOKEN or (code // 1000 in (36004, 36009) and _blames_the_token(reply)):
        raise BadToken(code)
    if code in _OUR_FAULTS:
        raise Misconfigured(f"TikTok refused {_OUR_FAULTS[code]} (code {code}).")
    if code in _OUTAGES:
        raise PlatformUnavailable(f"TikTok had an error of its own (code {code}).")
    raise ApiError(code, reply.body.get("message") if may_quote else None)


def shaped(shape: type[M], data: object) -> M:
    try:
        return shape.model_validate(data)
    except ValidationError:
        raise PlatformUnavailable(
            "TikTok answered code 0, but not with what was asked for."
        ) from None


def _blames_the_token(reply: Reply) -> bool:
    message = str(reply.body.get("message")).lower().replace("_", " ").replace("-", " ")
    return "access token" in message or "refresh token" in message
