"""Decide how often, and how far apart, something that failed is tried again."""

from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime

from pydantic import Field

from domain.values import Seconds, Section

LONGEST_RETRY_SECONDS = 3600


def backoff(first: float, factor: int, failures: int, longest: float) -> timedelta:
    """Return how long to wait after that many failures in a row. The limits are in seconds."""
    return timedelta(seconds=min(first * float(factor) ** min(failures - 1, 30), longest))


def capped_wait(retry_after_seconds: float) -> timedelta:
    """Return the wait that a platform has asked for, up to an hour."""
    return timedelta(seconds=min(retry_after_seconds, LONGEST_RETRY_SECONDS))


def asked_wait(retry_after: str, now: datetime) -> float:
    """Return the seconds that a Retry-After header asks for, or 0 if it is malformed."""
    if retry_after.isdecimal():
        return float(retry_after)
    until = http_date(retry_after)
    return max(0, (until - now).total_seconds()) if until else 0


def http_date(text: str) -> datetime | None:
    try:
        instant = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return instant if instant.tzinfo else instant.replace(tzinfo=UTC)


class Retries(Section):
    first_retry_seconds: Seconds = Field(1, description="Later waits triple.")
    tries: int = Field(7, ge=1, description="How often each is tried.")

    def delay(self, failures: int) -> timedelta:
        """Return the backoff: by default 1 s, 3 s, 9 s and so on, up to an hour."""
        return backoff(self.first_retry_seconds, 3, failures, LONGEST_RETRY_SECONDS)
