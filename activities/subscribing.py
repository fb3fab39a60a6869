"""Identify a channel's account, and subscribe it to its platform's push."""

from datetime import UTC, datetime

from db.calling import Caller
from db.connections import channels, subscriptions
from domain.connections.accounts import Push


async def subscribe(caller: Caller, key: str, *, move: bool = False) -> Push | None:
    """Subscribe, or return None if the channel is stopped. A try that raises is recorded too."""
    async with caller.db.transaction() as tx:
        if not (channel := await channels.get(tx, key, lock=True)).running:
            return None
        call = await caller.open(tx, channel, "subscribe", hurried=False)
    source = call.platform.push
    assert source, "only a platform that pushes has subscriptions"
    account = push = None
    try:
        async with call as access:
            if channel.push is None or channel.account_id is None:
                account = await source.identify(access)
            # Without a known account, Sooner could not match a push to this channel.
            known = account or channel.account.aliases
            push = await source.subscribe(access, move=move) if known else Push.NO_SCOPE
        return push
    finally:
        async with caller.db.transaction() as tx:
            await subscriptions.record(tx, key, call.tokens, account, push, datetime.now(UTC))
