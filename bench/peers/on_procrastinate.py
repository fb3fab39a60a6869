"""FastAPI, with Procrastinate and a lock for each product."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache

from aiohttp import ClientSession, ClientTimeout
from fastapi import FastAPI, Request, Response
from procrastinate import App, PsycopgConnector, RetryStrategy

from bench.peers import writes

_connector = PsycopgConnector(conninfo=writes.DATABASE_URL, min_size=10, max_size=10)
queue = App(connector=_connector)


@asynccontextmanager
async def _connected(_: FastAPI) -> AsyncIterator[None]:
    async with queue.open_async():
        yield


web = FastAPI(lifespan=_connected)


@queue.task(retry=RetryStrategy(max_attempts=10, exponential_wait=2))
async def apply(shop: str, triggered_at: str, body: str) -> None:
    async with _connector.pool.connection() as database:
        made = await database.execute(writes.STORE, writes.values(shop, triggered_at, body))
        events = await made.fetchall() if writes.ENDPOINT else []
    for key, event in events:
        await deliver.configure(lock=key).defer_async(event=event)


@cache
def _http() -> ClientSession:
    return ClientSession(timeout=ClientTimeout(total=15), raise_for_status=True)


@queue.task(retry=RetryStrategy(max_attempts=10, exponential_wait=2))
async def deliver(event: str) -> None:
    assert writes.ENDPOINT
    async with _http().post(writes.ENDPOINT, data=event, headers=writes.signed(event)):
        pass


@web.post("/webhooks/shopify")
async def receive(request: Request) -> Response:
    job = await writes.checked(request)
    product = json.loads(job["body"])["id"]
    await apply.configure(lock=f"{job['shop']}:{product}").defer_async(**job)
    return Response()
