"""Provide `sooner import`. A file is loaded whole or not at all."""

import math
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from cli import output
from cli.imports import loading
from cli.imports.channels import as_new_channels, calls_per_day, read_channels
from cli.imports.history import read_history
from cli.imports.inventory import read_counts
from cli.imports.portfolio import read_portfolios, read_shared_portfolio
from cli.imports.sheet import Sheet
from cli.imports.shipments import load_shipments, read_shipments
from cli.imports.times import DateOrder, exact_time_option
from cli.imports.watches import load_watches, read_watches
from db.connections import channels as channel_rows
from db.database import Transaction
from db.inventory import counts as stock_counts
from db.limits import ATTENDED
from db.sales import rejudging
from db.shipping.waiting_line import jobs_for
from domain.connections.channels import Channel
from domain.errors import InvalidInput
from domain.inventory.counts import AS_OF_IS_GONE, Counts
from runtime import process
from runtime.services import Services

app = typer.Typer(help="Load files, each whole or not at all.", no_args_is_help=True)

DryRun = Annotated[bool, typer.Option("--dry-run", help="Check the file, and change nothing.")]
Encoding = Annotated[str, typer.Option(help="The file's text encoding.")]
Dates = Annotated[DateOrder | None, typer.Option(help="How to read a date such as 01/02/2026.")]


@app.command()
def channels(
    file: Path, dry_run: DryRun = False, encoding: Encoding = "utf-8", dates: Dates = None
) -> None:
    """Create or change channels from CSV, and show the calls a day that they need."""

    async def load(services: Services) -> None:
        now = datetime.now(UTC)
        sheet, specs = read_channels(file, services.platforms, encoding, dates)
        _show_ignored(sheet)
        if dry_run and services.settings.database_url is None:
            fleet = list(as_new_channels(specs, services.platforms))
            output.say(f"The file's {len(specs):,} channels are valid. No Sooner is running.", "")
        else:
            async with _whole(services, dry_run) as tx:
                changes = await loading.load_channels(tx, services, specs, now)
                fleet = await channel_rows.page(tx)
            new = sum(change.before is None for change in changes)
            same = sum(c.before == c.after and not c.new_credentials for c in changes)
            counts = f"{new:,} new, {len(changes) - new - same:,} changed, {same:,} unchanged"
            output.say(f"{_verb(dry_run)} {len(changes):,} channels: {counts}.", "")
        _show_needs(fleet, services, now)

    process.run(load)


@app.command()
def portfolio(
    file: Path,
    replace: Annotated[
        bool, typer.Option("--replace", help="Also remove these channels' other products.")
    ] = False,
    dry_run: DryRun = False,
    encoding: Encoding = "utf-8",
    shared: Annotated[
        bool, typer.Option("--shared", help="Load the shared portfolio, which names no channel.")
    ] = False,
) -> None:
    """Add or replace products in channels' portfolios, or in the shared one, from CSV."""

    async def load_shared(services: Services) -> None:
        sheet, rows = read_shared_portfolio(file, encoding)
        _show_ignored(sheet)
        async with _whole(services, dry_run) as tx:
            await loading.load_shared_portfolio(tx, rows, datetime.now(UTC), replace=replace)
        output.say(f"{_verb(dry_run)} {len(rows):,} items for the shared portfolio.")
        if not dry_run:
            let_in = await _let_in(services)
            output.say(f"Waiting orders that they let in: {let_in:,}.")

    async def load(services: Services) -> None:
        sheet, by_channel = read_portfolios(file, encoding)
        _show_ignored(sheet)
        async with _whole(services, dry_run) as tx:
            await loading.load_portfolios(tx, by_channel, datetime.now(UTC), replace=replace)
            let_in = await rejudging.rehearse(tx, sorted(by_channel)) if dry_run else 0
        if not dry_run:
            let_in = await _let_in(services)
        items = sum(len(rows) for rows in by_channel.values())
        output.say(
            f"{_verb(dry_run)} {items:,} items for {len(by_channel):,} channels. "
            f"Waiting orders that they let in: {let_in:,}."
        )

    process.run(load_shared if shared else load)


@app.command()
def orders(
    file: Path, dry_run: DryRun = False, encoding: Encoding = "utf-8", dates: Dates = None
) -> None:
    """Load orders that another system imported, from JSON Lines. They announce nothing."""

    async def load(services: Services) -> None:
        history = read_history(file, encoding, dates)
        async with _whole(services, dry_run) as tx:
            counts = await loading.load_history(tx, services, history, datetime.now(UTC))
        output.say(f"{_verb(dry_run)} {counts['loaded']:,} past orders, as handled_elsewhere.")
        if both := counts["imported"]:
            output.say(f"Sooner had imported {both:,} more itself. See that none is shipped twice.")

    process.run(load)


