"""Learning whose account a channel is, and subscribing it to its platform's push."""

from datetime import UTC, datetime

from db.calling import Caller
from db.connections import channels, subscriptions
from domain.connections.accounts import Push


async def subscribe(caller: Caller, key: str, *, move: bool = False) -> Push | None:
    """Return None if the channel is stopped. The try is recorded even if it raises `CallFailed`."""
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
            # A push would name an account that Sooner could not tell from a stranger's.
            known = account or channel.account.aliases
            push = await source.subscribe(access, move=move) if known else Push.NO_SCOPE
        return push
    finally:
        async with caller.db.transaction() as tx:
            await subscriptions.record(tx, key, call.tokens, account, push, datetime.now(UTC))
