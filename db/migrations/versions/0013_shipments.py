"""Shipments, and the time by which each open order is to be shipped."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY

revision = "0013"
down_revision = "0012"

Id = sa.Text(collation="C")
Instant = sa.DateTime(timezone=True)
Document = sa.JSON(none_as_null=True)

# As text, since PostgreSQL's JSON operators refuse a document that has a NUL anywhere.
COPY_SHIP_BY = """
    UPDATE orders SET ship_by = substring(facts::text FROM '"ship_by"[:] ?"([^"]+)"')::timestamptz
    WHERE status = 'open' AND imported_at IS NOT NULL
"""


def upgrade() -> None:
    op.add_column("orders", sa.Column("ship_by", Instant))
    op.execute(COPY_SHIP_BY)
    to_ship = sa.text("status = 'open' AND imported_at IS NOT NULL AND ship_by IS NOT NULL")
    op.create_index("orders_to_ship", "orders", ["ship_by"], postgresql_where=to_ship)
    op.create_table(
        "order_writers",
        sa.Column("order_id", sa.BigInteger(), nullable=False),
        sa.Column("fence", sa.BigInteger(), nullable=False, server_default="0"),
        sa.Column("intent", Document),
        sa.Column("send_by", Instant),
        sa.Column("unsure_until", Instant),
        sa.PrimaryKeyConstraint("order_id", name="order_writers_pkey"),
        sa.ForeignKeyConstraint(["order_id"], ["orders.id"], name="order_writers_order_id_fkey"),
    )
    op.create_table(
        "shipments",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("key", Id, nullable=False),
        sa.Column("order", Id, nullable=False),
        sa.Column("order_id", sa.BigInteger(), nullable=False),
        sa.Column("channel", Id, nullable=False),
        sa.Column("platform", sa.Text(), nullable=False),
        sa.Column("platform_order_id", Id, nullable=False),
        sa.Column("ship_by", Instant),
        sa.Column("carrier", sa.Text(), nullable=False),
        sa.Column("tracking_number", sa.Text(), nullable=False),
        sa.Column("tracking_url", sa.Text()),
        sa.Column("shipped_at", Instant, nullable=False),
        sa.Column("notify_buyer", sa.Boolean(), nullable=False),
        sa.Column("lines", Document, nullable=False),
        sa.Column("created_at", Instant, nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("since", Instant, nullable=False),
        sa.Column("reason", sa.Text()),
        sa.Column("detail", sa.Text()),
        sa.Column("due_at", Instant),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("writes_in_doubt", sa.Integer(), nullable=False),
        sa.Column("sent", sa.Boolean(), nullable=False),
        sa.Column("acknowledged", Document, nullable=False),
        sa.Column("replaces", ARRAY(sa.Text()), nullable=False),
        sa.PrimaryKeyConstraint("id", name="shipments_pkey"),
        sa.UniqueConstraint("key", name="shipments_key_key"),
        sa.ForeignKeyConstraint(
            ["order_id"], ["order_writers.order_id"], name="shipments_order_id_fkey"
        ),
        sa.ForeignKeyConstraint(["channel"], ["channels.key"], name="shipments_channel_fkey"),
        sa.CheckConstraint(
            "(state = 'pending') = (due_at IS NOT NULL)", name="shipments_due_while_pending"
        ),
    )
    op.create_index("shipments_by_order", "shipments", ["order_id"])
    op.create_index("shipments_by_channel", "shipments", ["channel", "id"])
    op.create_index("shipments_by_age", "shipments", ["created_at"])
    due, unconfirmed = sa.text("due_at IS NOT NULL"), sa.text("state <> 'confirmed'")
    op.create_index("shipments_due", "shipments", ["ship_by"], postgresql_where=due)
    op.create_index(
        "shipments_unconfirmed", "shipments", ["state", "id"], postgresql_where=unconfirmed
    )
