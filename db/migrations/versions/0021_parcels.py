"""Allow untracked post and further boxes, and keep each shipment's products."""

import sqlalchemy as sa
from alembic import op

revision = "0021"
down_revision = "0020"

PRODUCTS = """
    UPDATE shipments SET products = orders.products
    FROM orders WHERE orders.id = shipments.order_id AND orders.products::text <> '{}'
"""


def upgrade() -> None:
    op.alter_column("shipments", "tracking_number", nullable=True)
    for name, type_, default in (
        ("extra", sa.Boolean(), "false"),
        ("products", sa.JSON(), "{}"),
        ("untracked_before", sa.JSON(), "{}"),
        ("corrections", sa.Integer(), "0"),
    ):
        op.add_column("shipments", sa.Column(name, type_, nullable=False, server_default=default))
    op.add_column("shipments", sa.Column("carrier_sent", sa.Text()))
    op.execute(PRODUCTS)
