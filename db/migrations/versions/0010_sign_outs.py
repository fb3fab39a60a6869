"""The dashboard's sign-outs, and the indexes that erasing a shop or a seller needs."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.create_table(
        "sign_outs",
        sa.Column("session", sa.Text(collation="C"), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("session", name="sign_outs_pkey"),
    )
    for name, table, column, condition in (
        ("events_by_channel", "events", "channel", "NOT starts_with(type, 'order.')"),
        ("orders_by_shop", "orders", "scope", "scope <> ''"),
    ):
        op.create_index(name, table, [column], postgresql_where=sa.text(condition))
