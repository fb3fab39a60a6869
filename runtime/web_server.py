"""Serve the web application."""

import asyncio
from contextlib import suppress

import structlog

from db import restoring
from domain.errors import SoonerError
from runtime import evicting, watchdog
from runtime.services import Services
from runtime.serving import serving
from web.api.feed_readers import FeedReaders
from web.app import create_app
from web.consents.pages import SellerPages
from web.context import Backend
from web.intake import Intake


async def build_backend(services: Services) -> Backend:
    settings = services.settings
    temporal = await services.temporal()
    signals = await services.signals(temporal)
    beside = settings.ready_needs_worker and settings.worker_metrics_address
    return Backend(
        keys=settings.role_keys(),
        db=services.db,
        listener=services.listener,
        temporal=temporal,
        signals=signals,
        intake=Intake(
            services.db, signals, settings.polling.tick, services.intake_db, services.cipher
        ),
        feed_readers=FeedReaders(services.db),
        platforms=services.platforms,
        sources=services.sources,
        notifier=services.notifier,
        caller=services.caller,
        cipher=services.cipher,
        polling=settings.polling,
        thresholds=settings.screen,
        channel_setup=services.channel_setup,
        checkup=services.checkup,
        alerts=settings.alerts,
        seller_pages=SellerPages(settings.business_name),
        temporal_ui_url=settings.temporal_ui_url,
        worker_metrics_url=f"http://{beside}/metrics" if beside else None,
        awaited_schedules=services.schedules if settings.ready_needs_worker else [],
    )


async def serve_until_cancelled(services: Services) -> None:
    settings = services.settings
    await services.db.raise_if_unusable()
    backend = await build_backend(services)
    # Check for a restore first, or a count loaded now would be taken for one from the backup.
    with suppress(SoonerError):
        await restoring.check(services.db)
    try:
        async with serving(
            create_app(backend), settings.host, settings.port, settings.stop_grace_seconds
        ) as url:
            structlog.get_logger().info("web.started", url=url)
            try:
                await asyncio.gather(
                    backend.intake.keep_watch(),
                    watchdog.keep_checking(services),
                    evicting.keep_evicting(services.db),
                )
            finally:
                backend.stopping.set()
                await asyncio.sleep(settings.stop_notice_seconds)
                # Readers who are waiting for events get their answer before the server stops.
                await backend.listener.close()
    finally:
        await backend.signals.flush()
        with suppress(SoonerError):
            await backend.intake.report_counts()
