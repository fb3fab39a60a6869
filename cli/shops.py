"""Provide `sooner reconcile` and `sooner privacy`."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from cli import output
from db.lifecycle import privacy
from db.limits import ATTENDED
from db.polling import poll_requests
from db.sales import dropping
from db.shops import reconciliations
from domain.errors import InvalidInput
from domain.reporting.story import when
from domain.sales.privacy import Export, PrivacyRequestView
from domain.shops.reconciliation import Cause
from domain.work import wakeups
from runtime import process
from runtime.services import Services

privacy_app = typer.Typer(help="Answer buyers' and shops' privacy requests.", no_args_is_help=True)

# The next tick starts the rest.
_WOKEN_AT_ONCE = 100
_ERASED_AT_ONCE = 500


def reconcile(
    channel: Annotated[str | None, typer.Argument(help="The channel's key.")] = None,
    every_shop: Annotated[bool, typer.Option("--all", help="Every connected shop.")] = False,
) -> None:
    """Compare a channel with its platform now, and repair what differs."""

    async def request(services: Services) -> int:
        if bool(channel) == every_shop:
            raise InvalidInput("Name one channel, or give --all.")
        signals, now = await services.signals(), datetime.now(UTC)
        async with services.db.transaction() as tx:
            if channel:
                wanted = [await poll_requests.request_reconciliation(tx, channel, now)]
            else:
                wanted = [
                    *map(wakeups.reconcile, await reconciliations.request(tx, Cause.MANUAL, now))
                ]
        await signals.wake_all(wanted[:_WOKEN_AT_ONCE])
        return len(wanted)

    count = process.run(request)
    what = f"Channel {channel}" if channel else f"Every connected shop ({count:,})"
    output.say(f"{what} will be reconciled." + " See: sooner report drift" * bool(count))


@privacy_app.command("list")
def list_requests() -> None:
    """List the erasures that were carried out, and the requests for a buyer's data."""

    async def read(services: Services) -> list[PrivacyRequestView]:
        async with services.db.transaction() as tx:
            return await privacy.page(tx)

    output.table(
        "Privacy requests",
        ("Request", "Received", "Demand", "Shop", "Channels"),
        ("Orders",),
        (
            (
                *(str(r.id), when(r.received_at), r.demand, r.shop or r.platform),
                *(", ".join(r.channels), len(r.platform_order_ids)),
            )
            for r in process.run(read)
        ),
    )


@privacy_app.command()
def export(request: output.RowId) -> None:
    """Print, as JSON, all that Sooner holds about the buyer who made a request."""

    async def read(services: Services) -> Export:
        async with services.db.transaction() as tx:
            return await privacy.export(tx, request)

    output.print_json(process.run(read))


@privacy_app.command()
def erase_others() -> None:
    """Erase the stored buyers of the orders that have none of your goods."""

    async def erase(services: Services) -> int:
        erased = after = 0
        while True:
            async with services.db.transaction(ATTENDED) as tx:
                if not (ids := await dropping.erase_others(tx, after, _ERASED_AT_ONCE)):
                    return erased
            erased, after = erased + len(ids), ids[-1]

    output.say(f"Orders whose buyers were erased: {process.run(erase):,}.")
