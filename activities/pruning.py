from dataclasses import dataclass
from datetime import UTC, datetime

from temporalio import activity

from db import retention
from db.database import Database
from db.reporting import heartbeats
from domain.polling.tiers import Polling
from domain.retention import Retention
from domain.work import Pruned
from domain.work.names import PRUNE_SCHEDULE_ID


@dataclass(frozen=True)
class PruneActivities:
    db: Database
    retention: Retention
    polling: Polling

    @activity.defn
    async def prune_batch(self) -> Pruned:
        pruned = await retention.prune_once(
            self.db, self.retention, self.polling, datetime.now(UTC)
        )
        async with self.db.transaction() as tx:
            await heartbeats.beat(tx, PRUNE_SCHEDULE_ID, datetime.now(UTC))
        return pruned
