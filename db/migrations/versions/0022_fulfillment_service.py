"""Let a channel be its shop's fulfillment service, and keep the answers that it owes."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0022"
down_revision = "0021"

INSTANT, ID = sa.DateTime(timezone=True), sa.Text(collation="C")
INDEXES = (
    "orders_requested ON orders (scope) WHERE requests IS NOT NULL",
    "orders_waiting ON orders (waiting_since) WHERE waiting_since IS NOT NULL",
    "answers_by_order ON answers (order_id)",
    "answers_by_channel ON answers (channel, id)",
    "answers_due ON answers (ship_by) WHERE due_at IS NOT NULL",
    "answers_unconfirmed ON answers (state, id) WHERE state <> 'confirmed'",
)


def upgrade() -> None:
    for table, name, type_, default in (
        ("channels", "fulfillment_service", sa.Text(), None),
        ("channels", "request_fulfillment", sa.Boolean(), "false"),
        ("channels", "service_location", sa.Text(), None),
        ("channels", "service_from", INSTANT, None),
        ("orders", "requests", sa.JSON(), None),
        ("orders", "waiting_since", INSTANT, None),
        ("order_writers", "by_request", sa.Boolean(), "false"),
        ("order_writers", "first_fence", sa.BigInteger(), "0"),
    ):
        op.add_column(table, sa.Column(name, type_, nullable=not default, server_default=default))
    required: dict[str, Any] = {
        **dict.fromkeys(("key", "order", "channel", "platform_order_id"), ID),
        **dict.fromkeys(("platform", "state"), sa.Text()),
        **dict.fromkeys(("lines", "acknowledged"), sa.JSON()),
        **dict.fromkeys(("created_at", "since"), INSTANT),
        **dict.fromkeys(("failures", "writes_in_doubt"), sa.Integer()),
        "order_id": sa.BigInteger(),
        "sent": sa.Boolean(),
    }
    op.create_table(
        "answers",
        sa.Column("id", sa.BigInteger(), sa.Identity(), primary_key=True),
        *(sa.Column(name, type_, nullable=False) for name, type_ in required.items()),
        *(sa.Column(name, INSTANT) for name in ("ship_by", "due_at")),
        *(sa.Column(name, sa.Text()) for name in ("reason", "detail")),
        sa.Column("is_signalled", sa.Boolean(), nullable=False, server_default="false"),
        sa.UniqueConstraint("key", name="answers_key_key"),
        sa.ForeignKeyConstraint(["order_id"], ["order_writers.order_id"]),
        sa.ForeignKeyConstraint(["channel"], ["channels.key"]),
        sa.CheckConstraint(
            "(state = 'pending') = (due_at IS NOT NULL)", name="answers_due_while_pending"
        ),
    )
    for index in INDEXES:
        op.execute(f"CREATE INDEX {index}")
