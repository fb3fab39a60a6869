"""What a warehouse needs of an order, the shared portfolio, and polls that come short."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY

revision = "0008"
down_revision = "0007"

Instant = sa.DateTime(timezone=True)
Id = sa.Text(collation="C")


def upgrade() -> None:
    _channels()
    _orders()
    op.create_table(
        "shared_items",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("product", Id, nullable=False),
        sa.Column("sku", Id, nullable=False),
        sa.PrimaryKeyConstraint("id", name="shared_items_pkey"),
        sa.UniqueConstraint("sku", name="shared_items_sku_key"),
    )
    op.create_index("shared_items_by_product", "shared_items", ["product"])
    op.create_table(
        "rejudgings",
        sa.Column("channel", Id, nullable=False),
        sa.Column("at", Instant, nullable=False),
        sa.ForeignKeyConstraint(["channel"], ["channels.key"], name="rejudgings_channel_fkey"),
        sa.PrimaryKeyConstraint("channel", name="rejudgings_pkey"),
    )


def _channels() -> None:
    for column in (
        sa.Column("shared_portfolio", sa.Boolean(), nullable=False, server_default="false"),
        sa.Column("ship_unpaid", ARRAY(sa.Text()), nullable=False, server_default="{}"),
        sa.Column("short_since", Instant),
        sa.Column("shortfall_passed_at", Instant),
    ):
        op.add_column("channels", column)
    # Each channel's next poll then reads its open orders again, and so fills in their new fields.
    op.execute("UPDATE channels SET swept_at = NULL")


def _orders() -> None:
    for name in ("rivals", "elsewhere"):
        op.add_column("orders", sa.Column(name, sa.JSON(), nullable=False, server_default="{}"))
    op.add_column("orders", sa.Column("parent_order_id", Id))
    op.add_column("orders", sa.Column("held", sa.Boolean()))
    for name in ("cancelled_at", "closed_at", "expired_at"):
        op.add_column("orders", sa.Column(name, Instant))
    op.create_index("orders_by_placing", "orders", ["platform_order_created_at"])
    for name, key, condition in (
        ("orders_by_import", "imported_at", "imported_at IS NOT NULL"),
        ("orders_by_parent", "parent_order_id", "parent_order_id IS NOT NULL"),
        ("orders_open", "channel", "status = 'open'"),
        (
            "orders_expiring",
            "COALESCE(closed_at, GREATEST(observed_at, removed_at), first_seen_at)",
            "status IN ('shipped', 'cancelled') AND erased_at IS NULL AND expired_at IS NULL",
        ),
    ):
        op.create_index(name, "orders", [sa.text(key)], postgresql_where=sa.text(condition))
