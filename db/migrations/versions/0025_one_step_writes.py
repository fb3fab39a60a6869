"""Stop storing a write between its reading and its sending, which now follow in one step."""

from alembic import op

revision = "0025"
down_revision = "0024"


def upgrade() -> None:
    # An order whose write was not begun is still due, and is read again.
    op.drop_column("order_writers", "intent")
    op.drop_column("order_writers", "send_by")
