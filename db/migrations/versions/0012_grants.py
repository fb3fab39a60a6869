"""What a seller has granted and until when, how a link stands, and unclaimed installations."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY

revision = "0012"
down_revision = "0011"

Id = sa.Text(collation="C")
Instant = sa.DateTime(timezone=True)


def upgrade() -> None:
    column: sa.Column[Any]
    for column in (
        sa.Column("shop_from_seller", sa.Boolean(), nullable=False, server_default="false"),
        sa.Column("id_scope", sa.Text()),
        sa.Column("permissions", ARRAY(sa.Text())),
        sa.Column("access_expires_at", Instant),
        sa.Column("expiry_announced", Instant),
    ):
        op.add_column("channels", column)
    op.create_index(
        "channels_by_access_expires_at",
        "channels",
        ["access_expires_at"],
        postgresql_where=sa.text("access_expires_at IS NOT NULL"),
    )
    for column in (
        sa.Column("tries", sa.Integer(), nullable=False, server_default="0"),
        sa.Column("failed_tries", sa.Integer(), nullable=False, server_default="0"),
        sa.Column("tried_at", Instant),
        sa.Column("is_used", sa.Boolean(), nullable=False, server_default="false"),
        sa.Column("channel", Id),
    ):
        op.add_column("consents", column)
    op.create_table(
        "installations",
        sa.Column("id", Id, nullable=False),
        sa.Column("platform", sa.Text(), nullable=False),
        sa.Column("shop", Id, nullable=False),
        sa.Column("app", sa.Text(), nullable=False),
        sa.Column("permissions", ARRAY(sa.Text())),
        sa.Column("installed_at", Instant, nullable=False),
        sa.Column("expires_at", Instant, nullable=False),
        sa.Column("unclaimed", sa.LargeBinary()),
        sa.Column("channel", Id),
        sa.PrimaryKeyConstraint("id", name="installations_pkey"),
    )
    op.create_index(
        "installations_unclaimed",
        "installations",
        ["shop", "platform", "app"],
        unique=True,
        postgresql_where=sa.text("channel IS NULL"),
    )
