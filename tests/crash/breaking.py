"""Sooner with a safeguard taken out, to show that the checks notice.

python -m tests.crash.breaking NAME,NAME COMMAND
"""

import asyncio
import logging
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from typing import Any
from unittest.mock import AsyncMock, patch

from cli.main import main
from db.limits import Limits
from db.quotas import rate_limiter
from domain.connections.channels import Channel
from domain.events import EventType
from domain.order_records import OrderRecord
from domain.sales.units.ledger import Ledger
from domain.sales.units.states import Units, count
from domain.sales.units.stock import Taken, taken
from domain.sales.verdicts import announcement
from domain.shipping.deciding import Decision, Look, decide
from domain.shipping.records import Shipment
from domain.shops.product_records import ProductRecord, merge
from marketplaces.tiktok.units import read_lines
from outbound.webhooks import WebhookSender
from runtime.logs import configure
from web.intake import Intake

_commit, _send = Intake.commit, WebhookSender.send
_in_background: list[asyncio.Task[None]] = []
_first_looks: dict[str, Look | None] = {}


async def _acknowledge_first(*arguments: Any) -> None:
    _in_background.append(asyncio.create_task(_commit(*arguments)))


def _import_at_each_change(*records: Any) -> EventType | None:
    return announcement(*records) and EventType.ORDER_IMPORTED


def _ignore_holds(group: Any, *, waiting: int, held: int, **rest: Any) -> Any:
    return read_lines(group, waiting=waiting + held, held=0, **rest)


def _write_unread(shipment: Shipment, _look: Look | None, *rest: Any) -> Decision:
    """As it would if it did not read again: by the first look that this process had."""
    return decide(shipment, _first_looks.setdefault(shipment.key, _look), *rest)


def _take_every_line(record: OrderRecord) -> Units:
    return count(replace(record, portfolio_only=False))


def _forget_what_left(record: OrderRecord) -> Units:
    return count(replace(record, ledger=Ledger()))


def _reserve_nothing(record: OrderRecord, now: datetime) -> Taken:
    return replace(taken(record, now), reserved=Counter())


def _last_write_wins(_before: ProductRecord, *arguments: Any, **options: Any) -> Any:
    return merge(ProductRecord(), *arguments, **options)


async def _take_any_answer(*arguments: Any) -> Any:
    return replace(await _send(*arguments), status=204, error=None)


def _log_everything(settings: Any) -> None:
    configure(settings)
    logging.getLogger("httpx").setLevel(logging.INFO)


# In the order of the checks that they should fail.
BREAKS: dict[str, Callable[[], Any]] = {
    "acknowledge-first": lambda: patch.object(Intake, "commit", _acknowledge_first),
    # The receipts' key refuses the second import, unless they are taken out too.
    "import-again": lambda: patch("domain.sales.verdicts.announcement", _import_at_each_change),
    "no-holds": lambda: patch("marketplaces.tiktok.orders.read_lines", _ignore_holds),
    "write-unread": lambda: patch("domain.shipping.deciding.decide", _write_unread),
    "every-line": lambda: patch.multiple(
        OrderRecord, units=property(_take_every_line), is_ours=lambda *_: True
    ),
    "no-ledger": lambda: patch.object(OrderRecord, "units", property(_forget_what_left)),
    "ignore-sales": lambda: patch("db.inventory.movements.record", AsyncMock()),
    "no-reservations": lambda: patch("domain.sales.units.stock.taken", _reserve_nothing),
    "no-shadow": lambda: patch.object(Channel, "sends_inventory", Channel.syncs_inventory),
    "last-write-wins": lambda: patch("db.shops.products.merge", _last_write_wins),
    "no-turns": lambda: patch.object(rate_limiter.SharedRateLimiter, "take", AsyncMock()),
    "take-any-answer": lambda: patch.object(WebhookSender, "send", _take_any_answer),
    "no-handovers": lambda: patch("db.outbox.receipts.begin", AsyncMock()),
    "no-repair": lambda: patch("scheduling.schedules.repair", AsyncMock()),
    "no-time-limits": lambda: patch.object(Limits, "as_sql", lambda *_, **__: "SELECT"),
    "log-urls": lambda: patch("runtime.logs.configure", _log_everything),
}

if __name__ == "__main__":
    for name in sys.argv.pop(1).split(","):
        BREAKS[name]().start()
    main()
