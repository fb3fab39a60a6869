"""What a fleet costs when nothing happens: every setting is the default, and no order comes.

python -m bench.idle [--channels 2637] [--seconds 300]
"""

import asyncio
from dataclasses import dataclass
from datetime import UTC, datetime

import typer

from bench import measure
from cli.sandbox import sandbox
from domain.polling.tiers import Polling
from domain.work import names
from simulator.ebay.market import Ebay
from simulator.stand_ins import StandIns
from tests.rig import steer
from tests.rig.steer import load_fleet

ACTIVE_ONE_IN = 20

# As by day, long after they were connected: each tier's slots are spread over its interval.
_SETTLE = f"""
    UPDATE channels SET
        connected_at = now() - interval '1 year',
        last_order_at = CASE WHEN active THEN now() END,
        cursor = now(), swept_at = now(), last_polled_at = now(),
        next_poll_at = now() + place * interval '1 s' * CASE WHEN active THEN $1::float ELSE $2 END
    FROM (
        SELECT key, row_number() OVER (ORDER BY key) % {ACTIVE_ONE_IN} = 0 AS active,
               cume_dist() OVER (ORDER BY key) AS place
        FROM channels
    ) AS fleet
    WHERE channels.key = fleet.key
"""
_POLLS_BETWEEN = "SELECT count(*) FROM polls WHERE started_at BETWEEN $1 AND $2"


@dataclass(frozen=True)
class Rest:
    share_of_a_core: float
    actions_a_poll: float


async def run(channels: int = 2637, seconds: float = 300) -> Rest:
    ebay, polling = Ebay(latency_seconds=0.8), Polling()
    print(f"{channels:,} channels at rest for {seconds:g} s, on {measure.machine()}")
    async with sandbox(StandIns(ebay), {}) as running:
        # After a tick off the beat, the next few follow it at once and find its polls running.
        async with steer.schedules_paused(running, trigger=False), steer.database_of(running) as db:
            await load_fleet(running, ebay, [f"seller-{number}" for number in range(channels)])
            await db.execute(_SETTLE, polling.active_every_seconds, polling.quiet_day_every_seconds)
        # The first tick finds a backlog, and the second has the usual work.
        await steer.until(ebay.asked)
        await asyncio.sleep(polling.tick_seconds / 2)
        began = datetime.now(UTC)
        async with measure.usage_of(running) as usage:
            await asyncio.sleep(seconds)
        ended = datetime.now(UTC)
        actions = await measure.temporal_actions(
            running, began, names.TIER_WORKFLOW, names.POLL_WORKFLOW
        )
        # A poll's actions come at its start, but its row only at its end.
        await steer.until_closed(
            await steer.temporal_of(running),
            f"WorkflowType = '{names.POLL_WORKFLOW}' AND StartTime < '{ended.isoformat()}'",
        )
        # By their start, as the actions are. eBay is asked later, which would miss the last wave.
        async with steer.database_of(running) as db:
            polls = await db.fetchval(_POLLS_BETWEEN, began, ended)
    seconds = (ended - began).total_seconds()
    share = usage.total_cpu_seconds / seconds
    print(f"  {share:.1%} of one core, with {polls / seconds:.2f} polls a second")
    print(f"  {actions / polls:.2f} of Temporal's actions a poll, the tiers' own included")
    usage.show()
    if polls < 0.9 * seconds * channels / polling.quiet_day_every_seconds:
        raise SystemExit("The channels were not polled as often as they should be.")
    return Rest(share, actions / polls)


def main(channels: int = 2637, seconds: float = 300) -> None:
    asyncio.run(run(channels, seconds))


if __name__ == "__main__":
    typer.run(main)
