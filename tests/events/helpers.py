from collections import defaultdict
from datetime import UTC, datetime

from activities.delivering import DeliverActivities
from db import retention
from db.outbox import events, feed
from domain.events import Announcement, EventType
from domain.values import Record
from domain.work import EndpointRef


class Count(Record):
    number: int


async def write(tx, key, number=0, type_=EventType.PRODUCT_UPDATED):
    news = Announcement(type_, key, "shop", Count(number=number))
    await events.append(tx, [news], datetime.now(UTC))


async def announce(sooner, *keys, **options):
    async with sooner.services.db.transaction() as tx:
        for key in keys:
            await write(tx, key, **options)


async def put_endpoint(sooner, key="erp", **fields):
    body = sooner.stand_ins.receiver.endpoint(key) | fields
    return await sooner.call("PUT", f"/v1/endpoints/{key}", body)


async def send_due(sooner, key="erp"):
    """One turn of the endpoint's lane."""
    s = sooner.services
    await feed.sequence_all(s.db)
    return await DeliverActivities(s.db, s.cipher, s.settings.delivery).deliver(EndpointRef(key))


async def retry_now(sooner, key="erp"):
    await sooner.sql("UPDATE deliveries SET due_at = now() WHERE due_at IS NOT NULL")
    await sooner.sql("UPDATE endpoints SET rest_until = NULL")
    return await send_due(sooner, key)


async def give_up(sooner, key="erp"):
    """What the receiver refuses now has been refused for over a day."""
    await send_due(sooner, key)
    await sooner.sql("UPDATE deliveries SET first_tried_at = first_tried_at - interval '25 hours'")
    await retry_now(sooner, key)


async def unaccepted(sooner, key="erp", **query):
    return (await sooner.get(f"/v1/endpoints/{key}/deliveries", **query))["items"]


async def prune_events(sooner):
    """All that have been written so far grow old."""
    s = sooner.services
    await sooner.sql("UPDATE events SET occurred_at = occurred_at - interval '31 days'")
    await retention.prune_once(s.db, s.settings.retention, s.settings.polling, datetime.now(UTC))


def answering(reply, when=lambda event: True):
    async def answer(delivery):
        return reply if when(delivery.event) else None

    return answer


def ids(found):
    return [event["id"] for event in found]


def by_subject(found):
    subjects = defaultdict(list)
    for event in found:
        subjects[event["key"]].append(event["data"]["number"])
    return subjects
