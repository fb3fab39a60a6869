"""Provide the commands for the support desk."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from cli import output
from db.polling import poll_requests
from db.reporting.why import explain
from domain.orders import FoundBy
from domain.reporting.story import Story
from domain.work import wakeups
from runtime import process
from runtime.services import Services


def poll(channel: Annotated[str, typer.Argument(help="The channel's key.")]) -> None:
    """Poll a channel now."""

    async def request(services: Services) -> bool:
        signals = await services.signals()
        async with services.db.transaction() as tx:
            ref = await poll_requests.request(tx, channel, FoundBy.MANUAL, datetime.now(UTC))
        return await signals.wake(wakeups.poll(ref))

    when = "now" if process.run(request) else "once Temporal is back"
    output.say(f"Channel {channel} will be polled {when}.")


def why(
    order_id: Annotated[str, typer.Argument(help="The platform's id or number for it.")],
    channel: Annotated[
        str | None, typer.Option(help="For an order never seen, show this channel's polls.")
    ] = None,
    raw: Annotated[
        bool, typer.Option("--raw", help="Add the payload as it was first seen.")
    ] = False,
    as_json: output.AsJson = False,
) -> None:
    """Show an order's story, in words that can be passed on."""

    async def ask(services: Services) -> Story:
        polling, now = services.settings.polling, datetime.now(UTC)
        async with services.db.transaction() as tx:
            return await explain(tx, order_id.strip(), channel, polling, now, raw=raw)

    story = process.run(ask)
    if as_json:
        output.print_json(story)
        return
    output.say(story.summary, "", *story.story)
    if raw and story.seen:
        output.say("", story.raw or "Its payload is past its retention, and has been deleted.")
