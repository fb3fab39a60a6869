"""Send one target its notifications."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import structlog
from temporalio import activity

from activities.deadlines import Deadline
from db.cipher import Cipher
from db.database import Database
from db.monitoring import detections, monitors
from db.monitoring.detections import Attempt
from domain.monitoring import restocks
from domain.monitors import Alerting, Notifier, StockSources
from domain.work import Progress, TargetRef
from domain.work.run_status import RunStatus, RunTrouble

log = structlog.get_logger()

_STEP_SECONDS = 30


@dataclass(frozen=True)
class NotifyActivities:
    db: Database
    cipher: Cipher
    sources: StockSources
    notifier: Notifier
    alerting: Alerting

    @activity.defn
    async def notify_target(self, of: TargetRef) -> Progress:
        lease = timedelta(seconds=self.alerting.timeout_seconds + 5)
        done, deadline, status = 0, Deadline(_STEP_SECONDS), None
        while not deadline.passed:
            now = datetime.now(UTC)
            async with self.db.transaction() as tx:
                attempt = await detections.begin_attempt(tx, of.target, lease, now)
                if not isinstance(attempt, Attempt):
                    return Progress.until(attempt, now, done, status)
                urls = await monitors.target_urls(tx, self.cipher, attempt.detection.monitor)
            if error := await self._send(attempt, urls.get(of.target)):
                status = RunStatus(
                    f"The latest notification was not taken: {error}", RunTrouble.FAILING
                )
            else:
                status = RunStatus("The latest notification was taken.")
            done += 1
        return Progress(done, again_in_seconds=0, note=status)

    async def _send(self, attempt: Attempt, url: str | None) -> str | None:
        """Send the notification and record the attempt. Return the error, if it failed."""
        found, error, again = attempt.detection, None, False
        if url is None:
            error = "The target, or its monitor, was removed."
        elif attempt.expired:
            error = restocks.TOO_OLD
        else:
            title, body = restocks.message(found, self.sources[found.source].terms)
            error = await self.notifier.send(url, title, body)
            again = error is not None and attempt.number < self.alerting.tries
        if error:
            log.warning("notify.failed", detection=found.id, target=attempt.target, reason=error)
        now = datetime.now(UTC)
        retry_at = now + self.alerting.delay(attempt.number) if again else None
        async with self.db.transaction() as tx:
            await detections.end_attempt(tx, attempt, error, retry_at, now)
        return error
