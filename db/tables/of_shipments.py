"""Define the tables of shipments, rejections and answers, and of each order's one writer."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    ForeignKey,
    Index,
    Integer,
    Table,
    Text,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.schema import SchemaItem

from db.tables.columns import Document, Id, Instant, channel_key, metadata, required, serial

PLAIN_NUMBER = "upper(translate(tracking_number, ' -', ''))"

# Kept with its order. Attempts lock it in the order's place, so that no import waits for one.
order_writers = Table(
    "order_writers",
    metadata,
    Column("order_id", BigInteger, ForeignKey("orders.id"), primary_key=True),
    # Goes up with each reading, write and change. Whoever holds an earlier one may do nothing.
    required("fence", BigInteger, server_default="0"),
    # Until then a write may be on its way, and a reading would prove nothing.
    Column("unsure_until", Instant),
    # Most orders never have a rejection, so this saves each step a query.
    required("has_rejections", Boolean, server_default="false"),
    # Likewise, only an order that is shipped on request has an answer.
    required("by_request", Boolean, server_default="false"),
    # The fence before its first parcel, which answers may have moved on.
    required("first_fence", BigInteger, server_default="0"),
)


def _report(table: str) -> list[SchemaItem]:
    return [
        serial(),
        required("key", Id, unique=True),
        required("order", Id),
        required("order_id", BigInteger, ForeignKey("order_writers.order_id")),
        channel_key(),
        required("platform", Text),
        required("platform_order_id", Id),
        Column("ship_by", Instant),
        required("lines", Document),
        required("created_at", Instant),
        required("state", Text),
        required("since", Instant),
        Column("reason", Text),
        Column("detail", Text),
        Column("due_at", Instant),
        required("failures", Integer),
        required("writes_in_doubt", Integer),
        required("sent", Boolean),
        required("acknowledged", Document),
        # The sweep looks at due_at alone, so this keeps a pending one from being forgotten.
        CheckConstraint(
            "(state = 'pending') = (due_at IS NOT NULL)", name=f"{table}_due_while_pending"
        ),
        Index(f"{table}_by_order", "order_id"),
        Index(f"{table}_by_channel", "channel", "id"),
        Index(f"{table}_due", "ship_by", postgresql_where=text("due_at IS NOT NULL")),
        Index(f"{table}_unconfirmed", "state", "id", postgresql_where=text("state <> 'confirmed'")),
    ]


# Kept: a row is the proof that its parcel must not be sent again.
shipments = Table(
    "shipments",
    metadata,
    *_report("shipments"),
    required("carrier", Text),
    # Null for untracked post, and empty once it is erased.
    Column("tracking_number", Text),
    Column("tracking_url", Text),
    required("shipped_at", Instant),
    required("notify_buyer", Boolean),
    required("replaces", ARRAY(Text)),
    Column("warning", Text),
    required("extra", Boolean, server_default="false"),
    required("products", Document, server_default="{}"),
    required("untracked_before", Document, server_default="{}"),
    Column("carrier_sent", Text),
    required("corrections", Integer, server_default="0"),
    Index("shipments_warned", "since", postgresql_where=text("warning IS NOT NULL")),
    Index("shipments_by_number", text(PLAIN_NUMBER)),
    Index("shipments_by_age", "created_at"),
)

# Kept until the user deletes it, so that it is not sent again.
rejections = Table(
    "rejections", metadata, *_report("rejections"), required("cause", Text), Column("note", Text)
)

# Deleted once the order's requests need no answer. Its key is the order's.
answers = Table(
    "answers",
    metadata,
    *_report("answers"),
    required("is_signalled", Boolean, server_default="false"),
)
