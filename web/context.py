"""Define what the routes are given, and the parameters that they share."""

import asyncio
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Annotated

from fastapi import Depends, Query, Request
from temporalio.client import Client

from db.calling import Caller
from db.cipher import Cipher
from db.database import Database
from db.lifecycle.channel_setup import ChannelSetup
from db.outbox.listener import Listener
from db.reporting.status import Checkup
from domain.monitoring.screen import Thresholds
from domain.monitors import Notifier, StockSources
from domain.platforms import Platforms
from domain.polling.tiers import Polling
from domain.reporting.alerts import Alerts
from domain.roles import Role
from scheduling.schedules import Recurring
from scheduling.signals import Signals
from web.api.feed_readers import FeedReaders
from web.consents.pages import SellerPages
from web.intake import Intake


@dataclass
class Scrape:
    text: bytes = b""
    fresh_until: float = 0
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


@dataclass(frozen=True, kw_only=True)
class Backend:
    keys: dict[Role, str] = field(repr=False)
    db: Database
    listener: Listener
    temporal: Client
    signals: Signals
    intake: Intake
    feed_readers: FeedReaders
    platforms: Platforms
    sources: StockSources
    notifier: Notifier
    cipher: Cipher
    caller: Caller
    polling: Polling
    thresholds: Thresholds
    channel_setup: ChannelSetup
    checkup: Checkup
    alerts: Alerts
    seller_pages: SellerPages
    temporal_ui_url: str | None
    worker_metrics_url: str | None
    last_scrape: Scrape = field(default_factory=Scrape)
    stopping: asyncio.Event = field(default_factory=asyncio.Event)
    has_been_ready: asyncio.Event = field(default_factory=asyncio.Event)
    # The schedules that /readyz waits for, along with a worker. Empty if it waits for neither.
    awaited_schedules: list[Recurring]


def backend_of(request: Request) -> Backend:
    backend: Backend = request.app.state.backend
    return backend


# FastAPI would run plain functions in a thread.
async def _backend(request: Request) -> Backend:
    return backend_of(request)


async def _now() -> datetime:
    return datetime.now(UTC)


Sooner = Annotated[Backend, Depends(_backend)]
Now = Annotated[datetime, Depends(_now)]
Limit = Annotated[int, Query(ge=1, le=1000)]
DEFAULT_LIMIT = 100
NumberCursor = Annotated[int, Query(ge=0, lt=2**63, description="The last page's `next`.")]
