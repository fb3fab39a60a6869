"""Provide `sooner report`."""

from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from typing import Annotated, TypeVar

import typer
from pydantic import BaseModel

from cli import output
from cli.imports.times import time_option
from cli.output import AsJson
from cli.report_tables import (
    show_calls,
    show_drift,
    show_funnel,
    show_inbox,
    show_inventory,
    show_revisit,
    show_shipments,
    show_wait,
)
from db.database import Transaction
from db.limits import ATTENDED
from db.reporting import funnels, inventory_reports, reports, shipment_reports, waits
from runtime import process
from runtime.services import Services

app = typer.Typer(help="Show waits, calls and outcomes.", no_args_is_help=True)

Report = TypeVar("Report", bound=BaseModel)


Since = Annotated[
    datetime | None,
    typer.Option(parser=time_option, metavar="DATE", help="Leave out what is earlier."),
]
ChannelLimit = Annotated[int, typer.Option(min=1, help="Rows to list. JSON has them all.")]


@app.command()
def wait(
    since: Since = None,
    split_at: Annotated[
        datetime | None,
        typer.Option(
            parser=time_option, metavar="DATE", help="Compare orders placed before and after."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show how long orders waited on their platform before they were found."""
    _report(
        lambda tx, s: waits.report(tx, s.settings.polling, since=since, split_at=split_at),
        output.print_json if as_json else show_wait,
    )


@app.command()
def revisit(
    since: Since = None,
    limit: ChannelLimit = 30,
    as_json: AsJson = False,
) -> None:
    """Show the measured gap between each channel's polls, and between each watch's sightings."""
    _report(
        lambda tx, s: reports.revisit(
            tx, s.platforms, s.settings.polling, datetime.now(UTC), since=since
        ),
        output.print_json if as_json else lambda report: show_revisit(report, limit),
    )


@app.command()
def calls(as_json: AsJson = False) -> None:
    """Show the HTTP calls made in each platform's current quota day."""
    _report(
        lambda tx, s: reports.calls(
            tx, s.platforms, s.sources, s.settings.polling, datetime.now(UTC)
        ),
        output.print_json if as_json else show_calls,
    )


@app.command()
def inbox(since: Since = None, as_json: AsJson = False) -> None:
    """Show the webhooks not yet applied, and the outcomes, by default of the last 24 hours."""
    _report(
        lambda tx, _: reports.webhooks(tx, datetime.now(UTC), since=since),
        output.print_json if as_json else show_inbox,
    )


@app.command()
def drift(limit: ChannelLimit = 30, as_json: AsJson = False) -> None:
    """Show what each shop's latest reconciliation had to repair."""
    _report(
        lambda tx, _: reports.drift(tx),
        output.print_json if as_json else lambda report: show_drift(report, limit),
    )


@app.command()
def funnel(since: Since = None, as_json: AsJson = False) -> None:
    """Show what became of restocks detected and orders seen, by default in the last 7 days."""
    _report(
        lambda tx, _: funnels.report(tx, datetime.now(UTC), since=since),
        output.print_json if as_json else show_funnel,
    )


@app.command()
def shipments(since: Since = None, as_json: AsJson = False) -> None:
    """Show what became of the shipments, by default of the last 7 days."""
    _report(
        lambda tx, _: shipment_reports.report(tx, datetime.now(UTC), since=since),
        output.print_json if as_json else show_shipments,
    )


@app.command()
def inventory(since: Since = None, as_json: AsJson = False) -> None:
    """Show the listings' states, and how long changes took, by default in the last 24 hours."""
    _report(
        lambda tx, s: inventory_reports.report(tx, s.platforms, datetime.now(UTC), since=since),
        output.print_json if as_json else show_inventory,
    )


def _report(
    query: Callable[[Transaction, Services], Awaitable[Report]], show: Callable[[Report], None]
) -> None:
    async def read(services: Services) -> Report:
        async with services.db.transaction(ATTENDED) as tx:
            return await query(tx, services)

    show(process.run(read))
