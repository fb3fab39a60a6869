"""One table for the due times, claims and failures of background work."""

import sqlalchemy as sa
from alembic import op

revision = "0019"
down_revision = "0018"

Id, Instant = sa.Text(collation="C"), sa.DateTime(timezone=True)

COPY = """
    INSERT INTO jobs (kind, subject, item, due_at, requested_for, reason, failures, last_error)
    SELECT 'reconcile', channel, '', due_at, CASE WHEN wanted IS NOT NULL THEN due_at END, wanted,
        failures, last_error FROM reconciliations
    UNION ALL SELECT 'check_listings', channel, '', check_at, NULL,
        CASE WHEN check_wanted THEN 'changed' END, check_failures, check_error
        FROM inventory_channels
    UNION ALL SELECT 'send_levels', channel, '', coalesce(rest_until, 'epoch'), NULL, NULL,
        failures, last_error FROM inventory_channels
    UNION ALL SELECT 'refetch', channel, kind || ':' || platform_id, due_at, NULL, NULL, tries, NULL
        FROM refetches
    UNION ALL SELECT 'rejudge', channel, '', at, at, CASE WHEN own THEN 'own' END, 0, NULL
        FROM rejudgings
"""
# Each listing has the token of the check that last saw it, and a later check's must be higher.
GO_ON = "SELECT setval('job_tokens', max(check_number) + 1) FROM inventory_channels"
MOVED = {
    "reconciliations": "due_at wanted step failures last_error",
    "inventory_channels": "turn rest_until failures last_error check_number check_at check_wanted "
    "check_failures check_error",
    "endpoints": "claim",
    "monitors": "claim",
}


def upgrade() -> None:
    op.execute("CREATE SEQUENCE job_tokens")
    op.create_table(
        "jobs",
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("subject", Id, nullable=False),
        sa.Column("item", Id, nullable=False),
        sa.Column("due_at", Instant),
        sa.Column("token", sa.BigInteger(), nullable=False, server_default="0"),
        sa.Column("requested_for", Instant),
        sa.Column("reason", sa.Text()),
        sa.Column("failures", sa.Integer(), nullable=False, server_default="0"),
        sa.Column("last_error", sa.Text()),
        sa.PrimaryKeyConstraint("kind", "subject", "item", name="jobs_pkey"),
    )
    op.create_index("jobs_due", "jobs", ["kind", "due_at"])
    op.create_index("jobs_of_subject", "jobs", ["kind", "subject", "due_at"])
    op.get_bind().exec_driver_sql(COPY)
    op.execute(GO_ON)
    for table, columns in MOVED.items():
        for column in columns.split():
            op.drop_column(table, column)
    op.drop_table("refetches")
    op.drop_table("rejudgings")
