"""Finding an order by its buyer, dismissals that can be undone, and gaps by the hour."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY

revision = "0014"
down_revision = "0013"

Instant = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.add_column("orders", sa.Column("terms", ARRAY(sa.BigInteger())))
    op.create_index("orders_by_terms", "orders", ["terms"], postgresql_using="gin")
    op.create_index("orders_termless", "orders", ["id"], postgresql_where=sa.text("terms IS NULL"))
    number = sa.text("upper(translate(tracking_number, ' -', ''))")
    op.create_index("shipments_by_number", "shipments", [number])

    op.add_column("deliveries", sa.Column("dismissed_at", Instant))
    op.add_column("handovers", sa.Column("dismissed_at", Instant))
    dismissed = sa.text("dismissed_at IS NOT NULL")
    op.create_index(
        "handovers_dismissed", "handovers", ["first_seen_at"], postgresql_where=dismissed
    )

    op.add_column("detections", sa.Column("retry_of", sa.BigInteger()))
    op.add_column("patrols", sa.Column("active_at", Instant))
    op.add_column(
        "patrols", sa.Column("idle_seconds", sa.Double(), nullable=False, server_default="0")
    )
    op.create_table(
        "poll_hours",
        sa.Column("hour", Instant, nullable=False),
        sa.Column("platform", sa.Text(), nullable=False),
        sa.Column("tier", sa.Text(), nullable=False),
        sa.Column("gaps", sa.BigInteger(), nullable=False),
        sa.Column("seconds", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("hour", "platform", "tier", name="poll_hours_pkey"),
    )
