"""Decide which tier a channel is in, and when its next poll is due.

Each channel has a fixed slot in its interval, from a hash of its key. A fresh random delay for each
poll would spread the load too, but the longest gap would be twice the interval.
"""

import hashlib
import math
from datetime import UTC, datetime, time, timedelta
from enum import StrEnum
from typing import Literal, Self

from pydantic import Field, model_validator

from domain.values import DAY_SECONDS, Seconds, Section, schedule_interval


class Tier(StrEnum):
    ACTIVE = "active"
    QUIET = "quiet"


class Polling(Section):
    policy: Literal["tiers", "adaptive"] = Field("tiers", description="What sets the intervals.")
    tick_seconds: Seconds = Field(60, description="How often the schedules start due work.")
    active_every_seconds: Seconds = Field(900, description="An active channel's interval.")
    quiet_day_every_seconds: Seconds = Field(3600, description="A quiet one's, by day.")
    quiet_night_every_seconds: Seconds = Field(7200, description="A quiet one's, by night.")
    fastest_every_seconds: Seconds = Field(
        60, description="The shortest interval under `adaptive`."
    )
    slowest_every_seconds: Seconds = Field(7200, description="The longest.")
    replan_every_seconds: Seconds = Field(3600, description="How often `adaptive` plans.")
    day_starts: time = Field(time(6), description="In UTC.")
    day_ends: time = Field(time(18), description="In UTC.")
    active_after_order_seconds: Seconds = Field(
        30 * DAY_SECONDS, description="How long an order keeps a channel active."
    )
    active_after_connect_seconds: Seconds = Field(
        7 * DAY_SECONDS, description="How long a new channel is active."
    )
    visit_cooldown_seconds: Seconds = Field(
        600, description="How soon a customer's next visit polls again."
    )
    sweep_every_seconds: Seconds = Field(
        DAY_SECONDS, description="How often a poll asks for all open orders."
    )
    first_retry_seconds: Seconds = Field(1, description="Later waits quadruple.")
    missing_order_seconds: Seconds = Field(
        6 * 3600, description="How long to wait for an order that is counted and not sent."
    )

    @model_validator(mode="after")
    def _day_is_in_utc(self) -> Self:
        if self.day_starts.utcoffset() or self.day_ends.utcoffset():
            raise ValueError("day_starts and day_ends are in UTC, and take no offset")
        return self

    @model_validator(mode="after")
    def _fastest_is_not_slower(self) -> Self:
        if self.fastest_every_seconds > self.slowest_every_seconds:
            raise ValueError("fastest_every_seconds must not be over slowest_every_seconds")
        return self

    @property
    def tick(self) -> timedelta:
        return schedule_interval(self.tick_seconds)

    @property
    def adaptive(self) -> bool:
        return self.policy == "adaptive"

    @property
    def adaptive_range(self) -> tuple[float, float]:
        """Return the fastest and slowest interval. A tick polls a channel at most once."""
        tick = self.tick.total_seconds()
        return max(self.fastest_every_seconds, tick), max(self.slowest_every_seconds, tick)

    @property
    def day_start_seconds(self) -> int:
        return since_midnight(self.day_starts)

    @property
    def day_length_seconds(self) -> int:
        return (since_midnight(self.day_ends) - self.day_start_seconds) % DAY_SECONDS

    def active_if_ordered_after(self, now: datetime) -> datetime:
        return now - timedelta(seconds=self.active_after_order_seconds)

    def active_if_connected_after(self, now: datetime) -> datetime:
        return now - timedelta(seconds=self.active_after_connect_seconds)

    def active_until(self, connected_at: datetime, last_order_at: datetime | None) -> datetime:
        as_new = connected_at + timedelta(seconds=self.active_after_connect_seconds)
        if last_order_at is None:
            return as_new
        return max(as_new, last_order_at + timedelta(seconds=self.active_after_order_seconds))

    def tier(self, connected_at: datetime, last_order_at: datetime | None, now: datetime) -> Tier:
        return Tier.ACTIVE if now < self.active_until(connected_at, last_order_at) else Tier.QUIET

    def intervals(self, tier: Tier) -> tuple[float, float]:
        """Return the seconds between polls by day and by night: if adaptive, the slowest."""
        if self.adaptive:
            return self.adaptive_range[1], self.adaptive_range[1]
        if tier is Tier.ACTIVE:
            return self.active_every_seconds, self.active_every_seconds
        return self.quiet_day_every_seconds, self.quiet_night_every_seconds

    def polls_per_day(self, tier: Tier) -> float:
        by_day, by_night = self.intervals(tier)
        return self.day_length_seconds / by_day + (DAY_SECONDS - self.day_length_seconds) / by_night

    def polls_between(self, tier: Tier, start: datetime, end: datetime) -> float:
        return self._clock(tier, end.timestamp()) - self._clock(tier, start.timestamp())

    def _clock(self, tier: Tier, timestamp: float) -> float:
        """Return the time measured in polls, on a clock that runs slower by night."""
        (by_day, by_night), day = self.intervals(tier), self.day_length_seconds
        days, seconds = divmod(timestamp - self.day_start_seconds, DAY_SECONDS)
        today = min(seconds, day) / by_day + max(seconds - day, 0) / by_night
        return days * self.polls_per_day(tier) + today

    def next_slot(self, key: str, tier: Tier, polled_at: datetime) -> datetime:
        """Return the channel's first slot that a poll at `polled_at` has not served.

        A poll also serves a slot up to one tick ahead. That is what lets a visit hurry a waiting
        poll instead of adding a second one.
        """
        ahead = min(self.tick, timedelta(seconds=min(self.intervals(tier)) / 2))
        return self.slot_after(key, tier, polled_at + ahead)

    def slots_between(self, key: str, tier: Tier, start: datetime, end: datetime) -> int:
        first, last = (self._clock(tier, at.timestamp()) - phase(key) for at in (start, end))
        return math.floor(last) - math.floor(first)

    def slot_after(self, key: str, tier: Tier, at: datetime) -> datetime:
        by_day, by_night = self.intervals(tier)
        day, per_day = self.day_length_seconds, self.polls_per_day(tier)
        # Slots are one poll apart, so no gap at dawn or dusk is longer than the longer interval.
        clock, offset = self._clock(tier, at.timestamp()), phase(key)
        days, polls = divmod(math.floor(clock - offset) + 1 + offset, per_day)
        seconds = min(polls, day / by_day) * by_day + max(polls - day / by_day, 0) * by_night
        return datetime.fromtimestamp(days * DAY_SECONDS + self.day_start_seconds + seconds, UTC)


def phase(key: str) -> float:
    """Return where in an interval a key's slot is. It is the same in every process, forever."""
    return int.from_bytes(hashlib.sha256(key.encode()).digest()[:4]) / 2**32


def since_midnight(clock: time) -> int:
    return clock.hour * 3600 + clock.minute * 60 + clock.second
