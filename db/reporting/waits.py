"""Build the wait report, in which an order is dated by when the buyer placed it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Row, func, literal_column, select

from db.database import Transaction
from db.tables import orders
from domain.polling.tiers import Polling
from domain.reporting.reports import (
    WaitByFinder,
    WaitByTier,
    WaitPoint,
    WaitReport,
    Waits,
    WaitTable,
)
from domain.values import LONG_AGO

_LONG_WAIT_SECONDS = 7200

_PLACED = orders.c.platform_order_created_at
_SECONDS = orders.c.wait_seconds
# Each group's waits come as one string of floats, in a third of the time that a sort would take.
_PACKED = func.string_agg(func.float8send(_SECONDS), literal_column("''::bytea")).label("waits")

_Groups = Sequence[Row[*tuple[Any, ...]]]


async def report(
    tx: Transaction,
    polling: Polling,
    *,
    since: datetime | None = None,
    split_at: datetime | None = None,
) -> WaitReport:
    dawn = LONG_AGO + timedelta(seconds=polling.day_start_seconds)
    into_the_day = _PLACED - func.date_bin(timedelta(days=1), _PLACED, dawn)
    night = into_the_day >= timedelta(seconds=polling.day_length_seconds)
    groups = await _grouped(
        tx,
        since or LONG_AGO,
        orders.c.found_by,
        night.label("night"),
        ((split_at or LONG_AGO) <= _PLACED).label("after"),
    )
    if split_at is None:
        return WaitReport(**dict(_table(groups)))
    before, after = (_table([g for g in groups if g.after is side]) for side in (False, True))
    return WaitReport(**dict(_table(groups)), split_at=split_at, before=before, after=after)


async def over_time(
    tx: Transaction, since: datetime, step: timedelta, origin: datetime | None = None
) -> list[WaitPoint]:
    """Return the waits in each step of time, counted from `origin` or else from `since`."""
    at = func.greatest(since, func.date_bin(step, _PLACED, origin or since))
    groups = await _grouped(tx, since, at.label("at"))
    return [WaitPoint(**point) for point in _by(groups, "platform", "tier", "at")]


async def _grouped(tx: Transaction, since: datetime, *also_by: ColumnElement[Any]) -> _Groups:
    names = (orders.c.platform, orders.c.tier, *also_by)
    counted = (orders.c.wait_counts, _SECONDS.is_not(None), since <= _PLACED)
    return (await tx.execute(select(*names, _PACKED).where(*counted).group_by(*names))).all()


def _table(groups: _Groups) -> WaitTable:
    return WaitTable(
        overall=_summary(group.waits for group in groups),
        groups=[
            WaitByTier(**waits, period="night" if waits["night"] else "day")
            for waits in _by(groups, "platform", "tier", "night")
        ],
        by_found_by=[WaitByFinder(**waits) for waits in _by(groups, "platform", "found_by")],
    )


def _by(groups: _Groups, *names: str) -> Iterator[dict[str, Any]]:
    """Yield each combination of values that these columns have, with a summary of its waits."""
    gathered = defaultdict(list)
    for group in groups:
        gathered[tuple(getattr(group, name) for name in names)].append(group.waits)
    for values in sorted(gathered, key=lambda values: [(v is None, v) for v in values]):
        yield dict(zip(names, values, strict=True)) | dict(_summary(gathered[values]))


def _summary(packed: Iterable[bytes]) -> Waits:
    seconds = np.frombuffer(b"".join(packed), ">f8").astype(float)
    if not seconds.size:
        return Waits(orders=0, p50_seconds=None, p90_seconds=None, max_seconds=None, over_2h=0)
    p50, p90, worst = np.quantile(seconds, [0.5, 0.9, 1], overwrite_input=True).tolist()
    long = int(np.count_nonzero(seconds > _LONG_WAIT_SECONDS))
    return Waits(
        orders=seconds.size, p50_seconds=p50, p90_seconds=p90, max_seconds=worst, over_2h=long
    )
