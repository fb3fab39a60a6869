"""Provide `sooner inbox`."""

from typing import Annotated

import typer

from cli import output
from db.pagination import page_of
from db.shops import inbox
from domain.intake.inbox import InboxRow, InboxRowWithBody, RowState
from domain.reporting.story import when
from domain.work import wakeups
from runtime import process
from runtime.services import Services

app = typer.Typer(help="Look into the webhooks that were not applied.", no_args_is_help=True)

Shop = Annotated[str | None, typer.Option(help="Only this shop's rows.")]
Limit = Annotated[int, typer.Option(min=1, help="Rows to list, oldest first.")]


@app.command()
def dead(shop: Shop = None, limit: Limit = 100, as_json: output.AsJson = False) -> None:
    """List the rows that failed every try, or could not be read."""
    list_rows(RowState.DEAD, shop, limit, as_json)


@app.command("list")
def list_rows(
    state: Annotated[RowState, typer.Argument(help="The state to list.")],
    shop: Shop = None,
    limit: Limit = 100,
    as_json: output.AsJson = False,
) -> None:
    """List the rows in a state."""

    async def read(services: Services) -> list[InboxRow]:
        async with services.db.transaction() as tx:
            return await inbox.page(tx, state=state, limit=limit + 1, shop=shop and shop.lower())

    page = page_of([(row.id, row) for row in process.run(read)], limit)
    if as_json:
        output.print_json(page)
        return
    output.table(
        f"Rows that are {state}" + (f": the oldest {limit:,}" if page.next else ""),
        ("Row", "Received", "Shop", "Topic", "Resource", "Reason"),
        ("Tries",),
        (
            (str(r.id), when(r.received_at), r.shop, r.topic, r.resource, _reason(r), r.tries)
            for r in page.items
        ),
    )


@app.command()
def show(row: output.RowId) -> None:
    """Print a row as JSON, with its body."""

    async def read(services: Services) -> InboxRowWithBody:
        async with services.db.transaction() as tx:
            return await inbox.get(tx, row)

    output.print_json(process.run(read))


@app.command()
def replay(
    rows: Annotated[
        list[int] | None,
        typer.Argument(min=1, max=2**63 - 1, help="Their numbers. By default, every dead row."),
    ] = None,
    shop: Shop = None,
) -> None:
    """Try rows again. One that has been overtaken since changes nothing."""

    async def request(services: Services) -> int:
        signals = await services.signals()
        async with services.db.transaction() as tx:
            lanes = await inbox.replay(tx, rows or None, shop)
        for lane in lanes:
            await signals.wake(wakeups.lane(lane))
        return lanes.total()

    output.say(f"Rows to be tried again: {process.run(request):,}.")


@app.command()
def dismiss(row: output.RowId) -> None:
    """Set a dead row to `ignored`, which ends its alert."""

    async def request(services: Services) -> None:
        async with services.db.transaction() as tx:
            await inbox.dismiss(tx, row)

    process.run(request)
    output.say(f"Row {row} is now ignored.")


def _reason(row: InboxRow) -> str | None:
    return ": ".join(filter(None, (row.outcome, row.problem))) or None
