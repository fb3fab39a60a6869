"""Build order traces, from CSV or from the installation's own orders."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from cli.imports.sheet import Columns, File, read_sheet
from cli.imports.times import DateOrder, order_shown_by, read_time
from domain.errors import InvalidInput
from domain.polling.replay.trace import Seller, Trace
from domain.values import DAY_SECONDS, from_unix, in_utc

MOST_CHANNELS = 200_000
_MOST_DAYS = 3 * 366

_COLUMNS = Columns(
    known=("channel", "placed_at"),
    required=("channel", "placed_at"),
    aliases=dict.fromkeys(("channel_key", "channel_id"), "channel")
    | {"platform_order_created_at": "placed_at"},
)


def read_sellers(path: Path, encoding: str, dates: DateOrder | None) -> list[Seller]:
    rows = read_sheet(File(path, encoding), _COLUMNS).rows
    dates = dates or order_shown_by(row.cells["placed_at"] for row in rows)
    orders = defaultdict(list)
    for row in rows:
        try:
            placed_at = in_utc(read_time(row.cells["placed_at"], dates))
        except ValueError as error:
            raise row.fault("placed_at", str(error)) from None
        orders[row.id("channel") or ""].append(placed_at.timestamp())
    # Sorted, so that the order of the rows makes no difference.
    return [Seller(key, sorted(orders[key])) for key in sorted(orders)]


def trace_of(
    sellers: Sequence[Seller], channels: int | None, start: datetime | None, end: datetime | None
) -> Trace:
    """Build a trace, by default from the first order's day to the end of the last order's day."""
    placed = [at for seller in sellers for at in seller.orders]
    if not placed:
        raise InvalidInput("There are no orders to replay.")
    first, last = min(placed), max(placed)
    connected_at = min(seller.connected_at for seller in sellers)
    scored_from = start.timestamp() if start else max(_midnight(first), connected_at)
    ends_at = end.timestamp() if end else _midnight(last) + DAY_SECONDS
    if scored_from >= ends_at:
        raise InvalidInput(
            f"There is nothing to score from {_day(scored_from)} to {_day(ends_at)}. "
            f"The orders run from {_day(first)} to {_day(last)}."
        )
    # What comes before the scored part is replayed from midnight, to be learnt from.
    starts_at = scored_from if scored_from <= first else _midnight(first)
    if ends_at - starts_at > _MOST_DAYS * DAY_SECONDS:
        raise InvalidInput(
            f"The replay would run from {_day(starts_at)} to {_day(ends_at)}, which is over the "
            "limit of three years. Look for a mistyped date."
        )
    cut = [replace(s, orders=[at for at in s.orders if at < ends_at]) for s in sellers]
    return Trace([*cut, *_idle(sellers, channels)], starts_at, scored_from, ends_at)


def _idle(sellers: Sequence[Seller], channels: int | None) -> list[Seller]:
    """Return sellers who never sell, to bring the number of channels up to `channels`."""
    channels = len(sellers) if channels is None else channels
    if channels < len(sellers):
        raise InvalidInput(
            f"--channels is {channels:,}, but the orders are those of {len(sellers):,} channels."
        )
    if channels > MOST_CHANNELS:
        raise InvalidInput(f"{channels:,} channels are over the limit of {MOST_CHANNELS:,}.")
    numbers = range(channels - len(sellers))
    return [Seller(f"idle/{number}") for number in numbers]


def _midnight(timestamp: float) -> float:
    return timestamp // DAY_SECONDS * DAY_SECONDS


def _day(timestamp: float) -> str:
    return f"{from_unix(timestamp):%Y-%m-%d}"
