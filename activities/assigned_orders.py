"""Poll a fulfillment service's requests, to find those whose webhooks were lost."""

from collections.abc import AsyncIterator
from datetime import UTC, datetime

from db.calling import Call
from db.sales import requests
from domain.connections.tokens import Access
from domain.platforms import fetch_order
from domain.polling.polls import OrderPage
from domain.sales.requests import WITH_US


async def pages(call: Call, access: Access) -> AsyncIterator[OrderPage]:
    """Yield each order whose requests are not as they are stored, and then a last, empty page."""
    as_of, missing, fulfiller = datetime.now(UTC), 0, call.platform.fulfiller
    if fulfiller and call.channel.service_location:
        listed = await fulfiller.assigned(access)
        async with call.caller.db.transaction() as tx:
            ids = await requests.to_fetch(tx, call.channel, listed)
        for id_ in ids:
            if sighting := await fetch_order(call.platform, access, id_):
                yield OrderPage([sighting], as_of)
            else:
                missing += any(state in WITH_US for state in listed.get(id_, {}).values())
    yield OrderPage([], as_of, missing=missing)
