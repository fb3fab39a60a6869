"""Define the table of background jobs, which `db.jobs` uses."""

from sqlalchemy import BigInteger, Column, Index, Integer, Sequence, Table, Text

from db.tables.columns import Id, Instant, metadata, required

# With one sequence for all, a token is not given twice, even if a row is deleted and made anew.
NEXT_TOKEN = Sequence("job_tokens", metadata=metadata).next_value()

# A row is deleted when it is done and does not recur, or by `jobs.forget` when its subject goes.
jobs = Table(
    "jobs",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("subject", Id, primary_key=True),
    Column("item", Id, primary_key=True),
    Column("due_at", Instant),
    required("token", BigInteger, server_default="0"),
    # This is the earliest time asked for by a request that no claim has served yet.
    Column("requested_for", Instant),
    Column("reason", Text),
    required("failures", Integer, server_default="0"),
    Column("last_error", Text),
    Index("jobs_due", "kind", "due_at"),
    Index("jobs_of_subject", "kind", "subject", "due_at"),
)
