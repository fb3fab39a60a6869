"""Alert the operator. This runs outside Temporal, in workers and web processes alike.

So it can report that Temporal has stopped, or that no worker is left.
"""

import asyncio
import hashlib
from collections import Counter
from datetime import UTC, datetime, timedelta

import structlog

from db import counters, restoring
from db.limits import CALLING_OUT
from db.reporting import alerts as alert_rows
from db.reporting import heartbeats
from domain.reporting.alerts import Alert, follow, messages
from domain.reporting.diagnosing import diagnose
from runtime.services import Services

log = structlog.get_logger()


async def keep_checking(services: Services) -> None:
    tick = services.settings.polling.tick
    while True:
        # Sleep first, so that work which was overdue at the start has a tick to catch up.
        await asyncio.sleep(tick.total_seconds())
        try:
            await check(services, least_gap=tick * 0.9)
        except Exception:
            # Its own failure must not take down the process that it watches over.
            log.exception("watchdog.failed")


async def check(services: Services, least_gap: timedelta = timedelta(0)) -> None:
    """Send the alerts that are due. A crash after sending repeats a message, and loses none."""
    settings, checkup, now = services.settings.alerts, services.checkup, datetime.now(UTC)
    await restoring.check(services.db)
    async with services.db.transaction() as tx:
        await heartbeats.expect(tx, checkup.schedules, now)
    async with services.db.transaction(CALLING_OUT) as tx:
        if not await alert_rows.try_lock(tx, least_gap, now):
            return
        before = await alert_rows.load(tx)
        alerts = follow(before, diagnose(await checkup.status(tx, now), settings), now)
        _log_changes(before, alerts)
        targets = {hashlib.sha256(url.encode()).hexdigest()[:12]: url for url in settings.urls}
        sent = await asyncio.gather(*(_send(services, *t, alerts, now) for t in targets.items()))
        await alert_rows.save(
            tx, before, {k: a for k, a in alerts.items() if not a.is_done(targets)}
        )
        await counters.add(tx, counters.ALERTS, sum(sent, Counter()), now)


async def _send(
    services: Services, target: str, url: str, alerts: dict[str, Alert], now: datetime
) -> Counter[str]:
    counts: Counter[str] = Counter()
    for message in messages(alerts, target, services.settings.alerts.repeat_seconds, now):
        if error := await services.notifier.send(url, message.title, message.body):
            log.warning("alert.not_sent", target=target, reason=error)
            # The rest would each wait for the same dead target.
            return counts + Counter(failed=1)
        counts["sent"] += 1
        alerts.update({key: alerts[key].told_to(target, now) for key in message.keys})
    return counts


def _log_changes(before: dict[str, Alert], after: dict[str, Alert]) -> None:
    for key, alert in after.items():
        if key not in before:
            log.warning("trouble.began", key=key, problem=alert.finding.problem)
        elif alert.ended_at and not before[key].ended_at:
            log.info("trouble.ended", key=key)
