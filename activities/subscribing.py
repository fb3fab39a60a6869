"""Learning whose account a channel is, and subscribing it to its platform's push."""

from datetime import UTC, datetime

from db.connections import subscriptions
from db.connections.credentials import StoredTokens
from db.database import Database
from db.quotas.budgets import Quotas
from domain.accounts import Push
from domain.channels import Channel
from domain.platforms import Access, Platform


async def subscribe(
    db: Database, platform: Platform, channel: Channel, tokens: StoredTokens, *, move: bool = False
) -> Push:
    """Raises what the platform's client does. The try is noted either way."""
    assert platform.push, "only a platform that pushes has subscriptions"
    access = Access(channel, tokens, Quotas(db, platform.limits, "subscribe", hurried=False))
    account = push = None
    try:
        if channel.push is None or channel.account_id is None:
            account = await platform.push.identify(access)
        # Word of an order would name an account that Sooner could not tell from a stranger's.
        known = account or channel.account.aliases
        push = await platform.push.subscribe(access, move=move) if known else Push.NO_SCOPE
        return push
    finally:
        async with db.transaction() as tx:
            await subscriptions.note(tx, channel.key, tokens, account, push, datetime.now(UTC))
