import operator
import time
from datetime import UTC, datetime
from functools import cache, reduce
from typing import Annotated, Any

from fastapi import Query, Request
from pydantic import Field, create_model

from db.outbox import feed, listener, receipts
from domain.errors import NotFound
from domain.events import EventType, Feed, position_of
from domain.outbox.event_schemas import EVENT_MODELS
from domain.roles import Role
from web.access import api_router
from web.context import DEFAULT_LIMIT, Limit, Sooner
from web.errors import LostCursor

router = api_router("events")

LONGEST_WAIT_SECONDS = 60
_LOOK_EVERY_SECONDS = 1

_AnyEvent: Any = Annotated[reduce(operator.or_, EVENT_MODELS.values()), Field(discriminator="type")]
_TypedFeed = create_model("EventFeed", __base__=Feed, items=list[_AnyEvent])


@router.get("/events", responses={200: {"model": _TypedFeed}, 410: {"model": LostCursor}})
async def read_feed(
    request: Request,
    sooner: Sooner,
    after: Annotated[str, Query(description="The last `next`.")] = "",
    limit: Limit = DEFAULT_LIMIT,
    wait: Annotated[
        float, Query(ge=0, le=LONGEST_WAIT_SECONDS, description="Seconds to wait for an event.")
    ] = 0,
    peek: Annotated[
        bool, Query(description="Only look. The orders before `after` do not count as taken.")
    ] = False,
) -> Feed:
    """Read everything that happened, in order. A reader who keeps `next` misses nothing."""
    deadline = time.monotonic() + wait
    notification = sooner.listener.next_notification() if wait else None
    readers = sooner.feed_readers
    await readers.head()
    async with readers.semaphore:
        found = await feed.read_numbered(sooner.db, after, limit)
        if after and not peek and request.state.role is Role.OPERATOR:
            async with sooner.db.transaction() as tx:
                await receipts.read_through(tx, position_of(after), datetime.now(UTC))

    while notification and not found.items and (left := deadline - time.monotonic()) > 0:
        notified = await listener.heard(notification, min(left, _LOOK_EVERY_SECONDS))
        if sooner.listener.closed or await request.is_disconnected():
            break
        notification = sooner.listener.next_notification()
        if await readers.head(0 if notified else _LOOK_EVERY_SECONDS) != position_of(found.next):
            async with readers.semaphore:
                found = await feed.read_numbered(sooner.db, found.next, limit)
    return found


@router.get("/events/schemas")
async def list_schemas() -> dict[EventType, dict[str, Any]]:
    """List the JSON Schema of each type of event."""
    return {type_: _schema(type_) for type_ in EventType}


@router.get("/events/schemas/{name}")
async def get_schema(name: str) -> dict[str, Any]:
    """Get the JSON Schema of one type of event."""
    if name not in EVENT_MODELS:
        raise NotFound(f"There is no such type of event. There are: {', '.join(EventType)}.")
    return _schema(EventType(name))


@cache
def _schema(type_: EventType) -> dict[str, Any]:
    schema = EVENT_MODELS[type_].model_json_schema(mode="serialization")
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | schema
