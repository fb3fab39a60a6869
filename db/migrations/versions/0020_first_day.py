"""Add what probes find, a platform's warning about a parcel, and a listing's stock level."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

revision = "0020"
down_revision = "0019"

# A listing that takes no 0 is now due until it shows 1.
IN_TURN = """
    CREATE INDEX listings_in_turn ON listings (
        budget,
        (CASE WHEN should_show = 0 THEN 0 WHEN shows > should_show THEN 1 ELSE 2 END),
        likelihood DESC
    )
    WHERE live AND should_show IS NOT NULL AND (unsure OR shows IS DISTINCT FROM should_show)
        AND NOT ambiguous AND obstacle IS NULL AND refusal IS NULL
        AND (takes_zero OR should_show > 0 OR unsure OR shows IS DISTINCT FROM 1)
"""


def upgrade() -> None:
    for table, name, type_, default in (
        ("channels", "required_permissions", ARRAY(sa.Text()), "{}"),
        ("channels", "access_problems", JSONB(), "[]"),
        ("channels", "routes_to_services", sa.Boolean(), "false"),
        ("consents", "required", ARRAY(sa.Text()), "{}"),
    ):
        op.add_column(table, sa.Column(name, type_, nullable=False, server_default=default))
    op.add_column("shipments", sa.Column("warning", sa.Text()))
    op.add_column("listings", sa.Column("level_id", sa.Text(collation="C")))
    op.execute("CREATE INDEX shipments_warned ON shipments (since) WHERE warning IS NOT NULL")
    op.execute("CREATE INDEX listings_by_level ON listings (level_id) WHERE level_id IS NOT NULL")
    op.drop_index("listings_in_turn")
    op.execute(IN_TURN)
