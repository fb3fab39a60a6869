"""What the adaptive policy keeps: each channel's weight and slot, and each platform's plan."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column(
        "channels", sa.Column("order_weight", sa.Double(), server_default="0", nullable=False)
    )
    op.add_column("channels", sa.Column("slot_at", sa.DateTime(timezone=True)))
    op.add_column("channels", sa.Column("interval_seconds", sa.Double()))
    op.execute("""
        UPDATE channels c SET order_weight = greatest(1, (
            SELECT sum(exp(
                date_part('epoch', o.platform_order_created_at - c.last_order_at) / (60 * 86400)
            ))
            FROM orders o
            WHERE o.channel = c.key AND o.platform_order_created_at
                BETWEEN c.last_order_at - interval '2 years' AND c.last_order_at
        ))
        WHERE last_order_at IS NOT NULL
    """)
    op.create_table(
        "plans",
        sa.Column("platform", sa.Text(), nullable=False),
        sa.Column("terms", sa.JSON(), nullable=False),
        sa.Column("plan", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("platform", name="plans_pkey"),
    )
