"""Provide `sooner import`. A file is loaded whole or not at all."""

import math
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Annotated

import typer

from cli import output
from cli.imports import daily, loading, past_orders
from cli.imports.channels import as_new_channels, calls_per_day, read_channels
from cli.imports.options import (
    Column,
    Dates,
    DryRun,
    Encoding,
    Given,
    show_ignored,
    source,
    verb,
    whole,
)
from cli.imports.portfolio import read_portfolios, read_shared_portfolio
from cli.imports.watches import load_watches, read_watches
from db.connections import channels as channel_rows
from db.sales import rejudging
from domain.connections.channels import Channel
from runtime import process
from runtime.services import Services

app = typer.Typer(help="Load files, each whole or not at all.", no_args_is_help=True)


@app.command()
def channels(
    file: Given,
    dry_run: DryRun = False,
    encoding: Encoding = "utf-8",
    column: Column = None,
    dates: Dates = None,
) -> None:
    """Create or change channels from CSV, and show the calls a day that they need."""

    async def load(services: Services) -> None:
        now = datetime.now(UTC)
        sheet, specs = read_channels(source(file, encoding, column), services.platforms, dates)
        show_ignored(sheet)
        if dry_run and services.settings.database_url is None:
            fleet = list(as_new_channels(specs, services.platforms))
            output.say(f"The file's {len(specs):,} channels are valid. No Sooner is running.", "")
        else:
            async with whole(services, dry_run) as tx:
                changes = await loading.load_channels(tx, services, specs, now)
                fleet = await channel_rows.page(tx)
            new = sum(change.before is None for change in changes)
            same = sum(c.before == c.after and not c.new_credentials for c in changes)
            counts = f"{new:,} new, {len(changes) - new - same:,} changed, {same:,} unchanged"
            output.say(f"{verb(dry_run)} {len(changes):,} channels: {counts}.", "")
        _show_needs(fleet, services, now)

    process.run(load)


@app.command()
def portfolio(
    file: Given,
    replace: Annotated[
        bool, typer.Option("--replace", help="Also remove these channels' other products.")
    ] = False,
    dry_run: DryRun = False,
    encoding: Encoding = "utf-8",
    column: Column = None,
    shared: Annotated[
        bool, typer.Option("--shared", help="Load the shared portfolio, which names no channel.")
    ] = False,
) -> None:
    """Add or replace products in channels' portfolios, or in the shared one, from CSV."""

    async def load_shared(services: Services) -> None:
        sheet, rows = read_shared_portfolio(source(file, encoding, column))
        show_ignored(sheet)
        async with whole(services, dry_run) as tx:
            await loading.load_shared_portfolio(tx, rows, datetime.now(UTC), replace=replace)
        output.say(f"{verb(dry_run)} {len(rows):,} items for the shared portfolio.")
        if not dry_run:
            let_in = await _let_in(services)
            output.say(f"Waiting orders that they let in: {let_in:,}.")

    async def load(services: Services) -> None:
        sheet, by_channel = read_portfolios(source(file, encoding, column))
        show_ignored(sheet)
        async with whole(services, dry_run) as tx:
            await loading.load_portfolios(tx, by_channel, datetime.now(UTC), replace=replace)
            let_in = await rejudging.rehearse(tx, sorted(by_channel)) if dry_run else 0
        if not dry_run:
            let_in = await _let_in(services)
        items = sum(len(rows) for rows in by_channel.values())
        output.say(
            f"{verb(dry_run)} {items:,} items for {len(by_channel):,} channels. "
            f"Waiting orders that they let in: {let_in:,}."
        )

    process.run(load_shared if shared else load)


@app.command()
def orders(
    file: Given,
    dry_run: DryRun = False,
    encoding: Encoding = "utf-8",
    column: Column = None,
    dates: Dates = None,
) -> None:
    """Load orders that another system imported, from JSON Lines. They announce nothing."""

    async def load(services: Services) -> None:
        counts = await past_orders.load(
            services, source(file, encoding, column), dates, dry_run=dry_run
        )
        output.say(f"{verb(dry_run)} {counts['loaded']:,} past orders, as handled_elsewhere.")
        if both := counts["imported"]:
            output.say(f"Sooner had imported {both:,} more itself. See that none is shipped twice.")

    process.run(load)


app.command()(daily.shipments)
app.command()(daily.inventory)


@app.command()
def watches(
    file: Given,
    monitor: Annotated[str | None, typer.Option(help="For rows that name no monitor.")] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Also remove these monitors' other watches.")
    ] = False,
    dry_run: DryRun = False,
    encoding: Encoding = "utf-8",
    column: Column = None,
) -> None:
    """Add or replace monitors' watches, from CSV."""

    async def load(services: Services) -> None:
        sheet, by_monitor = read_watches(source(file, encoding, column), monitor)
        show_ignored(sheet)
        async with whole(services, dry_run) as tx:
            total = await load_watches(tx, services.sources, by_monitor, replace=replace)
        names = ", ".join(by_monitor) or "no monitor"
        output.say(f"{verb(dry_run)} watches: {total:,}, for {names}.")

    process.run(load)


async def _let_in(services: Services) -> int:
    let_in = await rejudging.catch_up(services.db, math.inf)
    if let_in and services.settings.temporal_address:
        await (await services.signals()).wake_all(await rejudging.fetches(services.db))
    return let_in


def _show_needs(fleet: Iterable[Channel], services: Services, now: datetime) -> None:
    tiers, needs = calls_per_day(fleet, services.platforms, services.settings.polling, now)
    limits = [limit for limit in services.platforms.limits if limit.budget in needs]
    whom = f"{tiers['active']:,} active and {tiers['quiet']:,} quiet channels"
    if services.settings.polling.adaptive:
        whom = f"{tiers.total():,} channels at the slowest interval"
    output.table(
        f"Calls a day for {whom}, before visits and retries",
        ("Budget",),
        ("Needed", "Limit", "Reserve", ""),
        (
            (
                *(lim.budget, (need := round(needs[lim.budget])), lim.calls, lim.reserved_calls),
                "over: polls will be stretched" * (bool(lim.calls) and need > lim.scheduled_calls),
            )
            for lim in limits
        ),
    )
