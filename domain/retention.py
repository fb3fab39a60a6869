"""These settings say how long the tables that grow keep their rows."""

from pydantic import Field

from domain.values import DAY_SECONDS, Seconds, Section


class Retention(Section):
    prune_every_seconds: Seconds = 3600
    payloads_seconds: Seconds = 30 * DAY_SECONDS
    events_seconds: Seconds = 30 * DAY_SECONDS
    polls_seconds: Seconds = 7 * DAY_SECONDS
    inbox_seconds: Seconds = 7 * DAY_SECONDS
    inbox_unapplied_seconds: Seconds = 30 * DAY_SECONDS
    detections_seconds: Seconds = 30 * DAY_SECONDS
    tallies_seconds: Seconds = 90 * DAY_SECONDS
    # Counted from an order's end, or its placing if never paid. None keeps the buyer's details.
    buyers_days: float | None = Field(None, gt=0, le=36_500)

    @property
    def tombstones_seconds(self) -> float:
        """Return a lifetime that outlasts every row that could replay over a tombstone."""
        return self.inbox_unapplied_seconds + 7 * DAY_SECONDS
