"""Define the tables of heartbeats, alerts and restores."""

from sqlalchemy import Boolean, Column, Table, Text

from db.tables.columns import Document, Id, Instant, metadata, required

# Kept: one row for each kind of process, and for each schedule that should be running.
heartbeats = Table(
    "heartbeats",
    metadata,
    Column("process", Text, primary_key=True),
    required("at", Instant),
)

# A row is deleted once its trouble is over, and each target has been notified.
alerts = Table(
    "alerts",
    metadata,
    Column("key", Id, primary_key=True),
    required("record", Document),
)

# Kept: it has at most one row, by which a restore from a backup is noticed.
restores = Table(
    "restores",
    metadata,
    Column("is_the_one", Boolean, primary_key=True, server_default="true"),
    # Where this database was last seen, and when.
    required("place", Text),
    Column("timeline", Text),
    required("seen_at", Instant),
    Column("restored_at", Instant),
    # The orders since the backup have yet to be found again.
    required("catching_up", Boolean, server_default="false"),
)
