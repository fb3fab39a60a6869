"""One count of every unit: an order's ledger, the account of movements, kits and rejections.

`counting_units` then fills the new tables from the stored orders.
"""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0017"
down_revision = "0016"

Id = sa.Text(collation="C")
Instant = sa.DateTime(timezone=True)
UNNUMBERED = 2**63 - 1

# What was available. The open orders' units are added to it once they have been counted.
KEEP_AVAILABLE = """
    UPDATE figures SET quantity = NULL, on_hand = quantity - (
        SELECT COALESCE(sum(units), 0) FROM units_sold
        WHERE units_sold.product = figures.product AND imported_at > counted_at
    )
"""
COPY_PORTFOLIO_ONLY = """
    UPDATE orders SET portfolio_only = true FROM channels
    WHERE channels.key = orders.channel AND channels.portfolio_only
        AND (imported_at IS NOT NULL OR status IN ('open', 'cancel_requested'))
"""
NAME_AMBIGUOUS = r"""
    UPDATE orders SET
        skip_reason = CASE
            WHEN skip_reason = 'not_in_portfolio' AND rivals::text <> '{}' THEN 'ambiguous_product'
            ELSE skip_reason
        END,
        steps = regexp_replace(
            steps::text,
            '"not_in_portfolio"(, ?"status": ?"\w+", ?"hitch": ?)"two_products"',
            '"ambiguous_product"\1null',
            'g'
        )::json
    WHERE rivals::text <> '{}' OR strpos(steps::text, '"two_products"') > 0
"""
# A JSON operator would refuse a whole document for one NUL in its title.
COPY_SKUS = r"""
    UPDATE listings SET sku = told.sku
    FROM (
        SELECT channel, id, btrim(replace(found::text, '\u0000', '\u0001')::json ->> 'sku') AS sku
        FROM listings
    ) told
    WHERE (told.channel, told.id) = (listings.channel, listings.id)
        AND length(told.sku) BETWEEN 1 AND 200
"""


def required(name: str, type_: Any, *, default: str | None = None) -> sa.Column[Any]:
    return sa.Column(name, type_, nullable=False, server_default=default)


def upgrade() -> None:
    _orders()
    _rejections()
    _stock()
    _listings()


def _orders() -> None:
    op.add_column("orders", required("contains", sa.JSON(), default="{}"))
    op.add_column("orders", required("portfolio_only", sa.Boolean(), default="false"))
    op.add_column("orders", sa.Column("ledger", sa.JSON()))
    op.add_column("orders", required("has_units_to_ship", sa.Boolean(), default="false"))
    op.add_column("orders", required("is_ambiguous", sa.Boolean(), default="false"))
    op.drop_index("orders_to_ship")
    connection = op.get_bind()
    connection.exec_driver_sql(COPY_PORTFOLIO_ONLY)
    connection.exec_driver_sql(NAME_AMBIGUOUS)
    to_ship = sa.text("has_units_to_ship AND orders.ship_by IS NOT NULL")
    op.create_index("orders_to_ship", "orders", ["ship_by"], postgresql_where=to_ship)
    op.create_index(
        "orders_ambiguous", "orders", ["channel"], postgresql_where=sa.text("is_ambiguous")
    )
    is_kit = sa.text("contains IS NOT NULL")
    for table, column in (("portfolio_items", "channel"), ("shared_items", "product")):
        op.add_column(table, sa.Column("contains", sa.JSON()))
        op.create_index(f"{table}_kits", table, [column], postgresql_where=is_kit)


