"""Redeem a code for working channels. Only success uses a link up, so a failure spoils nothing."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import UTC, datetime

import structlog

from db import counters
from db.connections import installations
from db.database import Transaction
from db.lifecycle import consents, grants
from db.limits import BULK
from db.locks import Lock, lock
from db.quotas.budgets import Quotas
from domain.connections.channels import Channel
from domain.connections.consents import ConsentRequest, ConsentResult, Ending, Link
from domain.connections.tokens import Grant
from domain.errors import (
    Conflict,
    InvalidInput,
    Misconfigured,
    PrivateAddress,
    SoonerError,
    UnknownError,
)
from domain.intake.inbox import lane_of
from domain.platforms import ConsentFlow
from domain.work import wakeups
from marketplaces import probing
from marketplaces.consents import on_trial
from web.context import Backend

log = structlog.get_logger()


class UsedUp(Exception):
    """Another callback has connected by this link."""


class _OtherAccount(Exception):
    """The grant is for another account. Raising this rolls back the link's use."""


def flow_of(sooner: Backend, platform: str) -> ConsentFlow:
    if flow := sooner.platforms[platform].consent:
        return flow
    raise InvalidInput("its channels are connected by PUT", field="platform")


async def redeem(sooner: Backend, link: Link, code: str) -> ConsentResult:
    """Redeem the code, or raise UsedUp. The caller must have recorded the try."""
    try:
        async with _granted(sooner, link, code) as (tx, grant):
            outcome = await _keep(sooner, tx, link, grant, code)
    except _OtherAccount:
        outcome = ConsentResult(Ending.OTHER_ACCOUNT)
    except SoonerError as error:
        its = link.asking.model_dump(include={"platform", "customer", "shop"})
        log.warning("consent.failed", **its, reason=str(error))
        _count_if_unknown(sooner, link, error)
        if isinstance(error, PrivateAddress):
            sooner.intake.count("private_address", counters.CONSENTS)
        if is_ours := isinstance(error, Misconfigured):
            sooner.intake.count(str(error), counters.MISCONFIGURED_CONSENTS)
        outcome = ConsentResult(
            Ending.FAILED, is_misconfigured=is_ours, is_taken=isinstance(error, Conflict)
        )
    if not (outcome.channels or outcome.installation):
        async with sooner.db.transaction() as tx:
            await consents.record_failure(tx, link)
    get_going(sooner, outcome.channels)
    return outcome


def get_going(sooner: Backend, connected: Sequence[Channel]) -> None:
    sooner.signals.hurry_polls([channel.ref for channel in connected if channel.next_poll_at])
    for channel in connected:
        if channel.running and sooner.platforms[channel.platform].shop_source:
            lane = wakeups.lane(lane_of(channel.inbox_shop))
            sooner.signals.wake_soon([lane, wakeups.reconcile(channel.ref)])


@asynccontextmanager
async def _granted(
    sooner: Backend, link: Link, code: str
) -> AsyncIterator[tuple[Transaction, Grant]]:
    asking, flow = link.asking, flow_of(sooner, link.asking.platform)
    if not flow.replaces_grants:
        grant = await _redeem_and_probe(sooner, link, code)
        async with sooner.db.transaction(BULK) as tx:
            yield tx, grant
        return
    # The code ends the shop's present grant. So whatever would fail is found out first, and no
    # renewal or other callback comes between the new grant and its storing.
    async with sooner.db.slow_transaction() as tx:
        await lock(tx, Lock.SHOP_TOKENS, asking.shop or "")
        if (await consents.get(tx, asking.platform, link.state)).is_used:
            raise UsedUp
        if isinstance(asking, ConsentRequest):
            await grants.foresee(tx, asking, sooner.platforms[asking.platform], datetime.now(UTC))
        yield tx, await _redeem_and_probe(sooner, link, code)


async def _redeem_and_probe(sooner: Backend, link: Link, code: str) -> Grant:
    """Keep a grant whose probes get no clear answer, since the code cannot be used again."""
    asking, platform = link.asking, sooner.platforms[link.asking.platform]
    quotas = Quotas(sooner.db, platform.limits, "consent")
    grant = await flow_of(sooner, asking.platform).redeem(code, quotas, asking)
    try:
        trial = on_trial(asking, grant, quotas)
        problems = await probing.probe(platform, trial, asking.permissions)
    except SoonerError as error:
        log.warning("consent.unprobed", platform=asking.platform, reason=str(error))
        _count_if_unknown(sooner, link, error)
        sooner.intake.count(probing.outcome(None), counters.PROBES)
        problems = probing.despite(error, asking.permissions, grant.permissions)
    else:
        sooner.intake.count(probing.outcome(problems), counters.PROBES)
    return replace(grant, required=link.required, problems=problems)


def _count_if_unknown(sooner: Backend, link: Link, error: SoonerError) -> None:
    if isinstance(error, UnknownError):
        sooner.intake.count(f"{link.asking.platform} {error.code}", counters.UNKNOWN_ERRORS)


async def _keep(
    sooner: Backend, tx: Transaction, link: Link, grant: Grant, code: str
) -> ConsentResult:
    asking, setup, now = link.asking, sooner.channel_setup, datetime.now(UTC)
    if not await consents.take(tx, link):
        raise UsedUp
    if isinstance(asking, ConsentRequest):
        if not (connected := await grants.connect_all(tx, setup, asking, grant, now)):
            raise _OtherAccount
    elif not (connected := await grants.share(tx, setup, asking, grant, now)):
        id_ = await installations.keep(tx, sooner.cipher, asking, grant, now)
        return ConsentResult(Ending.INSTALLED, installation=id_)
    each = (grant.shop_names.get(c.inbox_shop) or c.shop or c.account_name for c in connected)
    names = ", ".join(dict.fromkeys(filter(None, each))).replace("\0", "") or None
    await consents.record_channel(tx, link, connected[0].key, names, code)
    return ConsentResult(Ending.of(connected[0]), connected, shop_names=names)
