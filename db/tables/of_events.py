"""Define the tables of the feed, and of the endpoints that it is sent to."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Index,
    Integer,
    Table,
    Text,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY

from db.tables.columns import Document, Id, Instant, metadata, required, sealed, serial

# Pruned, the oldest first.
events = Table(
    "events",
    metadata,
    serial(),
    # Given after the commit, by the sequencer.
    Column("position", BigInteger),
    required("type", Text),
    required("key", Id),
    required("channel", Id),
    required("occurred_at", Instant),
    required("data", Document),
    # When a price in it must be blanked.
    Column("expires_at", Instant),
    Index("events_expiring", "expires_at", postgresql_where=text("expires_at IS NOT NULL")),
    Index("events_feed", "position", unique=True, postgresql_where=text("position IS NOT NULL")),
    Index("events_unnumbered", "id", postgresql_where=text("position IS NULL")),
    Index("events_about_orders", "key", postgresql_where=text("starts_with(key, 'order:')")),
    # For erasing a channel. Its orders' events are found by their keys.
    Index("events_by_channel", "channel", postgresql_where=text("NOT starts_with(type, 'order.')")),
)

# Kept: it has one row.
feed = Table(
    "feed",
    metadata,
    required("pruned_through", BigInteger),
    # The furthest that a reader has come.
    required("read_through", BigInteger, server_default="0"),
)

# Kept until the user deletes it.
endpoints = Table(
    "endpoints",
    metadata,
    Column("key", Id, primary_key=True),
    Column("types", ARRAY(Text)),
    sealed("destination"),
    # Its sender takes new events by itself until then, and is not signalled.
    Column("at_work_until", Instant),
    Column("disabled_at", Instant),
    Column("last_delivered_at", Instant),
    Column("failing_since", Instant),
    Column("last_error", Text),
    required("unanswered", Integer, server_default="0"),
    Column("rest_until", Instant),
)

# A row is deleted when its event is delivered, or pruned.
deliveries = Table(
    "deliveries",
    metadata,
    Column("endpoint", Id, ForeignKey("endpoints.key", ondelete="CASCADE"), primary_key=True),
    Column("position", BigInteger, primary_key=True),
    required("type", Text),
    required("key", Id),
    required("occurred_at", Instant),
    # Set only on the first pending row of each key, which is what keeps them in order.
    Column("due_at", Instant),
    required("tries", Integer, server_default="0"),
    Column("first_tried_at", Instant),
    Column("last_error", Text),
    # Its last answer had a Retry-After.
    required("asked_to_wait", Boolean, server_default="false"),
    Column("failed_at", Instant),
    # Only a failed row is dismissed. It is no longer reported, and can be replayed by its id.
    Column("dismissed_at", Instant),
    Column("overtaken_by", BigInteger),
    Index(
        "deliveries_due",
        "endpoint",
        "due_at",
        "position",
        postgresql_where=text("due_at IS NOT NULL"),
    ),
    Index(
        "deliveries_in_line",
        "endpoint",
        "key",
        "position",
        postgresql_where=text("failed_at IS NULL"),
    ),
    Index("deliveries_failed", "endpoint", "key", postgresql_where=text("failed_at IS NOT NULL")),
)
