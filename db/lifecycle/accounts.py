"""Apply a platform's notices about an account. The caller has locked the account's channels."""

from collections.abc import Sequence
from datetime import datetime

from db.connections import channels
from db.database import Transaction
from db.lifecycle import auth_failures, privacy
from db.polling import pushes
from domain.connections.accounts import AccountDeletion, AccountNotice, OrderPlaced, Revocation
from domain.connections.channels import Channel, State
from domain.intake.inbox import Outcome, Webhook
from domain.polling.tiers import Polling


async def apply(
    tx: Transaction, notice: AccountNotice, delivery: Webhook, polling: Polling, now: datetime
) -> dict[str, Outcome]:
    """Apply the notice, and return its outcome by channel. The key "" stands for no channel."""
    candidates = await channels.lock_concerned(tx, (), notice.account.aliases)
    own = [
        c for c in candidates if c.platform == delivery.platform and c.belongs_to(notice.account)
    ]
    match notice:
        case AccountDeletion():
            await privacy.erase_account(tx, notice.account, delivery, own, now)
            return {"": Outcome.APPLIED}
        case _ if not own:
            return {"": Outcome.UNKNOWN_ACCOUNT}
        case OrderPlaced(platform_order_id=order_id):
            return {c.key: await pushes.await_order(tx, c, order_id, now) for c in own}
        case Revocation():
            return await _revoke(tx, notice, own, polling, now)


async def _revoke(
    tx: Transaction, notice: Revocation, own: Sequence[Channel], polling: Polling, now: datetime
) -> dict[str, Outcome]:
    outcomes = {}
    for channel in own:
        if notice.at < channel.installed_at:
            outcomes[channel.key] = Outcome.STALE
            continue
        # The seller has revoked access, so a recheck under new keys would not help.
        await auth_failures.forget(tx, [channel.key])
        await channels.disable(tx, channel, notice.reason, polling, now)
        changed = channel.state is State.CONNECTED
        outcomes[channel.key] = Outcome.APPLIED if changed else Outcome.UNCHANGED
    return outcomes
