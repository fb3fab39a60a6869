"""Provide the field types and the httpx hook that the stock sources share."""

from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import Annotated, Any

from pydantic import AfterValidator, StringConstraints

from domain.monitors import MAX_TITLE_CHARACTERS, RateLimiter
from domain.values import Text
from marketplaces.fields import Incidental

Title = Annotated[Text, AfterValidator(lambda title: title[:MAX_TITLE_CHARACTERS])]
# The value is passed on as a link, so it must be an HTTP URL.
Link = Incidental[Annotated[str, StringConstraints(pattern=r"^https?://[^\s<>\"]{1,2000}$")]]


def trace_sending(
    limiter: RateLimiter, booked: datetime | None = None
) -> dict[str, Callable[[str, Any], Awaitable[None]]]:
    """Return httpx extensions that report when a request is sent, as connecting can delay it."""

    async def trace(event: str, _info: Any) -> None:
        if event.endswith("send_request_body.complete"):
            await limiter.sent(booked)

    return {"trace": trace}
