"""Compress orders and their payloads with lz4, where the server has it."""

from alembic import op

revision = "0024"
down_revision = "0023"


def upgrade() -> None:
    # Only new values are affected, so no table is rewritten.
    op.execute("""
        DO $$ BEGIN
            ALTER TABLE orders ALTER facts SET COMPRESSION lz4;
            ALTER TABLE order_payloads ALTER body SET COMPRESSION lz4;
        EXCEPTION WHEN feature_not_supported THEN NULL;
        END $$
    """)
