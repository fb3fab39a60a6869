"""Define the tables of call limits, of who is waiting to call, and of hourly counts."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Integer,
    Table,
)

from db.tables.columns import Id, Instant, metadata, required

# Hourly counts: a budget's calls by job, or a gate's decisions by outcome. Old hours are merged.
tallies = Table(
    "tallies",
    metadata,
    Column("hour", Instant, primary_key=True),
    Column("subject", Id, primary_key=True),
    Column("label", Id, primary_key=True),
    required("total", BigInteger),
)

# Kept: one row a budget, which all workers share.
budgets = Table(
    "budgets",
    metadata,
    Column("name", Id, primary_key=True),
    # No call before this: the end of a gap, or while paused the time of the next probe.
    Column("next_at", Instant),
    Column("day_started", Instant),
    required("spent", Integer, server_default="0"),
    # This counts the calls that could have waited, and so may not touch the reserve.
    required("spent_unhurried", Integer, server_default="0"),
    Column("paused_since", Instant),
    Column("probed_channel", Id),
)

# Each row waits for a rate-limit slot, and is deleted when it gets one or its lease ends.
turn_waiters = Table(
    "turn_waiters",
    metadata,
    Column("ticket", Id, primary_key=True),
    required("budget", Id),
    required("job", Id),
    required("urgent", Boolean),
    required("since", Instant),
    required("lease_until", Instant),
)

# Each row is an urgent patrol that batch work yields to. It is pruned after its lease ends.
turn_holds = Table(
    "turn_holds",
    metadata,
    Column("budget", Id, primary_key=True),
    Column("job", Id, primary_key=True),
    required("lease_until", Instant),
)
