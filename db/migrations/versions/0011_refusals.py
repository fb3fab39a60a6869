"""When a parked channel is next tried, and how large a page its shop can serve."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

# A wrong client secret used to park a shop with these words, and when it did is not known.
# A refusal under keys other than today's is tried again.
DOUBT_THE_PARKED = """
    UPDATE credentials SET refused_at = installed_at, refused_application = '' FROM channels
    WHERE key = channel AND state = 'needs_attention'
        AND last_error LIKE '%to renew the token (invalid_request)%'
"""


def upgrade() -> None:
    op.add_column("credentials", sa.Column("retry_at", sa.DateTime(timezone=True)))
    op.create_index(
        "credentials_to_retry",
        "credentials",
        ["retry_at"],
        postgresql_where=sa.text("retry_at IS NOT NULL"),
    )
    op.add_column("reconciliations", sa.Column("largest_page", sa.Integer()))
    op.execute(DOUBT_THE_PARKED)
