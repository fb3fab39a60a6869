"""Define the tables of orders, their receipts, and erasures."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Double,
    ForeignKey,
    Index,
    LargeBinary,
    Table,
    Text,
    UniqueConstraint,
    func,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY

from db.tables.columns import Document, Id, Instant, channel_key, metadata, required, serial

# An order that was closed under an earlier release has no `closed_at`, but it was seen closed.
CLOSED_SINCE = "COALESCE(closed_at, GREATEST(observed_at, removed_at), first_seen_at)"
CLOSED_WITH_BUYER = (
    "status IN ('shipped', 'cancelled') AND erased_at IS NULL AND expired_at IS NULL"
)
UNTAKEN = "fate <> 'delivered' AND is_open AND handovers.dismissed_at IS NULL"

# Kept: a row is the proof that its order must not be imported again.
orders = Table(
    "orders",
    metadata,
    serial(),
    required("platform_order_id", Id),
    required("platform", Text),
    required("scope", Id),
    channel_key(),
    required("seen_by", ARRAY(Id)),
    required("first_seen_at", Instant),
    Column("facts", Document),
    Column("platform_order_created_at", Instant),
    required("status", Text),
    Column("observed_at", Instant),
    Column("problem", Text),
    required("products", Document),
    Column("skip_reason", Text),
    Column("imported_at", Instant),
    Column("imported_elsewhere_at", Instant),
    required("steps", Document),
    Column("found_by", Text),
    Column("tier", Text),
    Column("found_at", Instant),
    Column("wait_seconds", Double),
    required("wait_counts", Boolean),
    required("dormant", Boolean),
    Column("removed_at", Instant),
    Column("erased_at", Instant),
    Column("number", Id),
    Column("buyer", Id),
    required("rivals", Document, server_default="{}"),
    required("elsewhere", Document, server_default="{}"),
    Column("parent_order_id", Id),
    # Whether any of it is on hold. Null for an order of an edition that did not record it.
    Column("held", Boolean),
    Column("cancelled_at", Instant),
    Column("closed_at", Instant),
    Column("expired_at", Instant),
    Column("buyer_dropped", Boolean),
    Column("ship_by", Instant),
    # What a search finds it by. Null in a row of an earlier release, until a sweep has come to it.
    Column("terms", ARRAY(BigInteger)),
    required("contains", Document, server_default="{}"),
    required("portfolio_only", Boolean, server_default="false"),
    # Null in a row of an earlier release, whose copy alone shows what has left.
    Column("ledger", Document),
    # These two follow from the count of its units.
    required("has_units_to_ship", Boolean, server_default="false"),
    required("is_ambiguous", Boolean, server_default="false"),
    # It is open, and has a line that fits no product.
    required("has_unmatched", Boolean, server_default="false"),
    # The states of its fulfillment requests, for a poll to compare. Null if it has none.
    Column("requests", Document),
    Column("waiting_since", Instant),
    # One row an order, even if its account is connected twice.
    UniqueConstraint("platform_order_id", "platform", "scope", name="orders_once"),
    CheckConstraint("(imported_at IS NULL) <> (skip_reason IS NULL)", name="orders_one_verdict"),
    Index("orders_by_channel", "channel", "id"),
    # These two hold all that the funnel and the wait report read, in a fraction of the space.
    Index("orders_by_age", "first_seen_at", postgresql_include=["skip_reason"]),
    Index(
        "orders_waits",
        "platform_order_created_at",
        postgresql_include=["platform", "tier", "found_by", "wait_seconds"],
        postgresql_where=text("wait_counts AND wait_seconds IS NOT NULL"),
    ),
    Index("orders_by_status", "status", "id"),
    Index("orders_skipped", "skip_reason", "id", postgresql_where=text("skip_reason IS NOT NULL")),
    Index("orders_unreadable", "id", postgresql_where=text("problem IS NOT NULL")),
    Index("orders_by_number", "number", postgresql_where=text("number IS NOT NULL")),
    Index("orders_by_buyer", "buyer", postgresql_where=text("buyer IS NOT NULL")),
    Index("orders_by_terms", "terms", postgresql_using="gin"),
    Index("orders_termless", "id", postgresql_where=text("terms IS NULL")),
    # For erasing a shop. eBay's orders have no scope, and are erased by channel.
    Index("orders_by_shop", "scope", postgresql_where=text("scope <> ''")),
    Index("orders_by_placing", "platform_order_created_at"),
    Index("orders_by_import", "imported_at", postgresql_where=text("imported_at IS NOT NULL")),
    Index(
        "orders_by_parent", "parent_order_id", postgresql_where=text("parent_order_id IS NOT NULL")
    ),
    Index("orders_open", "channel", postgresql_where=text("status = 'open'")),
    Index("orders_to_ship", "ship_by", postgresql_where=text("has_units_to_ship")),
    Index("orders_unmatched", "channel", "id", postgresql_where=text("has_unmatched")),
    Index("orders_ambiguous", "channel", postgresql_where=text("is_ambiguous")),
    Index("orders_requested", "scope", postgresql_where=text("requests IS NOT NULL")),
    Index("orders_waiting", "waiting_since", postgresql_where=text("waiting_since IS NOT NULL")),
    Index("orders_expiring", text(CLOSED_SINCE), postgresql_where=text(CLOSED_WITH_BUYER)),
    Index(
        "orders_undecided",
        "seen_by",
        postgresql_using="gin",
        postgresql_where=text(
            "imported_at IS NULL AND imported_elsewhere_at IS NULL AND status = 'open'"
        ),
    ),
)

# This is `OrderRecord.key` in SQL.
KEY = func.concat_ws(
    ":", "order", orders.c.platform, func.nullif(orders.c.scope, ""), orders.c.platform_order_id
)

# Pruned.
order_payloads = Table(
    "order_payloads",
    metadata,
    Column("order_id", BigInteger, ForeignKey("orders.id", ondelete="CASCADE"), primary_key=True),
    required("logged_at", Instant),
    required("body", LargeBinary),
    Index("order_payloads_by_age", "logged_at"),
)

# Kept with its order: whether the user's system has taken its `order.imported`.
handovers = Table(
    "handovers",
    metadata,
    Column("key", Id, primary_key=True),
    # This is copied from the order, so that a funnel counts the same orders at each stage.
    required("first_seen_at", Instant),
    required("imported_at", Instant),
    # This is the import event's position in the feed, once it has one.
    Column("position", BigInteger),
    required("fate", Text),
    required("at", Instant),
    Column("endpoint", Id),
    Column("dismissed_at", Instant),
    # This says whether the order is open. It is updated only until the order has been taken.
    required("is_open", Boolean, server_default="true"),
    Index("handovers_untaken", "position", postgresql_where=text(UNTAKEN)),
    Index(
        "handovers_dismissed", "first_seen_at", postgresql_where=text("dismissed_at IS NOT NULL")
    ),
    Index("handovers_by_age", "first_seen_at", postgresql_include=["fate"]),
    Index(
        "handovers_open",
        "position",
        postgresql_where=text("fate IN ('in_flight', 'undeliverable')"),
    ),
)

# Kept: without its marker, the next copy of an order would bring the address back.
erasures = Table(
    "erasures",
    metadata,
    Column("scope", Id, primary_key=True),
    Column("platform", Text, primary_key=True),
    Column("subject", Id, primary_key=True),
    required("erased_at", Instant),
)

# Kept: the record that each was met. It holds ids, and nobody's details. Deletions of accounts that
# Sooner never knew are pruned.
privacy_requests = Table(
    "privacy_requests",
    metadata,
    serial(),
    required("key", Id),
    required("demand", Text),
    required("platform", Text),
    required("shop", Id),
    required("channels", ARRAY(Id)),
    Column("buyer", Id),
    required("platform_order_ids", ARRAY(Id)),
    required("received_at", Instant),
)
