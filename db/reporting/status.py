"""Gather the state of the whole system."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, case, exists, func, literal_column, select

from db import counters, restoring
from db.connections import expiries, installations, subscriptions
from db.connections.channels import POLLED, RUNNING, in_tier
from db.database import Transaction
from db.jobs import JobKind
from db.lifecycle import auth_failures
from db.monitoring import detections
from db.outbox import endpoints, receipts
from db.quotas import budgets
from db.reporting import (
    channel_health,
    heartbeats,
    inventory_reports,
    reports,
    shipment_reports,
    stock_reports,
)
from db.statements import among
from db.tables import answers, channels, order_payloads, orders, polls
from db.tables import jobs as job_rows
from domain.budgets import poll_quotas
from domain.connections.access import AccessProblem
from domain.connections.channels import Mode, State
from domain.intake.notices import Kind
from domain.inventory.records import InventorySettings
from domain.monitors import StockSources
from domain.order_records import SkipReason
from domain.orders import UNSHIPPABLE, Status
from domain.platforms import Platforms
from domain.polling.stretching import Stretch
from domain.polling.tiers import Polling, Tier
from domain.reporting.status import (
    GRACE_TICKS,
    Overdue,
    Shortfall,
    SystemStatus,
    TierState,
    Troubled,
    Unreadable,
    Unshippable,
)
from domain.shipping.records import Shipping

# An order that no readable copy ever replaces must not raise its alert forever.
_UNREADABLE_REPORTED_FOR = timedelta(days=3)
# By then a full poll has asked for the order again.
_SHORTFALL_REPORTED_FOR = timedelta(days=1)
# A merchant gets this long to sign in to the user's app.
_UNINSTALLED = select(func.count()).where(channels.c.state == State.UNINSTALLED)
_TIME_TO_CLAIM = timedelta(hours=1)
# An order is reported after this many failed refetches: two minutes, with the default delays.
_UNREPORTED_TRIES = 6

_TROUBLED = select(channels.c.key, channels.c.platform, channels.c.last_error).order_by(
    channels.c.key
)
_FAILING = _TROUBLED.where(channel_health.POLLS_FAILING)
_WITHOUT_WEBHOOKS = _TROUBLED.where(RUNNING, channels.c.webhooks_missed_at.is_not(None))


@dataclass(frozen=True)
class Checkup:
    platforms: Platforms
    sources: StockSources
    polling: Polling
    # These are the intervals of the schedules that are no monitor's, by id.
    schedules: Mapping[str, float]
    shipping: Shipping
    syncing: InventorySettings

    async def status(self, tx: Transaction, now: datetime) -> SystemStatus:
        calls = await reports.calls(tx, self.platforms, self.sources, self.polling, now)
        tiers = await self._tiers(tx, calls.stretched, now)
        monitors, watches = await stock_reports.revisits(tx, now)
        states = (channels.c.platform, channels.c.state)
        counted = await tx.execute(
            select(*states, func.count()).group_by(*states).order_by(*states)
        )
        untaken, oldest = await receipts.untaken(tx)
        lately = await counters.totals(
            tx, now - timedelta(days=1), counters.UNKNOWN_ERRORS, counters.MISCONFIGURED_CONSENTS
        )
        return SystemStatus(
            at=now,
            grace_seconds=self.grace.total_seconds(),
            adaptive=self.polling.adaptive,
            channels={(platform, state): count for platform, state, count in counted},
            tiers=tiers,
            overdue=await self._overdue(tx, tiers, now),
            failing=[Troubled(*row) for row in await tx.execute(_FAILING)],
            parked=await _disabled(tx),
            uninstalled=await tx.scalar(_UNINSTALLED) or 0,
            refused={p: n for p in self.platforms if (n := await auth_failures.wave(tx, p, now))},
            unpushed=await subscriptions.unpushed(tx),
            unreconciled=await _unreconciled(tx),
            monitors=monitors,
            watches=watches,
            schedules=await heartbeats.of_schedules(tx, self.schedules, now),
            calls=calls,
            quotas=frozenset(limit.budget for limit in self.platforms.limits if limit.calls),
            inbox=await reports.webhooks(tx, now),
            endpoints=await endpoints.states(tx, now),
            untaken=untaken,
            untaken_seconds=max(0, (now - oldest).total_seconds()) if oldest else None,
            unreadable=await _unreadable(tx, now),
            shortfalls=await self._shortfalls(tx, now),
            spent_until=await self._spent_until(tx, tiers, now),
            unheard=await detections.unheard(tx, now),
            broken_workflows=await heartbeats.broken_since(tx, now - timedelta(hours=1)),
            unshippable=await _unshippable(tx),
            stuck_shipments=await shipment_reports.stuck(tx, self.shipping, now),
            failed_rejections=await shipment_reports.failed_rejections(tx, now),
            ambiguous=await _ambiguous(tx),
            unshipped=await shipment_reports.unshipped(tx, self.shipping, now),
            on_sale=await inventory_reports.on_sale(tx, self.syncing, now),
            short_quotas=await inventory_reports.short_quotas(tx, self.platforms, now),
            unsynced=await inventory_reports.unsynced(tx),
            too_early=await _with_reason(tx, orders.c.skip_reason == SkipReason.BEFORE_IMPORT_FROM),
            waiting_requests=await _waiting_requests(tx, self.shipping, now),
            unanswered=await _unanswered(tx, now - self.grace),
            without_webhooks=[Troubled(*row) for row in await tx.execute(_WITHOUT_WEBHOOKS)],
            restore=await restoring.latest(tx),
            access_problems=await _access_problems(tx),
            unknown_errors=lately[counters.UNKNOWN_ERRORS],
            misconfigured_consents=lately[counters.MISCONFIGURED_CONSENTS],
            warned_shipments=await shipment_reports.warned(tx, now),
            expiring=await expiries.coming(tx, now),
            unclaimed=[
                each.shop
                for each in await installations.page(tx, now)
                if now - each.installed_at > _TIME_TO_CLAIM
            ],
        )

    async def healths(self, tx: Transaction, now: datetime) -> channel_health.Conditions:
        stretched = await reports.stretches(tx, self.platforms, self.polling, now)
        return channel_health.conditions(self.platforms, stretched, self.polling, now)

    async def stopped_schedules(self, tx: Transaction, now: datetime) -> set[str]:
        states = await heartbeats.of_schedules(tx, self.schedules, now)
        return {each.id for each in states if each.is_stopped(self.grace.total_seconds())}

    @property
    def grace(self) -> timedelta:
        return GRACE_TICKS * self.polling.tick

    async def _spent_until(
        self, tx: Transaction, tiers: list[TierState], now: datetime
    ) -> dict[str, datetime]:
        found = {}
        for platform in dict.fromkeys(state.platform for state in tiers):
            for limit in poll_quotas(self.platforms[platform].limits):
                spent = (await budgets.state_of(tx, limit, now)).left_unhurried <= 0
                # Polls are fitted to the quota, so it may well run out in the day's last ticks.
                if spent and limit.day_ends(now) - now > self.grace:
                    found[platform] = limit.day_ends(now)
        return found

    async def _shortfalls(self, tx: Transaction, now: datetime) -> list[Shortfall]:
        lasting = channels.c.short_since < now - self.grace
        passed = channels.c.shortfall_passed_at > now - _SHORTFALL_REPORTED_FOR
        query = _TROUBLED.with_only_columns(channels.c.key, channels.c.platform, passed.is_(True))
        return [Shortfall(*row) for row in await tx.execute(query.where(POLLED, lasting | passed))]

    async def _tiers(
        self, tx: Transaction, stretched: Mapping[str, Stretch], now: datetime
    ) -> list[TierState]:
        found = []
        for tier in Tier:
            longest = max(self.polling.intervals(tier))
            recent = polls.c.started_at > now - timedelta(seconds=longest)
            its = (POLLED, in_tier(tier, self.polling, now))
            sizes = select(channels.c.platform, func.count()).where(*its)
            measured = (
                select(
                    channels.c.platform,
                    func.avg(polls.c.gap_seconds),
                    func.max(polls.c.gap_seconds),
                )
                .join_from(polls, channels, polls.c.channel == channels.c.key)
                .where(*its, recent)
            )
            rows = await tx.execute(measured.group_by(channels.c.platform))
            gaps = {platform: (mean, worst) for platform, mean, worst in rows}
            for platform, size in await tx.execute(sizes.group_by(channels.c.platform)):
                target = stretched.get(platform, Stretch()).target_seconds(tier, self.polling)
                found.append(
                    TierState(platform, tier, size, target, *gaps.get(platform, (None, None)))
                )
        return sorted(found, key=lambda state: (state.platform, state.tier))

    async def _overdue(
        self, tx: Transaction, tiers: list[TierState], now: datetime
    ) -> list[Overdue]:
        found = []
        for state in tiers:
            late = channel_health.overdue(
                state.platform, state.tier, state.target_seconds, self.polling, now
            )
            rows = await tx.execute(
                _TROUBLED.add_columns(channel_health.UNPOLLED_SINCE).where(late)
            )
            found += [
                Overdue(key, platform, error, state.tier, (now - at).total_seconds())
                for key, platform, error, at in rows
            ]
        return sorted(found, key=lambda channel: -channel.unpolled_seconds)


async def _disabled(tx: Transaction) -> list[Troubled]:
    return [Troubled(*row) for row in await tx.execute(_TROUBLED.where(channel_health.DISABLED))]


async def _access_problems(tx: Transaction) -> dict[tuple[str, AccessProblem], list[str]]:
    problems, found = channels.c.access_problems, defaultdict(list)
    query = _TROUBLED.with_only_columns(channels.c.key, channels.c.platform, problems)
    for key, platform, its in await tx.execute(query.where(RUNNING, problems.contains([{}]))):
        for problem in its:
            found[platform, AccessProblem.model_validate(problem)].append(key)
    return dict(found)


async def _unreconciled(tx: Transaction) -> list[Troubled]:
    error = job_rows.c.last_error
    troubled = _TROUBLED.with_only_columns(channels.c.key, channels.c.platform, error)
    query = troubled.where(channel_health.UNRECONCILED)
    return [Troubled(*row) for row in await tx.execute(query)]


def lately_unreadable(now: datetime) -> ColumnElement[bool]:
    """Match the orders, imported or not, whose payload was lately logged as unreadable."""
    logged = order_payloads.c.logged_at > now - _UNREADABLE_REPORTED_FOR
    lately = exists().where(order_payloads.c.order_id == orders.c.id, logged)
    return orders.c.problem.is_not(None) & orders.c.removed_at.is_(None) & lately


async def _unreadable(tx: Transaction, now: datetime) -> list[Unreadable]:
    example = orders.c.platform_order_id + " (" + orders.c.problem + ")"
    query = select(orders.c.platform, func.count(), func.min(example)).where(lately_unreadable(now))
    rows = await tx.execute(query.group_by(orders.c.platform).order_by(orders.c.platform))
    return [Unreadable(*row) for row in rows]


async def _unshippable(tx: Transaction) -> list[Unshippable]:
    is_asked_for = exists().where(
        JobKind.REFETCH.of(orders.c.channel),
        job_rows.c.item == Kind.ORDER.named("") + orders.c.platform_order_id,
        job_rows.c.failures < _UNREPORTED_TRIES,
    )
    unfetched = (orders.c.skip_reason == SkipReason.BEING_FETCHED) & ~is_asked_for
    # In a shop that takes every order, goods at another location are no surprise.
    routed_away = (orders.c.skip_reason == SkipReason.ROUTED_AWAY) & channels.c.portfolio_only
    return await _with_reason(
        tx, among(orders.c.skip_reason, UNSHIPPABLE) | unfetched | routed_away
    )


async def _with_reason(tx: Transaction, which: ColumnElement[bool]) -> list[Unshippable]:
    return await _by_channel(tx, orders.c.skip_reason, which & (orders.c.status == "open"))


async def _waiting_requests(tx: Transaction, limits: Shipping, now: datetime) -> list[Unshippable]:
    def waited(seconds: float) -> ColumnElement[bool]:
        return orders.c.waiting_since < now - timedelta(seconds=seconds)

    to_cancel = (orders.c.status == Status.CANCEL_REQUESTED) & waited(limits.waiting_seconds)
    unpaid = literal_column("'unpaid'", orders.c.status.type)
    why = case((orders.c.skip_reason == unpaid, unpaid), else_=orders.c.status)
    return await _by_channel(tx, why, to_cancel | waited(limits.request_within_seconds))


async def _unanswered(tx: Transaction, before: datetime) -> list[Unshippable]:
    reason = func.coalesce(answers.c.detail, answers.c.reason, literal_column("''"))
    which = (answers.c.order_id == orders.c.id) & (answers.c.created_at < before)
    return await _by_channel(tx, reason, which)


async def _ambiguous(tx: Transaction) -> list[Unshippable]:
    """Count orders with an ambiguous line, imported ones too: that line would stay unshipped."""
    is_ours = orders.c.skip_reason.is_(None) | (
        orders.c.skip_reason == SkipReason.AMBIGUOUS_PRODUCT
    )
    return await _by_channel(
        tx, literal_column("'ambiguous_product'::text"), orders.c.is_ambiguous & is_ours
    )


async def _by_channel(
    tx: Transaction, reason: ColumnElement[str], which: ColumnElement[bool]
) -> list[Unshippable]:
    groups = (orders.c.channel, reason)
    live = (channels.c.mode == Mode.LIVE) & (channels.c.state == State.CONNECTED)
    name = func.coalesce(orders.c.number, orders.c.platform_order_id)
    firsts = map(func.min, (name, orders.c.platform_order_created_at))
    query = select(*groups, func.count(), *firsts)
    query = query.join_from(orders, channels).where(which, live)
    return [
        Unshippable(*row) for row in await tx.execute(query.group_by(*groups).order_by(*groups))
    ]
