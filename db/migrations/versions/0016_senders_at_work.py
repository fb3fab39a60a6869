"""Whether an endpoint's sender is at work."""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    op.add_column("endpoints", sa.Column("at_work_until", sa.DateTime(timezone=True)))
