"""Recheck a disabled channel's credentials. Nothing is announced unless they work."""

from datetime import UTC, datetime

import structlog

from db.calling import Caller
from db.lifecycle import auth_failures
from domain.errors import AccessRevoked
from domain.failures import CallFailed
from domain.work import PollOutcome, PollResult
from domain.work.run_status import RunStatus, RunTrouble


async def recheck(caller: Caller, key: str) -> PollResult:
    async with caller.db.transaction() as tx:
        channel = await auth_failures.claim_recheck(tx, key, caller.polling, datetime.now(UTC))
        if channel is None:
            return PollResult(
                PollOutcome.NOT_DUE, note=RunStatus("Its credentials need no recheck.")
            )
        call = await caller.open(tx, channel, "parked", hurried=False)
    try:
        async with call as access:
            await call.platform.try_credentials(access)
    except CallFailed as failure:
        if not isinstance(failure.cause, AccessRevoked):
            async with caller.db.transaction() as tx:
                await auth_failures.give_up_if_tried_out(tx, key, datetime.now(UTC))
        status = RunStatus(f"Still stopped: {failure}", RunTrouble.NEEDS_RECONNECTING)
        return PollResult(PollOutcome.PARKED, note=status)
    async with caller.db.transaction() as tx:
        now = datetime.now(UTC)
        if await auth_failures.enable(tx, key, call.tokens, call.platform, caller.polling, now):
            structlog.get_logger().info("channel.enabled", channel=key)
    return PollResult(PollOutcome.NOT_DUE, again=True)
