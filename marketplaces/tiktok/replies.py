"""Parse TikTok's replies. Only `code` 0 is success, whatever the HTTP status says."""

from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, Field, StringConstraints, ValidationError

from domain.errors import AccessDenied, Misconfigured, PlatformUnavailable, Throttled
from domain.values import Text
from marketplaces.http import Reply

CALL_BUDGET = "tiktok"

M = TypeVar("M", bound=BaseModel)
# An id is all digits, so it is safe in a path and in a comma-separated list.
Id = Annotated[Text, StringConstraints(pattern=r"^[0-9]{1,30}$")]
UnixTime = Annotated[int, Field(ge=0, lt=10**11)]

_THROTTLED = (36009002, 21001028)
_NO_SCOPE = 105005
_BAD_TOKEN = (105001, 105002, 101000, 36004004)
# This code means a bad token, app key, timestamp or cipher, and only the message says which.
_SOMETHING_IS_INVALID = 36009004
_OUR_FAULTS = {
    106001: "the signature. Check SOONER_TIKTOK__APP_SECRET",
    36009033: "this machine's IP address. Add it to the app's list",
    _SOMETHING_IS_INVALID: "the app's keys or the time. Check the settings and the clock",
}


class ApiError(PlatformUnavailable):
    """Only the caller can interpret this code. The message is omitted: it may quote a token."""

    def __init__(self, code: int) -> None:
        super().__init__(f"TikTok answered with code {code}.")
        self.code = code


class BadToken(ApiError):
    pass


def opened(reply: Reply) -> dict[str, Any]:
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
        raise AccessDenied(f"The grant lacks a scope for this (TikTok's code {code}).")
    if code in _BAD_TOKEN or (code // 1000 in (36004, 36009) and _blames_the_token(reply)):
        raise BadToken(code)
    if code in _OUR_FAULTS:
        raise Misconfigured(f"TikTok refused {_OUR_FAULTS[code]} (code {code}).")
    raise ApiError(code)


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
