"""The user's figures, and the listings that show them."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"

Id = sa.Text(collation="C")
Instant = sa.DateTime(timezone=True)

DUE = (
    "live AND should_show IS NOT NULL AND (unsure OR shows IS DISTINCT FROM should_show) "
    "AND NOT ambiguous AND obstacle IS NULL AND refusal IS NULL AND (takes_zero OR should_show > 0)"
)
URGENCY = "(CASE WHEN should_show = 0 THEN 0 WHEN shows > should_show THEN 1 ELSE 2 END)"
ON_SALE = "live AND should_show = 0 AND (sells_past_zero OR COALESCE(shows, 1) > 0)"


def required(name: str, kind: Any, default: str | None = None) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, server_default=default)


def create(table: str, key: list[str], *columns: sa.Column[Any]) -> None:
    of_channel = sa.ForeignKeyConstraint(["channel"], ["channels.key"], f"{table}_channel_fkey")
    primary = sa.PrimaryKeyConstraint(*key, name=f"{table}_pkey")
    op.create_table(table, *columns, primary, *[of_channel] * ("channel" in key))


def index(name: str, table: str, columns: list[Any], where: str) -> None:
    op.create_index(name, table, columns, postgresql_where=sa.text(where))


def upgrade() -> None:
    op.add_column("channels", required("inventory_sync", sa.Text(), "off"))
    op.add_column("channels", required("inventory_cap", sa.Integer(), "10"))
    op.add_column("channels", required("inventory_buffer", sa.Integer(), "0"))
    op.add_column("channels", sa.Column("inventory_location", sa.Text()))
    create(
        "figures",
        ["product"],
        required("product", Id),
        required("quantity", sa.Integer()),
        required("as_of", Instant),
    )
    create(
        "units_sold",
        ["order_id", "product"],
        required("order_id", sa.BigInteger()),
        required("product", Id),
        required("units", sa.BigInteger()),
        required("imported_at", Instant),
    )
    op.create_index("units_sold_since", "units_sold", ["product", "imported_at"])
    create(
        "inventory_changes",
        ["id"],
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        required("kind", sa.Text()),
        sa.Column("product", Id),
        sa.Column("channel", Id),
        required("at", Instant),
    )
    index("inventory_changes_of_channels", "inventory_changes", ["channel"], "product IS NULL")
    create(
        "inventory_channels",
        ["channel"],
        required("channel", Id),
        required("turn", sa.BigInteger(), "0"),
        sa.Column("rest_until", Instant),
        required("failures", sa.Integer(), "0"),
        sa.Column("last_error", sa.Text()),
        required("check_number", sa.BigInteger(), "0"),
        required("check_at", Instant),
        required("check_wanted", sa.Boolean(), "true"),
        sa.Column("checked_at", Instant),
        required("check_failures", sa.Integer(), "0"),
        sa.Column("check_error", sa.Text()),
        sa.Column("check_refusal", sa.Text()),
    )
    create(
        "listings",
        ["channel", "id"],
        required("channel", Id),
        required("id", Id),
        required("found", sa.JSON(none_as_null=True)),
        required("listing_id", Id),
        required("budget", Id),
        required("batch", Id),
        sa.Column("obstacle", sa.Text()),
        required("takes_zero", sa.Boolean()),
        required("sells_past_zero", sa.Boolean()),
        sa.Column("product", Id),
        required("ambiguous", sa.Boolean(), "false"),
        required("live", sa.Boolean(), "false"),
        sa.Column("should_show", sa.Integer()),
        sa.Column("shows", sa.Integer()),
        required("unsure", sa.Boolean(), "false"),
        required("sales", sa.BigInteger(), "0"),
        required("likelihood", sa.Double()),
        sa.Column("refusal", sa.Text()),
        sa.Column("detail", sa.Text()),
        sa.Column("again_at", Instant),
        sa.Column("since", Instant),
        sa.Column("shown_at", Instant),
        sa.Column("touched_at", Instant),
        sa.Column("revised_on", Instant),
        required("revisions", sa.Integer(), "0"),
    )
    index("listings_by_product", "listings", ["product"], "product IS NOT NULL")
    in_turn = ["budget", sa.text(URGENCY), sa.text("likelihood DESC")]
    index("listings_in_turn", "listings", in_turn, DUE)
    index("listings_awaited", "listings", ["product", "since"], DUE)
    index("listings_again", "listings", ["again_at"], "again_at IS NOT NULL")
    index("listings_on_sale", "listings", ["channel"], ON_SALE)
    create(
        "inventory_waits",
        ["id"],
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        required("product", Id),
        required("at", Instant),
        required("sell_out", sa.Boolean()),
        sa.Column("seconds", sa.Double()),
    )
    op.create_index("inventory_waits_by_age", "inventory_waits", ["at"])
    index("inventory_waits_open", "inventory_waits", ["product"], "seconds IS NULL")
