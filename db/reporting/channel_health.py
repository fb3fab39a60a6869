"""Define each kind of channel trouble in SQL. Counts and lists share these, and so agree."""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, func, or_, select

from db.connections.channels import POLLED, RUNNING, in_tier
from db.jobs import JobKind
from db.shops.inbox import PENDING
from db.tables import channels, inbox, inventory_channels
from db.tables import jobs as job_rows
from domain.connections.channels import InventorySync, Mode, State
from domain.polling.polls import QUICK_TRIES
from domain.polling.stretching import Stretch
from domain.polling.tiers import Polling, Tier
from domain.reporting.status import GRACE_TICKS, ChannelHealth
from domain.values import DAY_SECONDS

Conditions = Mapping[ChannelHealth, ColumnElement[bool]]

# However short the quota is, a channel that has gone unpolled for a day is late.
_LONGEST_TARGET_SECONDS = DAY_SECONDS
_RUNS = job_rows.c
_UNPAUSED = channels.c.mode != Mode.PAUSED
_REFUSED_LISTINGS = select(inventory_channels.c.channel).where(
    inventory_channels.c.check_refusal.is_not(None)
)
_SENDS_STOCK = channels.c.inventory_sync == InventorySync.LIVE

UNPOLLED_SINCE = func.coalesce(channels.c.last_polled_at, channels.c.added_at)
# The operator acknowledges a disabled channel by pausing it.
DISABLED = (channels.c.state == State.NEEDS_ATTENTION) & _UNPAUSED
POLLS_FAILING = POLLED & (channels.c.failures >= QUICK_TRIES)
# An error without failures is a stage that the platform refused.
UNRECONCILED = RUNNING & JobKind.RECONCILE.of(channels.c.key) & _RUNS.last_error.is_not(None)
UNRECONCILED &= ~_RUNS.failures.between(1, QUICK_TRIES - 1)


def overdue(
    platform: str, tier: Tier, target_seconds: float, polling: Polling, now: datetime
) -> ColumnElement[bool]:
    late = now - GRACE_TICKS * polling.tick
    target = timedelta(seconds=min(target_seconds, _LONGEST_TARGET_SECONDS))
    stretch = target - timedelta(seconds=max(polling.intervals(tier)))
    behind = channels.c.next_poll_at < late - max(stretch, timedelta(0))
    # Each failure moves the next poll on, so a channel that only fails is never behind.
    failing = POLLS_FAILING & (late - target > UNPOLLED_SINCE)
    its = POLLED & (channels.c.platform == platform) & in_tier(tier, polling, now)
    return its & (behind | failing)


def conditions(
    platforms: Iterable[str], stretched: Mapping[str, Stretch], polling: Polling, now: datetime
) -> Conditions:
    unreconciled = select(channels.c.key).where(UNRECONCILED).correlate(None)
    waited = inbox.c.received_at < now - GRACE_TICKS * polling.tick
    unapplied = select(inbox.c.shop).where(PENDING, waited).distinct()
    late = [
        overdue(
            name, tier, stretched.get(name, Stretch()).target_seconds(tier, polling), polling, now
        )
        for name in platforms
        for tier in Tier
    ]
    return {
        ChannelHealth.CLOSED: channels.c.state == State.CLOSED,
        ChannelHealth.UNINSTALLED: channels.c.state == State.UNINSTALLED,
        ChannelHealth.PAUSED: ~_UNPAUSED,
        ChannelHealth.TO_RECONNECT: DISABLED,
        ChannelHealth.INCOMPLETE: channels.c.access_problems.contains([{"blocks": True}])
        | channels.c.key.in_(_REFUSED_LISTINGS) & _SENDS_STOCK,
        ChannelHealth.FAILING: POLLS_FAILING | channels.c.key.in_(unreconciled),
        ChannelHealth.OVERDUE: or_(*late),
        ChannelHealth.BEHIND: RUNNING & channels.c.shop.in_(unapplied),
        ChannelHealth.RETRYING: RUNNING & channels.c.last_error.is_not(None),
        ChannelHealth.CONNECTED: channels.c.state == State.CONNECTED,
    }
