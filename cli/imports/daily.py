"""Provide the two imports that a warehouse runs every day: its parcels and its stock."""

from collections.abc import Collection
from datetime import UTC, datetime
from typing import Annotated
from unicodedata import is_normalized, normalize

import typer

from cli import output
from cli.imports.inventory import CountRows, read_counts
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
from cli.imports.parcel_rows import NoNumber, read_parcel_rows
from cli.imports.shipments import load_shipments
from cli.imports.times import exact_time_option
from db.database import Transaction
from db.inventory import counts as stock_counts
from db.shipping.waiting_line import jobs_for
from domain.errors import InvalidInput
from domain.inventory.counts import AS_OF_IS_GONE, Counts, Effect, Item, Loaded
from runtime import process
from runtime.services import Services

SkipRefused = Annotated[
    bool, typer.Option("--skip-refused", help="Load the other rows all the same.")
]


def shipments(
    file: Given,
    carrier: Annotated[str | None, typer.Option(help="For rows that name no carrier.")] = None,
    channel: Annotated[str | None, typer.Option(help="For rows that name no channel.")] = None,
    no_number: Annotated[
        NoNumber | None, typer.Option(help="What a row without a tracking number is.")
    ] = None,
    skip_refused: SkipRefused = False,
    dry_run: DryRun = False,
    encoding: Encoding = "utf-8",
    column: Column = None,
    dates: Dates = None,
) -> None:
    """Report the parcels in a CSV file to their platforms. Exits 1 if any row is refused."""

    async def load(services: Services) -> bool:
        read = read_parcel_rows(source(file, encoding, column), channel, no_number)
        show_ignored(read.sheet)
        async with whole(services, dry_run) as tx:
            now = datetime.now(UTC)
            loaded = await load_shipments(tx, services.platforms, read, carrier, dates, now)
            jobs = await jobs_for(tx, [*loaded.changed, *loaded.withdrawn], now)
            _show_refused([fault for _, fault in sorted(loaded.refused.items())], skip_refused)
        output.say(
            f"{verb(dry_run)} shipments: {len(loaded.changed):,} to send, "
            f"{loaded.unchanged:,} known already, {len(loaded.refused):,} refused."
        )
        notes = {
            "Of those to send, further boxes": sum(each.extra for each in loaded.changed),
            "Voided labels": len(read.voids),
            "Earlier shipments that they withdraw": len(loaded.withdrawn),
            "Rows without a tracking number, taken as not shipped": read.unshipped,
        }
        for note, count in notes.items():
            if count:
                output.say(f"{note}: {count:,}.")
        if jobs and not dry_run:
            woken = await (await services.signals()).wake_all(jobs)
            if woken < len(jobs):
                output.say("Temporal did not answer. They are sent once it does.")
        return not loaded.refused

    raise typer.Exit(0 if process.run(load) else 1)


def inventory(
    file: Given,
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
    complete: Annotated[
        bool, typer.Option("--complete", help="Set the products that the file leaves out to 0.")
    ] = False,
    skip_refused: SkipRefused = False,
    as_of: Annotated[str | None, typer.Option(hidden=True)] = None,
    sell_out: Annotated[
        bool, typer.Option("--sell-out", help="It is meant to sell out most of the catalogue.")
    ] = False,
    dry_run: DryRun = False,
    encoding: Encoding = "utf-8",
    column: Column = None,
    dates: Dates = None,
) -> None:
    """Set how many you have of each product in a CSV file. Exits 1 if any row is refused."""

    async def load(services: Services) -> bool:
        if as_of:
            raise InvalidInput(AS_OF_IS_GONE)
        has_time = bool(counted_at and not cursor)
        read = read_counts(source(file, encoding, column), dates, has_time=has_time)
        show_ignored(read.sheet)
        if (
            heading := read.sheet.headings["product"]
        ) != "sku" and "sku" in read.sheet.ignored_columns:
            typer.echo(
                f"Products are read from {heading}, unless you give --column product=sku.", err=True
            )
        _show_refused(read.refused, skip_refused)
        given = Counts.model_construct(
            items=read.items,
            counted_at=counted_at,
            cursor=cursor,
            complete=complete,
            sell_out=sell_out,
            skip_refused=True,
        )
        async with whole(services, dry_run) as tx:
            await _narrow_names(tx, read.items)
            loaded = await _put(tx, given, read)
            older = [f"A newer count is stored for {product}." for product in loaded.skipped]
            _show_refused(older, skip_refused, "Give a later count")
            products = [*(item.product for item in read.items), *loaded.left_out]
            effect = dry_run and await stock_counts.effect(tx, services.platforms, products)
            unknown = sorted(set(products) - await stock_counts.in_portfolios(tx))
        if unknown:
            typer.echo(
                f"In no portfolio, so no listing follows them: {len(unknown):,}, such as "
                f"{unknown[0]!r}. A count names your product, and not a shop's SKU.",
                err=True,
            )
        refused = len(read.refused) + loaded.older
        output.say(
            f"{verb(dry_run)} counts: {loaded.products - loaded.older:,}."
            + f" Left out, and so 0: {len(loaded.left_out):,}." * complete
            + f" Refused: {refused:,}." * bool(refused)
        )
        if effect:
            _show_effect(effect)
        return not refused

    raise typer.Exit(0 if process.run(load) else 1)


async def _narrow_names(tx: Transaction, items: list[Item]) -> None:
    """Take a name in full-width letters for the product that has it in plain ones."""
    wide = [n for n, item in enumerate(items) if not is_normalized("NFKC", item.product)]
    known = await stock_counts.every_product(tx) if wide else set()
    for place in wide:
        item = items[place]
        if item.product not in known and (name := normalize("NFKC", item.product)) in known:
            items[place] = item.model_copy(update={"product": name})


async def _put(tx: Transaction, given: Counts, read: CountRows) -> Loaded:
    try:
        return await stock_counts.put(tx, given, datetime.now(UTC), read.may_have_skipped)
    except stock_counts.BadCount as error:
        option = f" (or --{error.name.replace('_', '-')})" * (error.name != "product")
        problem = error.problem
        if error.name == "cursor" and given.counted_at and "quantity" in read.sheet.headings:
            problem = (
                "is required with quantity. If that is the shelf, give --column on_hand=quantity"
            )
        elif error.name == "cursor" and not any(it.cursor for it in [given, *read.items]):
            raise InvalidInput(
                "Say when the shelf was counted: --counted-at TIME, or now. "
                "A net count needs --cursor instead, as CHANGELOG.md describes."
            ) from None
        if not read.rows:
            raise InvalidInput(problem, field=error.name + option) from None
        raise read.rows[error.place].fault(error.name + option, problem) from None


def _show_refused(faults: Collection[object], skip: bool, remedy: str = "Fix those rows") -> None:
    for fault in faults:
        typer.echo(fault, err=True)
    if faults and not skip:
        raise InvalidInput(
            f"Refused: {len(faults):,}. Nothing was loaded. {remedy}, or give --skip-refused."
        )


def _show_effect(effect: Effect) -> None:
    calls = ", ".join(f"{count:,} of {budget}" for budget, count in effect.calls.items())
    output.say(
        f"Listings that would change: {effect.listings:,}, of which {effect.sell_outs:,} "
        f"would sell out. In shadow: {effect.shadow_listings:,} more.",
        f"Calls that would write them: {calls or 'none'}.",
        f"Products that no channel is known to list: {effect.unlisted_products:,}.",
    )
