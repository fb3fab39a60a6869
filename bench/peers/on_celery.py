"""FastAPI, with Celery on Redis.

Redis does not write a job to disk before the 200, so this promises less than Sooner's inbox does.
"""

import os
from functools import cache

import psycopg
from celery import Celery
from fastapi import FastAPI, Request, Response
from urllib3 import PoolManager
from urllib3.exceptions import HTTPError

from bench.peers import writes

queue = Celery(broker=os.environ.get("PEER_REDIS_URL"))
queue.conf.update(task_acks_late=True, task_ignore_result=True)
web = FastAPI()
_http = PoolManager(timeout=15, retries=False)


@cache
def _database() -> psycopg.Connection:
    return psycopg.connect(writes.DATABASE_URL, autocommit=True)


@queue.task(autoretry_for=[psycopg.Error], retry_backoff=True, max_retries=10)
def apply(shop: str, triggered_at: str, body: str) -> None:
    made = _database().execute(writes.STORE, writes.values(shop, triggered_at, body))
    if writes.ENDPOINT:
        for _key, event in made:
            deliver.delay(event)


@queue.task(autoretry_for=[psycopg.Error], retry_backoff=True, max_retries=10)
def import_order(shop: str, triggered_at: str, body: str) -> None:
    _database().execute(writes.STORE_ORDER, writes.order_values(shop, body))


@queue.task(autoretry_for=[HTTPError], retry_backoff=True, max_retries=10)
def deliver(event: str) -> None:
    """Celery has no way to keep a key's events in order."""
    assert writes.ENDPOINT
    reply = _http.request("POST", writes.ENDPOINT, body=event, headers=writes.signed(event))
    if reply.status >= 300:
        raise HTTPError


@web.post("/webhooks/shopify")
async def receive(request: Request) -> Response:
    # It blocks the loop, but for less time than a hop to a thread takes.
    is_order = request.headers["x-shopify-topic"].startswith("orders/")
    (import_order if is_order else apply).delay(**await writes.checked(request))
    return Response()
