"""Trying a parked channel's credentials, of which nobody is told unless they work."""

from datetime import UTC, datetime

import structlog

from db.cipher import Cipher
from db.connections import token_rejections
from db.connections.credentials import StoredTokens
from db.database import Database
from db.quotas.budgets import Quotas
from domain.errors import AccessRevoked, SoonerError
from domain.platforms import Access, Platforms
from domain.run_notes import Note
from domain.tiers import Polling
from domain.work import PollOutcome, PollResult

log = structlog.get_logger()


async def try_parked(
    db: Database, cipher: Cipher, platforms: Platforms, polling: Polling, key: str
) -> PollResult:
    async with db.transaction() as tx:
        channel = await token_rejections.claim_try(tx, key, polling, datetime.now(UTC))
        if channel is None:
            return PollResult(PollOutcome.NOT_DUE, note=Note("Its credentials need no try."))
        tokens = await StoredTokens.load(tx, db, cipher, key)
    platform = platforms[channel.platform]
    quotas = Quotas(db, platform.limits, "parked", hurried=False)
    try:
        await platform.try_credentials(Access(channel, tokens, quotas))
    except SoonerError as error:
        log.info("channel.still_parked", channel=key, reason=str(error))
        async with db.transaction() as tx:
            now = datetime.now(UTC)
            if isinstance(error, AccessRevoked):
                await token_rejections.excuse(tx, channel, tokens, error, polling, now)
            else:
                await token_rejections.give_up_if_tried_out(tx, key, now)
        return PollResult(PollOutcome.PARKED, note=Note.parked(error))
    async with db.transaction() as tx:
        if await token_rejections.unpark(tx, key, tokens, platform, polling, datetime.now(UTC)):
            log.info("channel.unparked", channel=key)
    return PollResult(PollOutcome.NOT_DUE, again=True)
