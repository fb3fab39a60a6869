"""Define the tables of stock monitors, and of what they detect."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    CheckConstraint,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    Numeric,
    Table,
    Text,
    text,
)

from db.tables.columns import Document, Id, Instant, metadata, required, sealed, serial


def _monitor(**options: Any) -> Column[Any]:
    return required("monitor", Id, ForeignKey("monitors.key", ondelete="CASCADE"), **options)


# Kept until the user deletes it.
monitors = Table(
    "monitors",
    metadata,
    Column("key", Id, primary_key=True),
    required("source", Text),
    required("priority", Text),
    required("every_seconds", Double),
    required("when_unverified", Text),
    required("when_suspect", Text),
    required("mode", Text),
    # Each target's id and scheme. Their URLs are secrets, and are encrypted.
    required("targets", Document),
    sealed("target_urls"),
    # While these two differ, Temporal's schedule has yet to be updated.
    required("version", BigInteger, server_default="1"),
    required("scheduled_version", BigInteger, server_default="0"),
    Column("last_error", Text),
)

# Kept with its monitor. What the shop said of it is blanked at `expires_at`.
watches = Table(
    "watches",
    metadata,
    _monitor(primary_key=True),
    Column("code", Id, primary_key=True),
    required("position", Integer),
    Column("search", Text),
    Column("official_price", Numeric),
    Column("official_unit", Text),
    Column("packs_per_box", Integer),
    Column("state", Document),
    Column("asked_at", Instant),
    # Its place in the patrol, the earliest first. Null until it has been seen.
    Column("turn_at", Instant),
    Column("expires_at", Instant),
    Index("watches_in_turn", "monitor", text("turn_at NULLS FIRST"), "position"),
    Index("watches_expiring", "expires_at", postgresql_where=text("expires_at IS NOT NULL")),
)

# Only each monitor's latest runs are kept.
patrols = Table(
    "patrols",
    metadata,
    _monitor(primary_key=True),
    Column("started_at", Instant, primary_key=True),
    Column("finished_at", Instant),
    required("watches_seen", Integer, server_default="0"),
    # These are the run's last activity, and how long it has spent without a worker.
    Column("active_at", Instant),
    required("idle_seconds", Double, server_default="0"),
)

# Pruned. Its price is blanked at `expires_at`.
detections = Table(
    "detections",
    metadata,
    serial(),
    required("monitor", Id),
    required("source", Text),
    required("code", Id),
    required("detected_at", Instant),
    required("offer", Document),
    required("screening", Document),
    Column("official_price", Numeric),
    required("fate", Text),
    Column("drop_reason", Text),
    # The first detection of the same restock, which no target took.
    Column("retry_of", BigInteger),
    Column("expires_at", Instant),
    CheckConstraint("(fate = 'dropped') = (drop_reason IS NOT NULL)", name="detections_say_why"),
    Index("detections_by_code", "code", "id"),
    Index("detections_by_age", "detected_at"),
    Index("detections_expiring", "expires_at", postgresql_where=text("expires_at IS NOT NULL")),
)

# Pruned with its detection.
notifications = Table(
    "notifications",
    metadata,
    Column(
        "detection", BigInteger, ForeignKey("detections.id", ondelete="CASCADE"), primary_key=True
    ),
    Column("target", Id, primary_key=True),
    required("scheme", Text),
    required("tries", Integer, server_default="0"),
    # Null once it is delivered or given up.
    Column("due_at", Instant),
    Column("delivered_at", Instant),
    Column("last_error", Text),
    Index("notifications_due", "target", "due_at", postgresql_where=text("due_at IS NOT NULL")),
)
