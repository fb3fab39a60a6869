"""Replay the adaptive policy.

The events are the replans, and the polls that find an order. The polls between them change nothing,
so they are counted and not stepped through.
"""

import heapq
import math
from collections import Counter, deque
from datetime import datetime

import numpy as np

from domain.budgets import DailyLimit
from domain.polling import adaptive, demand
from domain.polling.adaptive import Allowance, Plan
from domain.polling.replay.trace import ReplayLog, Score, Trace
from domain.polling.stretching import Stretch
from domain.polling.tiers import Polling, phase
from domain.values import from_unix


class AdaptiveReplay:
    def __init__(self, trace: Trace, polling: Polling, limit: DailyLimit) -> None:
        self._trace, self._polling, self._limit = trace, polling, limit
        self._ledger = ReplayLog(trace)
        # By the start of the quota's day.
        self.calls_by_day: Counter[datetime] = Counter()

        sellers = trace.sellers
        self._connected_at = np.array([seller.connected_at for seller in sellers])
        self._weight, self._last_order_at = np.zeros(len(sellers)), np.zeros(len(sellers))
        self._interval = np.full(len(sellers), float(polling.adaptive_range[1]))
        self._place = np.array([phase(seller.key) for seller in sellers])
        self._slot = np.full(len(sellers), math.inf)
        # The policy sees none of these until a poll finds them.
        self._unseen = [deque(seller.orders) for seller in sellers]
        self._next_order_at = np.array([s.orders[0] if s.orders else math.inf for s in sellers])
        self._seen: list[float] = []
        self._seen_by_hour = np.zeros(24)

    def run(self) -> Score:
        trace, stretch = self._trace, 1.0
        now = max(trace.starts_at, float(self._connected_at.min()))
        while now < trace.ends_at or self._next_order_at.min() < trace.ends_at:
            day = self._limit.day_started(from_unix(now))
            plan = self._replan(now, day)
            edges = [edge for edge in (trace.scored_from, trace.ends_at) if edge > now]
            until, calls = self._poll(plan, min([plan.expires_at.timestamp(), *edges]))
            self.calls_by_day[day] += calls
            if trace.scored_from <= now < trace.ends_at:
                self._ledger.calls += calls
                stretch = max(stretch, plan.stretch)
            now = until
        return self._ledger.score("adaptive", Stretch.evenly(stretch))

    def _replan(self, now: float, day: datetime) -> Plan:
        while self._seen and self._seen[0] < now - demand.RHYTHM_WINDOW_SECONDS:
            self._seen_by_hour[demand.hour_of_day(heapq.heappop(self._seen))] -= 1
        rates = demand.orders_per_day(self._weight, self._last_order_at, self._connected_at, now)
        # One that connects before the next plan is in this one.
        polled = self._connected_at < now + self._polling.replan_every_seconds
        calls = self._limit.calls or 0
        plan = adaptive.make_plan(
            rates[polled],
            demand.rhythm(self._seen_by_hour),
            [Allowance(calls, calls - self.calls_by_day[day])],
            self._polling,
            from_unix(now),
            self._limit.day_ends(day),
        )
        interval = plan.interval(rates)
        self._slot = adaptive.retimed(self._slot, self._interval, interval, now)
        self._interval = interval
        if (new := polled & np.isinf(self._slot)).any():
            first = np.maximum(self._connected_at, now) + self._place * interval
            self._slot[new] = first[new]
        return plan

    def _poll(self, plan: Plan, until: float) -> tuple[float, int]:
        """Poll until `until`, or until the plan is outgrown. Return that time and the calls."""
        finds = [self._next_find(i) for i in np.flatnonzero(self._next_order_at < until).tolist()]
        heapq.heapify(finds)
        calls, pace, tick = 0, plan.pace, self._polling.tick.total_seconds()
        while finds and finds[0][0] < until:
            at, polls, i = heapq.heappop(finds)
            self._learn(i, at)
            rate = demand.orders_per_day(
                self._weight[i], self._last_order_at[i], self._connected_at[i], at
            )
            interval = plan.interval(rate)
            calls, pace = calls + polls, pace + 1 / interval - 1 / self._interval[i]
            self._slot[i], self._interval[i] = adaptive.next_slot(at, interval, at, tick), interval
            if plan.outgrown_at(pace):
                until = min(until, (at // tick + 1) * tick)
            if self._next_order_at[i] < until:
                heapq.heappush(finds, self._next_find(i))
        idle = adaptive.slots_until(self._slot, self._interval, until)
        self._slot += idle * self._interval
        return until, calls + int(idle.sum())

    def _next_find(self, i: int) -> tuple[float, int, int]:
        """Return when channel `i`'s next order is found, in how many polls, and `i`."""
        slot, interval, placed_at = self._slot[i], self._interval[i], self._next_order_at[i]
        idle = adaptive.slots_until(slot, interval, placed_at)
        return float(max(slot + idle * interval, placed_at)), int(idle) + 1, i

    def _learn(self, i: int, found_at: float) -> None:
        unseen = self._unseen[i]
        while unseen and unseen[0] <= found_at:
            placed_at = unseen.popleft()
            self._ledger.record_order(placed_at, found_at)
            self._weight[i] = demand.with_order(self._weight[i], self._last_order_at[i], placed_at)
            self._last_order_at[i] = placed_at
            heapq.heappush(self._seen, placed_at)
            self._seen_by_hour[demand.hour_of_day(placed_at)] += 1
        self._next_order_at[i] = unseen[0] if unseen else math.inf
