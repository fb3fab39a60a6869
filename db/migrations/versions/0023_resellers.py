"""Store what matching, leaving and following an order's later events need."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY

revision = "0023"
down_revision = "0022"

# PostgreSQL stores JSON that has an escaped NUL, and refuses to look inside it.
FLAG_UNMATCHED = r"""
    UPDATE orders SET has_unmatched = true
    WHERE status = 'open' AND EXISTS (
        SELECT FROM json_array_elements(
            replace(facts::text, '\u0000', '\u0020')::json -> 'lines'
        ) line
        WHERE products -> (line ->> 'line_id') IS NULL AND rivals -> (line ->> 'line_id') IS NULL
    )
"""


def upgrade() -> None:
    for table, name, type_, default in (
        ("channels", "excluded_skus", ARRAY(sa.Text()), "{}"),
        ("channels", "zeroing_since", sa.DateTime(timezone=True), None),
        ("channels", "was_zeroed", sa.Boolean(), "false"),
        ("consents", "shop_names", sa.Text(), None),
        ("consents", "code", sa.LargeBinary(), None),
        ("feed", "read_through", sa.BigInteger(), "0"),
        ("orders", "has_unmatched", sa.Boolean(), "false"),
    ):
        op.add_column(table, sa.Column(name, type_, nullable=not default, server_default=default))
    op.execute(FLAG_UNMATCHED)
    op.execute("CREATE INDEX orders_unmatched ON orders (channel, id) WHERE has_unmatched")
