"""Provide `sooner deliveries`."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from cli import output
from db.limits import BULK
from db.outbox import deliveries, endpoints, feed
from db.pagination import page_of
from db.sales import untaken
from domain.outbox.deliveries import DeliveryState, DeliveryView
from domain.reporting.story import when
from runtime import process
from runtime.services import Services

app = typer.Typer(
    help="List or resend the events that an endpoint has not accepted.", no_args_is_help=True
)

Endpoint = Annotated[str, typer.Argument(help="The endpoint's key.")]
Limit = Annotated[int, typer.Option(min=1, help="Events to list, oldest first.")]


@app.command()
def failed(endpoint: Endpoint, limit: Limit = 100, as_json: output.AsJson = False) -> None:
    """List the events that were given up."""
    _list(endpoint, DeliveryState.FAILED, limit, as_json)


@app.command()
def pending(endpoint: Endpoint, limit: Limit = 100, as_json: output.AsJson = False) -> None:
    """List the events that are still being tried."""
    _list(endpoint, DeliveryState.PENDING, limit, as_json)


@app.command()
def replay(
    endpoint: Endpoint,
    events: Annotated[
        list[int] | None,
        typer.Argument(min=1, max=2**63 - 1, help="Their ids. By default, all that failed."),
    ] = None,
) -> None:
    """Send failed events again. Without ids, also untaken orders and those awaiting a retry."""

    async def request(services: Services) -> int:
        await feed.sequence_all(services.db)
        async with services.db.transaction(BULK) as tx:
            return await untaken.replay(tx, endpoint, events or None, datetime.now(UTC))

    output.say(f"Events to be sent: {process.run(request):,}.")


def _list(endpoint: str, state: DeliveryState, limit: int, as_json: bool) -> None:
    async def read(services: Services) -> list[DeliveryView]:
        async with services.db.transaction() as tx:
            await endpoints.get(tx, endpoint)
            return await deliveries.page(tx, state=state, limit=limit + 1, endpoint=endpoint)

    page = page_of([(delivery.id, delivery) for delivery in process.run(read)], limit)
    if as_json:
        output.print_json(page)
        return
    output.table(
        f"Events that are {state}" + (f": the oldest {limit:,}" if page.next else ""),
        ("Event", "Occurred", "Type", "Subject", "Last answer"),
        ("Tries",),
        (
            (str(d.id), when(d.occurred_at), d.type, d.key, d.last_error, d.tries)
            for d in page.items
        ),
    )
