"""Define the table of ended dashboard sessions. An open one is only a signed cookie."""

from sqlalchemy import Column, Table

from db.tables.columns import Id, Instant, metadata, required

# Pruned once its cookie has expired.
sign_outs = Table(
    "sign_outs",
    metadata,
    Column("session", Id, primary_key=True),
    required("expires_at", Instant),
)
