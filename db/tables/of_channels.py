"""Define the tables of channels, their credentials and portfolios, and their polls."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

from db.tables.columns import Document, Id, Instant, channel_key, metadata, required, sealed, serial

# Kept: a closed channel still owns its orders.
channels = Table(
    "channels",
    metadata,
    Column("key", Id, primary_key=True),
    required("platform", Text),
    required("customer", Id),
    Column("shop", Id),
    required("shop_from_seller", Boolean, server_default="false"),
    # Null in a row that format version 1 wrote.
    Column("id_scope", Text),
    Column("app", Text),
    Column("permissions", ARRAY(Text)),
    required("required_permissions", ARRAY(Text), server_default="{}"),
    required("access_problems", JSONB, server_default="[]"),
    Column("access_expires_at", Instant),
    # The end of access that was last announced.
    Column("expiry_announced", Instant),
    Column("account_id", Id),
    Column("account_name", Id),
    Column("push", Text),
    Column("push_checked_at", Instant),
    required("portfolio_only", Boolean),
    required("shared_portfolio", Boolean, server_default="false"),
    required("excluded_skus", ARRAY(Text), server_default="{}"),
    required("ship_unpaid", ARRAY(Text), server_default="{}"),
    required("catalogue", Text),
    required("connected_at", Instant),
    required("added_at", Instant),
    required("installed_at", Instant),
    Column("last_order_at", Instant),
    # This is the channel's decayed count of orders, as of its last order.
    required("order_weight", Double, server_default="0"),
    required("mode", Text),
    Column("import_from", Instant),
    required("state", Text),
    Column("last_error", Text),
    Column("next_poll_at", Instant),
    Column("last_polled_at", Instant),
    # Only the adaptive policy sets these. A request or a retry moves next_poll_at, not the slot.
    Column("slot_at", Instant),
    Column("interval_seconds", Double),
    required("awaits_cutover", Boolean),
    required("catching_up", Boolean),
    Column("webhooks_missed_at", Instant),
    required("routes_to_services", Boolean, server_default="false"),
    Column("cursor", Instant),
    # This is when the channel's last full poll began.
    Column("swept_at", Instant),
    # Since when its platform has counted orders that it did not send, and when that was given up.
    Column("short_since", Instant),
    Column("shortfall_passed_at", Instant),
    required("failures", Integer, server_default="0"),
    # This fencing token keeps an attempt that was given up for dead from moving the cursor.
    required("claim", BigInteger, server_default="0"),
    Column("requested_by", Text),
    # A request came in that a fetch already running cannot serve.
    required("wants_fresh_fetch", Boolean, server_default="false"),
    # These orders were pushed but not yet found. Each has the number of polls that missed it.
    Column("awaited", Document),
    required("inventory_sync", Text, server_default="off"),
    required("inventory_cap", Integer, server_default="10"),
    required("inventory_buffer", Integer, server_default="0"),
    Column("inventory_location", Text),
    Column("fulfillment_service", Text),
    required("request_fulfillment", Boolean, server_default="false"),
    Column("service_location", Text),
    Column("service_from", Instant),
    Column("zeroing_since", Instant),
    # It was last closed with `listings=zero`, so that request is safe to repeat.
    required("was_zeroed", Boolean, server_default="false"),
    # Selection looks at next_poll_at alone, so this is what keeps stopped channels unpolled.
    CheckConstraint(
        "next_poll_at IS NULL OR (state = 'connected' AND mode <> 'paused')",
        name="channels_due_only_while_running",
    ),
    Index("channels_due", "next_poll_at", "key", postgresql_where=text("next_poll_at IS NOT NULL")),
    Index("channels_by_customer", "customer"),
    Index("channels_by_shop", "shop"),
    *(
        Index(f"channels_by_{name}", name, postgresql_where=text(f"{name} IS NOT NULL"))
        for name in ("account_id", "account_name", "access_expires_at")
    ),
)

# One row for each polled platform, while the policy is adaptive.
plans = Table(
    "plans",
    metadata,
    Column("platform", Text, primary_key=True),
    # The settings that it was made under.
    required("terms", Document),
    required("plan", Document),
)

# Deleted when the channel is closed, or once its listings are at 0 after that.
credentials = Table(
    "credentials",
    metadata,
    channel_key(primary_key=True),
    # Changes when the user submits new credentials, and not when they are refreshed.
    required("version", BigInteger),
    sealed("submitted"),
    sealed("current"),
    sealed("access_token", nullable=True),
    Column("access_token_until", Instant),
    # When they last gave a token or, if they are used as they are, were last accepted.
    Column("granted_at", Instant),
    # Since when they have been refused, and to which application.
    Column("refused_at", Instant),
    Column("refused_application", Text),
    # When a disabled channel is next rechecked. Null unless its auth failure is uncertain.
    Column("retry_at", Instant),
    Index("credentials_to_retry", "retry_at", postgresql_where=text("retry_at IS NOT NULL")),
    Index("credentials_refused", "refused_at", postgresql_where=text("refused_at IS NOT NULL")),
)

# Pruned.
consents = Table(
    "consents",
    metadata,
    # Hashed, so that a reader of the database cannot use it.
    Column("state", LargeBinary, primary_key=True),
    required("platform", Text),
    required("request", Document),
    # These are the permissions that the user asked for.
    required("required", ARRAY(Text), server_default="{}"),
    required("expires_at", Instant),
    required("tries", Integer, server_default="0"),
    required("failed_tries", Integer, server_default="0"),
    Column("tried_at", Instant),
    required("is_used", Boolean, server_default="false"),
    # These are the channel that the link connected, and its shops as their seller knows them.
    Column("channel", Id),
    Column("shop_names", Text),
    # The hash of the code that connected it, by which a reload is told from a second seller.
    Column("code", LargeBinary),
)

# Pruned. Grants that began at the platform, for the user's app to claim.
installations = Table(
    "installations",
    metadata,
    Column("id", Id, primary_key=True),
    required("platform", Text),
    required("shop", Id),
    # This is empty for the platform's unnamed app.
    required("app", Text),
    Column("permissions", ARRAY(Text)),
    required("installed_at", Instant),
    required("expires_at", Instant),
    # A row has its grant until it is claimed, and its channel afterwards.
    sealed("unclaimed", nullable=True),
    Column("channel", Id),
    Index(
        "installations_unclaimed",
        "shop",
        "platform",
        "app",
        unique=True,
        postgresql_where=text("channel IS NULL"),
    ),
)

# Kept: the user replaces or deletes items.
portfolio_items = Table(
    "portfolio_items",
    metadata,
    serial(),
    channel_key(),
    required("product", Id),
    Column("sku", Id),
    Column("listing_id", Id),
    Column("contains", Document),
    Index("portfolio_items_kits", "channel", postgresql_where=text("contains IS NOT NULL")),
    Index("portfolio_items_by_product", "channel", "product"),
    Index("portfolio_items_by_sku", "channel", "sku"),
    Index("portfolio_items_by_listing", "channel", "listing_id"),
)

# Kept until the user deletes them. They apply to every channel that has `shared_portfolio`.
shared_items = Table(
    "shared_items",
    metadata,
    serial(),
    required("product", Id),
    required("sku", Id, unique=True),
    Column("contains", Document),
    Index("shared_items_kits", "product", postgresql_where=text("contains IS NOT NULL")),
    Index("shared_items_by_product", "product"),
)


# The channels that were locked when their customer visited. The next poll deletes the row.
# It has no foreign key, since checking one would wait for that lock.
late_visits = Table("late_visits", metadata, Column("channel", Id, primary_key=True))

# Pruned.
polls = Table(
    "polls",
    metadata,
    serial(),
    required("channel", Id),
    required("started_at", Instant),
    required("found_by", Text),
    required("outcome", Text),
    # This is the time since the start of the channel's previous successful poll.
    Column("gap_seconds", Double),
    Index("polls_by_age", "started_at"),
    Index("polls_by_channel", "channel", "started_at"),
)

# Pruned. The sum of each hour's gaps, so that a week's mean need not read every poll.
poll_hours = Table(
    "poll_hours",
    metadata,
    Column("hour", Instant, primary_key=True),
    Column("platform", Text, primary_key=True),
    Column("tier", Text, primary_key=True),
    required("gaps", BigInteger),
    required("seconds", Double),
)

# Pruned. The last visit of each customer that caused polls.
visits = Table(
    "visits",
    metadata,
    Column("customer", Id, primary_key=True),
    required("served_at", Instant),
)
