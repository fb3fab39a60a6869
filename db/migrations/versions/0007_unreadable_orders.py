"""An index of the orders whose latest copy could not be read."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_index(
        "orders_unreadable", "orders", ["id"], postgresql_where=sa.text("problem IS NOT NULL")
    )