def _rejections() -> None:
    op.add_column("order_writers", required("has_rejections", sa.Boolean(), default="false"))
    op.create_table(
        "rejections",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        required("key", Id),
        required("order", Id),
        required("order_id", sa.BigInteger()),
        required("channel", Id),
        required("platform", sa.Text()),
        required("platform_order_id", Id),
        sa.Column("ship_by", Instant),
        required("lines", sa.JSON()),
        required("created_at", Instant),
        required("state", sa.Text()),
        required("since", Instant),
        sa.Column("reason", sa.Text()),
        sa.Column("detail", sa.Text()),
        sa.Column("due_at", Instant),
        required("failures", sa.Integer()),
        required("writes_in_doubt", sa.Integer()),
        required("sent", sa.Boolean()),
        required("acknowledged", sa.JSON()),
        required("cause", sa.Text()),
        sa.Column("note", sa.Text()),
        sa.PrimaryKeyConstraint("id", name="rejections_pkey"),
        sa.UniqueConstraint("key", name="rejections_key_key"),
        sa.ForeignKeyConstraint(
            ["order_id"], ["order_writers.order_id"], name="rejections_order_id_fkey"
        ),
        sa.ForeignKeyConstraint(["channel"], ["channels.key"], name="rejections_channel_fkey"),
        sa.CheckConstraint(
            "(state = 'pending') = (due_at IS NOT NULL)", name="rejections_due_while_pending"
        ),
    )
    op.create_index("rejections_by_order", "rejections", ["order_id"])
    op.create_index("rejections_by_channel", "rejections", ["channel", "id"])
    op.create_index(
        "rejections_due", "rejections", ["ship_by"], postgresql_where=sa.text("due_at IS NOT NULL")
    )
    unconfirmed = sa.text("state <> 'confirmed'")
    op.create_index(
        "rejections_unconfirmed", "rejections", ["state", "id"], postgresql_where=unconfirmed
    )


def _stock() -> None:
    op.alter_column("figures", "as_of", new_column_name="counted_at", nullable=True)
    # From PostgreSQL 18 this constraint has a name, which a renamed column would keep.
    op.alter_column("figures", "counted_at", nullable=False)
    op.alter_column("figures", "quantity", nullable=True)
    op.add_column("figures", sa.Column("on_hand", sa.BigInteger()))
    op.add_column("figures", sa.Column("cursor", sa.Text()))
    op.add_column("figures", sa.Column("position", sa.BigInteger()))
    op.execute(KEEP_AVAILABLE)
    op.create_check_constraint(
        "figures_one_form", "figures", "(on_hand IS NULL) <> (position IS NULL)"
    )
    op.drop_table("units_sold")
    op.create_table(
        "open_units",
        required("order_id", sa.BigInteger()),
        required("product", Id),
        required("committed", sa.BigInteger()),
        required("reserved", sa.BigInteger()),
        sa.Column("lapses_at", Instant),
        sa.PrimaryKeyConstraint("order_id", "product", name="open_units_pkey"),
    )
    op.create_index("open_units_by_product", "open_units", ["product"])
    lapses = sa.text("lapses_at IS NOT NULL")
    op.create_index("open_units_lapsing", "open_units", ["lapses_at"], postgresql_where=lapses)
    op.create_table(
        "movements",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        required("order_id", sa.BigInteger()),
        required("product", Id),
        required("committed", sa.BigInteger()),
        required("gone", sa.BigInteger()),
        required("at", Instant),
        sa.Column("event_id", sa.BigInteger()),
        sa.Column("position", sa.BigInteger()),
        sa.PrimaryKeyConstraint("id", name="movements_pkey"),
    )
    op.create_index("movements_by_time", "movements", ["product", "at"])
    op.create_index("movements_by_position", "movements", ["product", "position"])
    op.create_index("movements_by_age", "movements", ["at"])
    unnumbered = sa.text(f"position = {UNNUMBERED}")
    op.create_index("movements_unnumbered", "movements", ["event_id"], postgresql_where=unnumbered)
    op.create_table(
        "oversold",
        required("product", Id),
        sa.PrimaryKeyConstraint("product", name="oversold_pkey"),
    )


def _listings() -> None:
    op.add_column("inventory_changes", sa.Column("sku", Id))
    op.add_column("inventory_changes", sa.Column("after", Id))
    op.add_column("inventory_channels", sa.Column("polled_at", Instant))
    op.add_column("listings", sa.Column("sku", Id))
    op.add_column("listings", required("check_number", sa.BigInteger(), default="0"))
    op.add_column("listings", sa.Column("contains", JSONB()))
    op.add_column("listings", required("failures", sa.Integer(), default="0"))
    op.add_column("listings", sa.Column("moved_at", Instant))
    op.get_bind().exec_driver_sql(COPY_SKUS)
    # Nobody has looked for the sales behind the numbers that were stored.
    op.execute("UPDATE listings SET moved_at = now() WHERE live AND product IS NOT NULL")
    op.drop_index("listings_awaited")
    op.create_index("listings_by_sku", "listings", ["sku"])
    is_kit = sa.text("contains IS NOT NULL")
    op.create_index(
        "listings_by_part",
        "listings",
        ["contains"],
        postgresql_using="gin",
        postgresql_where=is_kit,
    )
