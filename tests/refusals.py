"""What the tests of each platform's refusals share."""

from domain.polling.tiers import Tier
from domain.work import TierTick


async def states(sooner):
    return [channel["state"] for channel in (await sooner.get("/v1/channels"))["items"]]


async def announced(sooner, type_="channel.connected"):
    return len(await sooner.events(type_))


async def counted(sooner):
    return (await sooner.get("/v1/reports/calls"))["gates"]["refusals"]


async def due_rechecks(sooner):
    due = await sooner.polls.find_due_channels(TierTick(Tier.ACTIVE))
    return [poll for poll in due.polls if poll.parked]


async def try_parked(sooner):
    """As the first tick after their wait would. Returns the channels that were tried."""
    await sooner.sql("UPDATE credentials SET retry_at = now() WHERE retry_at IS NOT NULL")
    tries = await due_rechecks(sooner)
    for poll in tries:
        await sooner.polls.poll_channel(poll)
    return [poll.channel for poll in tries]
