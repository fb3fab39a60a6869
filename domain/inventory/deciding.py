from dataclasses import dataclass
from datetime import datetime, timedelta

from domain.errors import PlatformUnavailable, SoonerError
from domain.inventory import levels
from domain.inventory.levels import Urgency
from domain.inventory.records import Found, Reason, Result, Syncing
from domain.polls import asked_pause

# Only a new reading of the shop can mend these.
CALLS_FOR_A_CHECK = (Reason.REPLACED, Reason.GONE)


@dataclass(frozen=True, slots=True)
class Due:
    """A listing that is to be sent a number, as it stood when its turn began."""

    found: Found
    should_show: int
    shows: int | None
    # A sale, or a write whose reply was lost, may have changed what it shows.
    unsure: bool = False
    # Counts the sales, so that one during the turn is not forgotten at its end.
    sales: int = 0
    again_at: datetime | None = None

    @property
    def urgency(self) -> Urgency:
        return levels.urgency(self.should_show, self.shows)


def decide(due: Due, fresh: Found | None) -> Result | None:
    """None calls for the write. `fresh` is None if the platform no longer has the listing."""
    if fresh is None:
        return Result(0, Reason.GONE)
    if fresh.sku != due.found.sku:
        return Result(refusal=Reason.REPLACED)
    if fresh.obstacle or fresh.shows is None:
        return Result(refusal=fresh.obstacle or Reason.UNTRACKED)
    if fresh.shows == due.should_show:
        return Result(fresh.shows)
    if not due.unsure and fresh.shows < min(due.shows or 0, due.should_show) and due.should_show:
        # Most likely a sale, which the number to show does not allow for yet.
        return Result(fresh.shows, Reason.JUST_CHANGED)
    return None


def retry_delay(refusal: Reason, syncing: Syncing) -> timedelta:
    """It is also tried at once if the number changes, or its shop is read again."""
    soon = {Reason.JUST_CHANGED: syncing.sale_news_seconds, Reason.CHANNEL_STOPPED: 300}
    return timedelta(seconds=soon.get(refusal, 6 * 3600 if refusal is Reason.REFUSED else 3600))


def pause_after(error: SoonerError, usual: timedelta) -> timedelta:
    """Longer, if the platform has asked for that."""
    asked = error.retry_after_seconds if isinstance(error, PlatformUnavailable) else 0
    return max(usual, timedelta(seconds=asked_pause(asked)))
