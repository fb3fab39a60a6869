"""These settings say how long the tables that grow keep their rows."""

from pydantic import Field

from domain.values import DAY_SECONDS, Seconds, Section


class Retention(Section):
    prune_every_seconds: Seconds = Field(3600, description="How often old rows are deleted.")
    payloads_seconds: Seconds = Field(30 * DAY_SECONDS, description="Raw order payloads.")
    events_seconds: Seconds = Field(30 * DAY_SECONDS, description="Events, delivered or not.")
    polls_seconds: Seconds = Field(
        7 * DAY_SECONDS, description="Records of polls, and of listings' waits."
    )
    inbox_seconds: Seconds = Field(7 * DAY_SECONDS, description="Webhooks that were applied.")
    inbox_unapplied_seconds: Seconds = Field(30 * DAY_SECONDS, description="Other webhooks.")
    detections_seconds: Seconds = Field(
        30 * DAY_SECONDS, description="Detections and their notifications."
    )
    tallies_seconds: Seconds = Field(
        90 * DAY_SECONDS, description="Hourly counts. Older ones are merged."
    )
    buyers_days: float | None = Field(
        None,
        gt=0,
        le=36_500,
        description="Buyers' details, from an order's end, or its placing if never paid.",
    )

    @property
    def tombstones_seconds(self) -> float:
        """Return a lifetime that outlasts every row that could replay over a tombstone."""
        return self.inbox_unapplied_seconds + 7 * DAY_SECONDS
