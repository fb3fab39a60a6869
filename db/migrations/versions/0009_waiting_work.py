"""Visits and portfolio changes that wait for a channel's lock."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

Id = sa.Text(collation="C")


def upgrade() -> None:
    op.create_table(
        "late_visits",
        sa.Column("channel", Id, nullable=False),
        sa.PrimaryKeyConstraint("channel", name="late_visits_pkey"),
    )
    op.add_column(
        "rejudgings", sa.Column("own", sa.Boolean(), nullable=False, server_default=sa.false())
    )
