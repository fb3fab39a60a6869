"""Provide `sooner subscribe`."""

import asyncio
import sys
from collections import Counter
from typing import Annotated

import typer

from activities.subscribing import subscribe as subscribe_channel
from cli import output
from db.connections import subscriptions
from db.quotas.budgets import Quotas
from db.statements import batches
from domain.connections.accounts import Push
from domain.errors import (
    InvalidInput,
    Misconfigured,
)
from domain.failures import CallFailed, Failure
from runtime import process
from runtime.services import Services

_AT_ONCE = 10
_OUTCOMES = {
    Push.SUBSCRIBED: "subscribed",
    Push.READY: "not subscribed, since the destination is not enabled",
    Push.NO_SCOPE: "without the scopes for push, and listed by `sooner doctor`",
    Push.ELSEWHERE: "sending to another destination, which --move changes",
}


def subscribe(
    platform: Annotated[str, typer.Argument(help="The platform to subscribe to.")] = "ebay",
    email: Annotated[
        str | None, typer.Option(help="Where the platform reports failures. Needed at first.")
    ] = None,
    move: Annotated[
        bool, typer.Option("--move", help="Take over subscriptions that go to another destination.")
    ] = False,
) -> None:
    """Create the destination and the subscriptions for a platform's push. Safe to repeat."""

    async def set_up(services: Services) -> Counter[str]:
        name = platform.lower()
        pushing = services.platforms[name]
        if pushing.push is None:
            raise InvalidInput("needs no subscribing by hand", field=name)
        if pushing.push.why_off:
            raise Misconfigured(pushing.push.why_off)
        quotas = Quotas(services.db, pushing.limits, "subscribe")
        async for line in pushing.push.set_up(quotas, email, move=move):
            output.say(line)
        async with services.db.transaction() as tx:
            keys = await subscriptions.in_order(tx, name)
        return await _subscribe_all(services, keys, move)

    endings = process.run(set_up)
    output.say(*(f"Channels {outcome}: {count:,}" for outcome, count in endings.items()))
    raise typer.Exit(0 if endings.keys() <= set(_OUTCOMES.values()) else 1)


async def _subscribe_all(services: Services, keys: list[str], move: bool) -> Counter[str]:
    async def one(key: str) -> str:
        try:
            push = await subscribe_channel(services.caller, key, move=move)
        except CallFailed as failure:
            return out_of_calls if failure.kind is Failure.QUOTA else f"that failed ({failure})"
        return _OUTCOMES[push] if push else "stopped meanwhile"

    out_of_calls = "left for another day, since today's calls are spent"
    endings = Counter({_OUTCOMES[Push.SUBSCRIBED]: 0})
    hidden = not sys.stderr.isatty()
    with typer.progressbar(length=len(keys), file=sys.stderr, hidden=hidden) as progress:
        for batch in batches(keys, _AT_ONCE):
            if endings[out_of_calls]:
                endings[out_of_calls] += len(batch)
            else:
                endings.update(await asyncio.gather(*map(one, batch)))
            progress.update(len(batch))
    return endings
