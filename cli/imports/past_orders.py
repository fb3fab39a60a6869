"""Load past orders. The whole file is checked first, and then stored in short transactions.

One long transaction would keep its channels locked, and their new orders waiting.
"""

import shutil
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

from cli.imports.history import PastOrder, read_history
from cli.imports.options import whole
from cli.imports.progress import with_progress
from cli.imports.sheet import File
from cli.imports.times import DateOrder
from db.connections import channels
from db.database import Transaction
from db.limits import ATTENDED
from db.sales import orders, storing
from db.sales.storing import Copies
from db.statements import batches
from domain.orders import Sighting
from domain.sales.verdicts import Discovery
from runtime.services import Services

# While so many are read no channel is locked, for longer than a lane waits between its tries.
_READ_AT_ONCE = 2000
_STORED_AT_ONCE = 500

_Read = tuple[PastOrder, Sighting]


async def load(
    services: Services, source: File, dates: DateOrder | None, *, dry_run: bool
) -> Counter[str]:
    """Count the orders that were `loaded`, and those that Sooner had `imported` itself."""
    async with services.db.transaction(ATTENDED) as tx:
        platforms = {channel.key: channel.platform for channel in await channels.page(tx)}
    counts: Counter[str] = Counter()
    with _readable_twice(source) as file:
        checked = with_progress(_read(services, platforms, file, dates), "Checking")
        by_channel = Counter(past.channel for past, _ in checked)
        left = with_progress(_read(services, platforms, file, dates), "Orders", by_channel.total())
        while read := list(islice(left, _READ_AT_ONCE)):
            read.sort(key=lambda each: each[0].channel)
            for some in batches(read, _STORED_AT_ONCE):
                async with whole(services, dry_run) as tx:
                    counts += await _store(tx, services, some)
    if not dry_run:
        await orders.assign_past_tiers(services.db, by_channel, services.settings.polling)
    return counts


@contextmanager
def _readable_twice(source: File) -> Iterator[File]:
    if source.path.is_file():
        yield source
        return
    with source.path.open("rb") as pipe, tempfile.NamedTemporaryFile() as copy:
        shutil.copyfileobj(pipe, copy)
        copy.flush()
        yield replace(source, path=Path(copy.name))


def _read(
    services: Services, platforms: Mapping[str, str], file: File, dates: DateOrder | None
) -> Iterator[_Read]:
    for past in read_history(file, dates):
        if past.channel not in platforms:
            raise past.fault(f"there is no channel {past.channel!r}")
        platform = services.platforms[platforms[past.channel]]
        if (sighting := platform.read_order(past.payload, past.imported_at)).problem:
            raise past.fault(f"payload: {sighting.problem}")
        yield past, sighting


async def _store(tx: Transaction, services: Services, read: Sequence[_Read]) -> Counter[str]:
    by_channel: dict[str, list[_Read]] = defaultdict(list)
    for past, sighting in read:
        by_channel[past.channel].append((past, sighting))
    locked, now = await channels.get_many(tx, by_channel, lock=True), datetime.now(UTC)
    given = [
        Copies(
            locked[key],
            [sighting for _, sighting in its],
            Discovery(found_by=None, tier=None, at=now, backlog=True),
            {sighting.platform_order_id: past.imported_at for past, sighting in its},
        )
        for key, its in by_channel.items()
    ]
    results = await storing.store_all(tx, given, services.settings.polling, now)
    records = (record for stored in results for record in stored.records.values())
    return Counter("imported" if record.imported else "loaded" for record in records)
