"""Define the tables of stock counts, what orders take from them, and listings."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Double,
    Index,
    Integer,
    Table,
    Text,
    text,
)
from sqlalchemy.dialects.postgresql import JSONB

from db.tables.columns import Document, Id, Instant, channel_key, metadata, required, serial

# These are text, so that a query and its partial index say exactly the same.
DIFFERS = "(unsure OR shows IS DISTINCT FROM should_show)"
DUE = (
    f"should_show IS NOT NULL AND {DIFFERS} AND NOT ambiguous AND obstacle IS NULL "
    "AND refusal IS NULL AND (takes_zero OR should_show > 0 OR unsure OR shows IS DISTINCT FROM 1)"
)
URGENCY = "(CASE WHEN should_show = 0 THEN 0 WHEN shows > should_show THEN 1 ELSE 2 END)"
ON_SALE_SOLD_OUT = "live AND should_show = 0 AND (sells_past_zero OR COALESCE(shows, 1) > 0)"

# The position of a movement whose event has no number yet. It is after every cursor.
UNNUMBERED = 2**63 - 1

# Kept until the user deletes it. A product's latest count: `on_hand`, or a net `quantity`.
stock_counts = Table(
    "figures",
    metadata,
    Column("product", Id, primary_key=True),
    Column("quantity", Integer),
    required("counted_at", Instant),
    Column("on_hand", BigInteger),
    Column("cursor", Text),
    Column("position", BigInteger),
    CheckConstraint("(on_hand IS NULL) <> (position IS NULL)", name="figures_one_form"),
)

# A row is deleted when its order has nothing left of the product, or its reservation lapses.
open_units = Table(
    "open_units",
    metadata,
    Column("order_id", BigInteger, primary_key=True),
    Column("product", Id, primary_key=True),
    required("committed", BigInteger),
    required("reserved", BigInteger),
    Column("lapses_at", Instant),
    Index("open_units_by_product", "product"),
    Index("open_units_lapsing", "lapses_at", postgresql_where=text("lapses_at IS NOT NULL")),
)

# Pruned. Each is a change of an order's committed units, or of those that have left the shelf.
movements = Table(
    "movements",
    metadata,
    serial(),
    required("order_id", BigInteger),
    required("product", Id),
    required("committed", BigInteger),
    required("gone", BigInteger),
    # When the units left. A parcel that is withdrawn is taken back at that same time.
    required("at", Instant),
    # Both are null if no event reports the movement.
    Column("event_id", BigInteger),
    Column("position", BigInteger),
    Index("movements_by_time", "product", "at"),
    Index("movements_by_position", "product", "position"),
    Index("movements_by_age", "at"),
    Index("movements_unnumbered", "event_id", postgresql_where=text(f"position = {UNNUMBERED}")),
)

# A row is deleted when its product is no longer oversold. Until then it is not announced again.
oversold = Table("oversold", metadata, Column("product", Id, primary_key=True))

# A row is deleted when the listings have been recounted for it. It is only ever inserted and has
# no foreign key, so that an order's import waits for nothing here.
inventory_changes = Table(
    "inventory_changes",
    metadata,
    serial(),
    required("kind", Text),
    Column("product", Id),
    Column("channel", Id),
    required("at", Instant),
    Column("sku", Id),
    # For a channel, the last of its listings that has been matched.
    Column("after", Id),
    Index("inventory_changes_of_channels", "channel", postgresql_where=text("product IS NULL")),
)

# One row for each channel that syncs its inventory, or whose listings were read on request.
inventory_channels = Table(
    "inventory_channels",
    metadata,
    channel_key(primary_key=True),
    Column("checked_at", Instant),
    Column("check_refusal", Text),
    # When the latest poll before a write began.
    Column("polled_at", Instant),
)

# There is a row for each listing of a synced channel. Those of no product are kept too, so that a
# change to a portfolio takes no call.
listings = Table(
    "listings",
    metadata,
    channel_key(primary_key=True),
    Column("id", Id, primary_key=True),
    required("found", Document),
    # These eight are copied from `found`.
    required("listing_id", Id),
    required("budget", Id),
    required("batch", Id),
    Column("obstacle", Text),
    required("takes_zero", Boolean),
    required("sells_past_zero", Boolean),
    Column("sku", Id),
    Column("level_id", Id),
    # This is the fencing token of the check that last found the listing.
    required("check_number", BigInteger, server_default="0"),
    # The rest is explained in domain/inventory/listing_rules.py.
    Column("product", Id),
    Column("contains", JSONB(none_as_null=True)),
    required("ambiguous", Boolean, server_default="false"),
    required("live", Boolean, server_default="false"),
    Column("should_show", Integer),
    Column("shows", Integer),
    required("unsure", Boolean, server_default="false"),
    required("sales", BigInteger, server_default="0"),
    required("likelihood", Double),
    Column("refusal", Text),
    Column("detail", Text),
    required("failures", Integer, server_default="0"),
    Column("again_at", Instant),
    Column("since", Instant),
    Column("shown_at", Instant),
    Column("touched_at", Instant),
    Column("moved_at", Instant),
    Column("revised_on", Instant),
    required("revisions", Integer, server_default="0"),
    Index("listings_by_sku", "sku"),
    Index("listings_by_level", "level_id", postgresql_where=text("level_id IS NOT NULL")),
    Index(
        "listings_by_part",
        "contains",
        postgresql_using="gin",
        postgresql_where=text("contains IS NOT NULL"),
    ),
    Index("listings_by_product", "product", postgresql_where=text("product IS NOT NULL")),
    Index(
        "listings_in_turn",
        "budget",
        text(URGENCY),
        text("likelihood DESC"),
        postgresql_where=text(f"live AND {DUE}"),
    ),
    Index("listings_again", "again_at", postgresql_where=text("again_at IS NOT NULL")),
    Index("listings_on_sale", "channel", postgresql_where=text(ON_SALE_SOLD_OUT)),
)

# Pruned. One for each stock count or sale that changed what a live listing should show.
inventory_waits = Table(
    "inventory_waits",
    metadata,
    serial(),
    required("product", Id),
    required("at", Instant),
    required("sell_out", Boolean),
    # This is how long the last listing took to show the change. It is null until then.
    Column("seconds", Double),
    Index("inventory_waits_by_age", "at"),
    Index("inventory_waits_open", "product", postgresql_where=text("seconds IS NULL")),
)
