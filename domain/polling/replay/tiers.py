"""Replay the tiers policy, a channel at a time. Polls that find nothing are only counted."""

from collections import Counter, deque
from datetime import timedelta

from domain.polling import stretching
from domain.polling.replay.trace import ReplayLog, Score, Seller, Trace
from domain.polling.stretching import Stretch
from domain.polling.tiers import Polling, Tier
from domain.values import LONG_AGO, from_unix


def replay(trace: Trace, polling: Polling, calls_per_day: int | None) -> Score:
    """Score the policy with one stretch for the mean fleet. Production refits it at each tick."""
    polling = polling.model_copy(update={"policy": "tiers"})
    ledger, calls = _replay(trace, polling)
    if calls_per_day is None:
        return ledger.score("tiers")
    fleet = {tier: calls[tier] / trace.scored_days / polling.polls_per_day(tier) for tier in Tier}
    day = (LONG_AGO, LONG_AGO + timedelta(days=1))
    stretch = stretching.fit(fleet, lambda polls: {"": polls}, {"": calls_per_day}, polling, *day)
    if stretch != Stretch():
        ledger, _ = _replay(trace, _stretched(polling, stretch))
    return ledger.score("tiers", stretch)


def _replay(trace: Trace, polling: Polling) -> tuple[ReplayLog, Counter[Tier]]:
    ledger, calls = ReplayLog(trace), Counter[Tier]()
    for seller in trace.sellers:
        calls += _follow(seller, ledger, polling)
    ledger.calls = calls.total()
    return ledger, calls


def _follow(seller: Seller, ledger: ReplayLog, polling: Polling) -> Counter[Tier]:
    trace, calls = ledger.trace, Counter[Tier]()
    scored_from, ends_at = from_unix(trace.scored_from), from_unix(trace.ends_at)
    connected_at, last_order_at = from_unix(seller.connected_at), None
    unseen = deque(map(from_unix, seller.orders))
    polled_at = max(from_unix(trace.starts_at), connected_at)
    while unseen or polled_at < ends_at:
        tier = polling.tier(connected_at, last_order_at, polled_at)
        # Skip to the first poll after which something can have changed.
        change_at = unseen[0] if unseen else ends_at
        if tier is Tier.ACTIVE:
            change_at = min(change_at, polling.active_until(connected_at, last_order_at))
        first = polling.next_slot(seller.key, tier, polled_at)
        polled_at = max(first, polling.slot_after(seller.key, tier, change_at))
        start, end = max(first - _BLINK, scored_from), min(polled_at + _BLINK, ends_at)
        calls[tier] += max(0, polling.slots_between(seller.key, tier, start, end))
        while unseen and unseen[0] <= polled_at:
            last_order_at = unseen.popleft()
            ledger.record_order(last_order_at.timestamp(), polled_at.timestamp())
    return calls


# A slot's time is rounded to the microsecond.
_BLINK = timedelta(milliseconds=1)


def _stretched(polling: Polling, stretch: Stretch) -> Polling:
    return polling.model_copy(
        update={
            "active_every_seconds": polling.active_every_seconds * stretch.active,
            "quiet_day_every_seconds": polling.quiet_day_every_seconds * stretch.quiet,
            "quiet_night_every_seconds": polling.quiet_night_every_seconds * stretch.quiet,
        }
    )
