"""Channels' accounts and subscriptions, refused tokens, and consent links."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

Instant = sa.DateTime(timezone=True)
Id = sa.Text(collation="C")


def upgrade() -> None:
    for name in ("account_id", "account_name"):
        op.add_column("channels", sa.Column(name, Id))
        op.create_index(
            f"channels_by_{name}",
            "channels",
            [name],
            postgresql_where=sa.text(f"{name} IS NOT NULL"),
        )
    op.add_column("channels", sa.Column("push", sa.Text()))
    op.add_column("channels", sa.Column("push_checked_at", Instant))
    op.add_column("channels", sa.Column("awaited", sa.JSON()))
    op.add_column("credentials", sa.Column("granted_at", Instant))
    op.add_column("credentials", sa.Column("refused_at", Instant))
    op.add_column("credentials", sa.Column("refused_application", sa.Text()))
    op.create_index(
        "credentials_refused",
        "credentials",
        ["refused_at"],
        postgresql_where=sa.text("refused_at IS NOT NULL"),
    )
    op.create_table(
        "consents",
        sa.Column("state", sa.LargeBinary(), nullable=False),
        sa.Column("platform", sa.Text(), nullable=False),
        sa.Column("request", sa.JSON(), nullable=False),
        sa.Column("expires_at", Instant, nullable=False),
        sa.PrimaryKeyConstraint("state", name="consents_pkey"),
    )
