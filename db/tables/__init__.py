"""Define every table. A change here needs a migration, and a test checks that the two agree.

Text from marketplaces is kept in `json` or `bytea`, since `text` and `jsonb` refuse NUL.
"""

from db.tables.columns import metadata
from db.tables.of_alerts import alerts, heartbeats, restores
from db.tables.of_budgets import budgets, tallies, turn_holds, turn_waiters
from db.tables.of_channels import (
    channels,
    consents,
    credentials,
    installations,
    late_visits,
    plans,
    poll_hours,
    polls,
    portfolio_items,
    shared_items,
    visits,
)
from db.tables.of_events import deliveries, endpoints, events, feed
from db.tables.of_inventory import (
    inventory_changes,
    inventory_channels,
    inventory_waits,
    listings,
    movements,
    open_units,
    oversold,
    stock_counts,
)
from db.tables.of_jobs import jobs
from db.tables.of_monitors import detections, monitors, notifications, patrols, watches
from db.tables.of_orders import erasures, handovers, order_payloads, orders, privacy_requests
from db.tables.of_sessions import sign_outs
from db.tables.of_shipments import answers, order_writers, rejections, shipments
from db.tables.of_shops import inbox, products, reconciliations

__all__ = [
    "alerts",
    "answers",
    "budgets",
    "channels",
    "consents",
    "credentials",
    "deliveries",
    "detections",
    "endpoints",
    "erasures",
    "events",
    "feed",
    "handovers",
    "heartbeats",
    "inbox",
    "installations",
    "inventory_changes",
    "inventory_channels",
    "inventory_waits",
    "jobs",
    "late_visits",
    "listings",
    "metadata",
    "monitors",
    "movements",
    "notifications",
    "open_units",
    "order_payloads",
    "order_writers",
    "orders",
    "oversold",
    "patrols",
    "plans",
    "poll_hours",
    "polls",
    "portfolio_items",
    "privacy_requests",
    "products",
    "reconciliations",
    "rejections",
    "restores",
    "shared_items",
    "shipments",
    "sign_outs",
    "stock_counts",
    "tallies",
    "turn_holds",
    "turn_waiters",
    "visits",
    "watches",
]