@app.command()
def shipments(
    file: Path,
    carrier: Annotated[str | None, typer.Option(help="For rows that name no carrier.")] = None,
    skip_refused: Annotated[
        bool, typer.Option("--skip-refused", help="Load the other rows all the same.")
    ] = False,
    dry_run: DryRun = False,
    encoding: Encoding = "utf-8",
    dates: Dates = None,
) -> None:
    """Report the parcels in a CSV file to their platforms. Exits 1 if any row is refused."""

    async def load(services: Services) -> bool:
        sheet, now = read_shipments(file, encoding), datetime.now(UTC)
        _show_ignored(sheet)
        async with _whole(services, dry_run) as tx:
            loaded = await load_shipments(tx, services.platforms, sheet.rows, carrier, dates, now)
            jobs = await jobs_for(tx, loaded.changed, now)
            for _, fault in sorted(loaded.refused.items()):
                typer.echo(fault, err=True)
            if loaded.refused and not skip_refused:
                raise InvalidInput(
                    f"Refused: {len(loaded.refused):,}. Nothing was loaded. "
                    "Fix those rows, or give --skip-refused."
                )
        output.say(
            f"{_verb(dry_run)} shipments: {len(loaded.changed):,} to send, "
            f"{loaded.unchanged:,} known already, {len(loaded.refused):,} refused."
        )
        if jobs and not dry_run:
            woken = await (await services.signals()).wake_all(jobs)
            if woken < len(jobs):
                output.say("Temporal did not answer. They are sent once it does.")
        return not loaded.refused

    raise typer.Exit(0 if process.run(load) else 1)


@app.command()
def inventory(
    file: Path,
    counted_at: Annotated[
        datetime | None,
        typer.Option(
            parser=exact_time_option,
            metavar="TIME",
            help="For a column on_hand: when it was counted, with its zone, or `now`.",
        ),
    ] = None,
    cursor: Annotated[
        str | None, typer.Option(help="For a column quantity: the last event that it allows for.")
    ] = None,
    skip_refused: Annotated[
        bool, typer.Option("--skip-refused", help="Load the rest, if some have a newer count.")
    ] = False,
    as_of: Annotated[str | None, typer.Option(hidden=True)] = None,
    sell_out: Annotated[
        bool, typer.Option("--sell-out", help="It is meant to sell out most of the catalogue.")
    ] = False,
    dry_run: DryRun = False,
    encoding: Encoding = "utf-8",
    dates: Dates = None,
) -> None:
    """Set how many you have of each product in a CSV file, and leave the others."""

    async def load(services: Services) -> bool:
        if as_of:
            raise InvalidInput(AS_OF_IS_GONE)
        sheet, items = read_counts(file, encoding, dates)
        _show_ignored(sheet)
        given = Counts.model_construct(
            items=items, counted_at=counted_at, cursor=cursor, sell_out=sell_out, skip_refused=True
        )
        async with _whole(services, dry_run) as tx:
            try:
                loaded = await stock_counts.put(tx, given, datetime.now(UTC))
            except stock_counts.BadCount as error:
                option = f" (or --{error.name.replace('_', '-')})" * (error.name != "product")
                raise sheet.rows[error.place].fault(error.name + option, error.problem) from None
            for product in loaded.skipped:
                typer.echo(f"A newer count is stored for {product}.", err=True)
            if loaded.older and not skip_refused:
                raise InvalidInput(
                    f"Refused: {loaded.older:,}. Nothing was loaded. "
                    "Give a later count, or --skip-refused."
                )
            products = [item.product for item in items]
            effect = (
                await stock_counts.effect(tx, services.platforms, products) if dry_run else None
            )
        older = f" Refused: {loaded.older:,}." * bool(loaded.older)
        output.say(f"{_verb(dry_run)} counts: {loaded.products - loaded.older:,}.{older}")
        if effect:
            calls = ", ".join(f"{count:,} of {budget}" for budget, count in effect.calls.items())
            output.say(
                f"Listings that would change: {effect.listings:,}, of which {effect.sell_outs:,} "
                f"would sell out. In shadow: {effect.shadow_listings:,} more.",
                f"Calls that would write them: {calls or 'none'}.",
                f"Products that no channel is known to list: {effect.unlisted_products:,}.",
            )
        return not loaded.older

    raise typer.Exit(0 if process.run(load) else 1)


@app.command()
def watches(
    file: Path,
    monitor: Annotated[str | None, typer.Option(help="For rows that name no monitor.")] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Also remove these monitors' other watches.")
    ] = False,
    dry_run: DryRun = False,
    encoding: Encoding = "utf-8",
) -> None:
    """Add or replace monitors' watches, from CSV."""

    async def load(services: Services) -> None:
        sheet, by_monitor = read_watches(file, encoding, monitor)
        _show_ignored(sheet)
        async with _whole(services, dry_run) as tx:
            total = await load_watches(tx, services.sources, by_monitor, replace=replace)
        names = ", ".join(by_monitor) or "no monitor"
        output.say(f"{_verb(dry_run)} watches: {total:,}, for {names}.")

    process.run(load)


@asynccontextmanager
async def _whole(services: Services, dry_run: bool) -> AsyncIterator[Transaction]:
    """Open the import's transaction. A dry run does it all and rolls back, to find every fault."""
    async with services.db.transaction(ATTENDED) as tx:
        yield tx
        if dry_run:
            await tx.rollback()


async def _let_in(services: Services) -> int:
    let_in = await rejudging.catch_up(services.db, math.inf)
    if let_in and services.settings.temporal_address:
        await (await services.signals()).wake_all(await rejudging.fetches(services.db))
    return let_in


def _verb(dry_run: bool) -> str:
    return "Would load" if dry_run else "Loaded"


def _show_ignored(sheet: Sheet) -> None:
    if sheet.ignored_columns:
        typer.echo(f"Ignored columns: {', '.join(sheet.ignored_columns)}", err=True)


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
