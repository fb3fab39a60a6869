"""Write what was read from a file, inside the one transaction of an import."""

from collections import defaultdict
from collections.abc import Mapping, Sized
from datetime import datetime

from cli.imports.channels import fault_in
from cli.imports.progress import with_progress
from cli.imports.sheet import Row
from db.connections import credentials, portfolio, shared_portfolio
from db.database import Transaction
from db.lifecycle.channel_setup import ChannelChange
from db.sales import rejudging
from db.statements import batches
from domain.connections.channels import ChannelSpec
from domain.connections.portfolio import BadItem, PortfolioItem
from domain.errors import SoonerError
from domain.values import LONG_AGO
from runtime.services import Services

_ITEMS_AT_ONCE = 10_000


async def load_channels(
    tx: Transaction, services: Services, specs: Mapping[str, tuple[Row, ChannelSpec]], now: datetime
) -> list[ChannelChange]:
    # Under the wrong key, every token would look new, and no worker could read what is written.
    await credentials.check_key(tx, services.cipher)
    changes = []
    for keys in with_progress(list(batches(sorted(specs))), "Channels"):
        batch = {key: specs[key][1] for key in keys}
        try:
            changes += await services.channel_setup.put(
                tx, batch, now, connected_by_default=LONG_AGO
            )
        except SoonerError as error:
            if error.channel is None:
                raise
            raise fault_in(specs[error.channel][0], error) from None
    return changes


async def load_portfolios(
    tx: Transaction,
    by_channel: Mapping[str, Mapping[PortfolioItem, Row]],
    now: datetime,
    *,
    replace: bool,
) -> None:
    """Write the portfolios, blocking no order. After the commit, `rejudging` imports matches."""
    known = await rejudging.request(tx, by_channel, now)
    for key in (key for key in by_channel if key not in known):
        raise next(iter(by_channel[key].values())).fault("channel", f"there is no channel {key!r}")
    for keys in with_progress(_in_parts(by_channel), "Portfolios"):
        try:
            await portfolio.write(tx, {key: by_channel[key] for key in keys}, whole=replace)
        except BadItem as error:
            rows, bad = by_channel[str(error.channel)], _named(error.item)
            row = next(row for item, row in rows.items() if _named(item) == bad)
            raise row.fault("product", error.problem) from None


def _named(item: PortfolioItem) -> tuple[str, str | None, str | None]:
    return item.product, item.sku, item.listing_id


def _in_parts(by_channel: Mapping[str, Sized]) -> list[list[str]]:
    parts, items = defaultdict(list), 0
    for key, rows in by_channel.items():
        parts[items // _ITEMS_AT_ONCE].append(key)
        items += len(rows)
    return list(parts.values())


async def load_shared_portfolio(
    tx: Transaction, rows: Mapping[PortfolioItem, Row], now: datetime, *, replace: bool
) -> None:
    write = shared_portfolio.replace if replace else shared_portfolio.put_products
    try:
        async with shared_portfolio.changing(tx, now):
            await write(tx, list(rows))
    except BadItem as error:
        raise rows[error.item].fault("product", error.problem) from None
