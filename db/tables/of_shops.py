"""Define the tables of webhooks, products and reconciliations."""

from sqlalchemy import (
    Column,
    Index,
    Integer,
    LargeBinary,
    SmallInteger,
    Table,
    Text,
    UniqueConstraint,
    text,
)

from db.tables.columns import Document, Id, Instant, channel_key, metadata, required, serial

# Pruned.
inbox = Table(
    "inbox",
    metadata,
    serial(),
    required("platform", Text),
    required("shop", Id),
    required("delivery_id", Id),
    Column("app", Text),
    required("topic", Text),
    required("resource", Id),
    Column("buyer", Id),
    required("triggered_at", Instant),
    required("received_at", Instant),
    required("body", LargeBinary),
    required("lane", SmallInteger),
    required("state", Text, server_default="pending"),
    Column("outcome", Text),
    Column("problem", Text),
    required("tries", Integer, server_default="0"),
    # Set only on a pending row that has failed.
    Column("retry_at", Instant),
    Column("settled_at", Instant),
    UniqueConstraint("shop", "delivery_id", "platform", name="inbox_once"),
    Index("inbox_pending", "lane", "shop", "id", postgresql_where=text("state = 'pending'")),
    Index(
        "inbox_pending_orders",
        "shop",
        "resource",
        postgresql_where=text("state = 'pending' AND starts_with(resource, 'order:')"),
    ),
    Index("inbox_failing", "shop", "resource", postgresql_where=text("retry_at IS NOT NULL")),
    Index(
        "inbox_set_aside",
        "state",
        "shop",
        postgresql_where=text("state NOT IN ('pending', 'done')"),
    ),
    Index("inbox_by_age", "settled_at", postgresql_where=text("settled_at IS NOT NULL")),
)

# Live ones are kept until their channel is closed. Tombstones are pruned.
products = Table(
    "products",
    metadata,
    channel_key(primary_key=True),
    Column("platform_product_id", Id, primary_key=True),
    required("record", Document),
    Column("seen_at", Instant),
    # Null while the product is live.
    Column("gone_at", Instant),
    Index("products_tombstones", "gone_at", postgresql_where=text("gone_at IS NOT NULL")),
)


# Kept: one row for each channel that is reconciled.
reconciliations = Table(
    "reconciliations",
    metadata,
    channel_key(primary_key=True),
    Column("running", Document),
    Column("last", Document),
    Column("orders_compared_at", Instant),
    # Set when a page times out, so that every worker asks the shop for less.
    Column("largest_page", Integer),
)
