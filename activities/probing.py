"""Probe a channel's access again, and store what is missing now."""

from datetime import UTC, datetime

from db import counters
from db.calling import Caller
from db.connections import channels
from domain.failures import CallFailed
from marketplaces import probing


async def probe(caller: Caller, key: str) -> None:
    """Probe the channel. Without a clear answer, what was found before stands."""
    async with caller.db.transaction() as tx:
        if not (channel := await channels.get(tx, key)).running:
            return
        call = await caller.open(tx, channel, "probe", hurried=False)
    try:
        async with call as access:
            problems = await probing.probe(call.platform, access, channel.wanted_permissions)
    except CallFailed:
        problems = None
    async with caller.db.transaction() as tx:
        if problems is not None and problems != channel.access_problems:
            locked = await channels.get(tx, key, lock=True)
            if not await call.tokens.replaced(tx):
                await channels.save(tx, locked.with_problems(problems))
        await counters.add(tx, counters.PROBES, {probing.outcome(problems): 1}, datetime.now(UTC))
