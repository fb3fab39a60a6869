"""What the stock sources share."""

from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import Annotated, Any

from pydantic import AfterValidator, StringConstraints

from domain.monitors import MAX_TITLE_CHARACTERS, RateLimiter
from domain.values import Text
from marketplaces.fields import Incidental

Title = Annotated[Text, AfterValidator(lambda title: title[:MAX_TITLE_CHARACTERS])]
# It is sent on as a link, so it can be nothing else.
Link = Incidental[Annotated[str, StringConstraints(pattern=r"^https?://[^\s<>\"]{1,2000}$")]]


def telling(
    limiter: RateLimiter, booked: datetime | None = None
) -> dict[str, Callable[[str, Any], Awaitable[None]]]:
    """httpx extensions that report when the request has left: connecting may have delayed it."""

    async def trace(event: str, _info: Any) -> None:
        if event.endswith("send_request_body.complete"):
            await limiter.sent(booked)

    return {"trace": trace}
