"""Send a parcel, a rejection or an answer: read the order, write to it, and record the end."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any

import structlog
from temporalio import activity

from activities import answering
from db import restoring
from db.calling import Caller
from db.connections import channels
from db.database import Database, Transaction
from db.quotas import budgets
from db.sales import order_rows
from db.shipping import attempts, rejections, shipments
from db.shipping.attempts import Writer
from domain.budgets import poll_quotas
from domain.connections.channels import Channel
from domain.connections.tokens import Access
from domain.failures import CallFailed
from domain.order_records import OrderRecord
from domain.orders import Order, Status
from domain.platforms import Platforms
from domain.shipping import answers, deciding, progress
from domain.shipping.answers import PendingAnswer
from domain.shipping.deciding import Decision, Look, Write
from domain.shipping.records import Report, Sent, Shipment, ShipmentsReason, ShipmentState, Shipping
from domain.shipping.rejections import Rejection
from domain.values import LONG_AGO
from domain.work import Next, OrderRef, ShipStep
from domain.work.run_status import RunStatus

log = structlog.get_logger()

# A parcel takes one read and one write.
_CALLS_A_PARCEL = 2
# A WooCommerce parcel takes two: its number, and then the order's status.
_WRITES_A_STEP = 2


@dataclass(frozen=True, slots=True)
class Intent:
    """A reading calls for this write, until the order's fence moves on or `send_by` passes."""

    report: Report
    write: Write
    fence: int
    send_by: datetime


@dataclass(frozen=True)
class ShipActivities:
    db: Database
    caller: Caller
    platforms: Platforms
    shipping: Shipping

    @activity.defn(name="look_and_decide")
    async def read_and_write(self, order: OrderRef) -> ShipStep:
        """Read the order at the platform, and make the write that its first due report needs.

        No platform takes an idempotency key. A second try is safe since it begins with a reading.
        Both are one activity, so that no write waits in a task queue while its reading goes stale.
        A platform's failure is returned as a step, so that the wait which follows is a timer with
        a reason, which an operator can read.
        """
        for _ in range(_WRITES_A_STEP):
            intent = await self.read(order.id)
            if isinstance(intent, ShipStep):
                return intent
            step = await self.write(intent)
            if step.next is not Next.WAIT or step.wait_seconds:
                break
        return step

    @activity.defn
    async def write_to_platform(self, step: ShipStep) -> ShipStep:
        """Send a run of version 0.2.0, which wrote in a step of its own, back to its reading."""
        return ShipStep(step.order, Next.WAIT)

    @activity.defn
    async def record_ending(self, step: ShipStep) -> ShipStep:
        """Record the report's end and any shipment event, and return the order's next step."""
        reason = ShipmentsReason(step.reason) if step.reason else None
        async with self.db.transaction() as tx:
            renewed_at = LONG_AGO
            if reason is ShipmentsReason.PERMISSION_MISSING and not step.is_answer:
                # Locked, so that a new consent either shows here or finds the report failed.
                find = rejections.find if step.is_rejection else shipments.get
                if its := await find(tx, step.shipment):
                    renewed_at = (await channels.get(tx, its.channel, lock=True)).installed_at
            writer, now = await attempts.lock(tx, step.order), datetime.now(UTC)
            report = writer.named(step)
            if report is None or report.due_at is None or writer.fence != step.fence:
                return _waiting(writer, now)
            if isinstance(report, PendingAnswer):
                writer = await answering.end(tx, writer, report, reason, self.shipping)
                return _waiting(writer, datetime.now(UTC))
            if report.since < renewed_at <= now:
                return await _go_on(tx, writer, report.begun(now))
            if reason is ShipmentsReason.PERMISSION_MISSING and not step.is_rejection:
                # It would wait for the permission, and its order has had its last change.
                is_cancelled = (await order_rows.get(tx, step.order)).status is Status.CANCELLED
                reason = ShipmentsReason.CANCELLED if is_cancelled else reason
            ended = progress.ending(report, reason, now)
            await (
                shipments.end(tx, ended, now)
                if isinstance(ended, Shipment)
                else attempts.save(tx, ended)
            )
            if writer.by_request and isinstance(ended, Shipment) and not reason:
                writer = await answering.follow_parcel(tx, writer, ended, now)
        log.info(
            f"{type(ended).__name__.lower()}.{ended.state}", channel=ended.channel, reason=reason
        )
        return replace(_waiting(writer.having(ended), now), note=progress.status_of(ended))

    async def read(self, order_id: int) -> Intent | ShipStep:
        """Return the write to make now, or else the order's next step."""
        await restoring.notice(self.db)
        async with self.db.transaction() as tx:
            writer, now = await attempts.lock(tx, order_id), datetime.now(UTC)
            if (first := writer.first_due()) is None or first[1] > now:
                return _waiting(writer, now)
            report = first[0]
            writer = replace(writer, fence=await attempts.begin_reading(tx, writer))
            channel = await channels.get(tx, report.channel)
            if hindered := await self._hindered(tx, writer, report, channel, now):
                return await _go_on(tx, writer, hindered)
            record = await order_rows.get(tx, order_id)
            call = await self.caller.open(tx, channel, "shipment")

        others = writer.shipments_beside(report)
        try:
            async with call as access:
                look, decision = await self._decide(access, report, record, others)
        except CallFailed as failure:
            after = progress.by_failure(report, failure, self.shipping, datetime.now(UTC))
        else:
            now = datetime.now(UTC)
            after = progress.after_reading(report, look, decision, self.shipping, now)
            if decision.write and after.due_at:
                within = timedelta(seconds=self.shipping.send_within_seconds)
                return Intent(after, decision.write, writer.fence, now + within)

        async with self.db.transaction() as tx:
            fence, writer = writer.fence, await attempts.lock(tx, order_id)
            if writer.fence != fence:
                return _waiting(writer, datetime.now(UTC))
            return await _go_on(tx, writer, after)

    async def write(self, intent: Intent) -> ShipStep:
        report, write, send_by = intent.report, intent.write, intent.send_by
        order_id = report.order_id
        async with self.db.transaction() as tx:
            writer, now = await attempts.lock(tx, order_id), datetime.now(UTC)
            if writer.fence != intent.fence or all(r.name != report.name for r in writer.reports):
                return _waiting(writer, now)
            channel = await channels.get(tx, report.channel)
            if hindered := progress.by_channel(report, channel, self.shipping, now):
                return await _go_on(tx, writer, hindered)
            if isinstance(report, PendingAnswer) and write != answers.next_write(
                await order_rows.get(tx, order_id), channel
            ):
                # The order has changed since its reading.
                return _waiting(writer, now)
            settled_by = max(now, send_by) + self._time_to_settle(report)
            fence = await attempts.begin_writing(tx, writer, settled_by)
            await attempts.save(tx, pending := progress.unconfirmed(report, settled_by))
            is_rejection = isinstance(report, Rejection)
            known = (await order_rows.get(tx, order_id)).order if is_rejection else None
            # The budget checks the deadline just before each call, so no client can forget it, and
            # a worker that wakes from a freeze sends nothing.
            call = await self.caller.open(tx, channel, "shipment", deadline=send_by)

        settles_at = None
        try:
            async with call as access:
                sent = await self._send(access, report, write, known)
        except CallFailed as failure:
            if failure.wrote_nothing:
                after = progress.by_failure(report, failure, self.shipping, datetime.now(UTC))
            else:
                settles_at = datetime.now(UTC) + self._time_to_settle(report)
                after = progress.by_unclear_failure(pending, failure, settles_at)
        else:
            after = progress.after_writing(report, write, sent, datetime.now(UTC))

        async with self.db.transaction() as tx:
            writer = await attempts.lock(tx, order_id)
            if writer.fence != fence:
                return _waiting(writer, datetime.now(UTC))
            await attempts.end_writing(tx, writer, settles_at)
            return await _go_on(tx, replace(writer, unsure_until=settles_at), after)

    async def _decide(
        self, access: Access, report: Report, record: OrderRecord, others: list[Shipment]
    ) -> tuple[Look | None, Decision]:
        platform = self.platforms[report.platform]
        if isinstance(report, Shipment):
            look = await platform.shipper.look(access, report)
            if look and look.combined:
                async with self.db.transaction() as tx:
                    alike = await shipments.with_numbers(tx, [report.number], report.channel)
                    records = {s.order_id: await order_rows.get(tx, s.order_id) for s in alike}
                if deciding.awaits_other_orders(look, alike, records):
                    return look, Decision(reason=ShipmentsReason.COMBINED)
            return look, deciding.decide(report, look, record, others)
        if isinstance(report, PendingAnswer):
            return None, await answering.look_and_decide(self.caller, access, report)
        assert isinstance(report, Rejection), "there are three kinds of report"
        if record.by_request:
            return answers.decide_rejection(report, record)
        assert platform.rejecter, "a rejection is pending only where it can be reported"
        look = await platform.rejecter.look(access, report)
        return look, deciding.decide_rejection(report, look, record, others)

    async def _send(
        self, access: Access, report: Report, write: Write, known: Order | None
    ) -> Sent | None:
        platform = self.platforms[report.platform]
        if isinstance(report, Shipment):
            return await platform.shipper.write(access, report, write)
        if isinstance(report, PendingAnswer):
            await answering.send(self.caller, access, report, write)
        if isinstance(report, Rejection) and platform.rejecter:
            await platform.rejecter.write(access, report, write, known)
        return None

    async def _hindered(
        self, tx: Transaction, writer: Writer, report: Report, channel: Channel, now: datetime
    ) -> Report | None:
        """Return the report as stopped or waiting if no call may be made for it, or else None."""
        if stopped := progress.by_channel(report, channel, self.shipping, now):
            return stopped
        is_restored = any(each.reason is ShipmentsReason.RESTORED for each in writer.reports)
        if isinstance(report, PendingAnswer) and is_restored:
            # It might follow a rejection that has been withdrawn since the backup.
            until = now + self.shipping.hold_delay(now - report.since)
            return report.waiting(ShipmentsReason.ON_HOLD, None, until)
        if isinstance(report, Shipment):
            others = writer.shipments_beside(report)
            if held := progress.by_siblings(report, others, self.shipping, now):
                return held
        for limit in poll_quotas(self.platforms[channel.platform].limits)[:1]:
            left = (await budgets.state_of(tx, limit, now)).left
            room = left // _CALLS_A_PARCEL
            if (
                left <= limit.reserved_calls
                and await shipments.due_sooner(tx, report, room) >= room
            ):
                until = now + timedelta(seconds=self.shipping.hold_check_seconds)
                return report.waiting(ShipmentsReason.QUOTA, None, min(until, limit.day_ends(now)))
        return None

    def _time_to_settle(self, report: Report) -> timedelta:
        timeout = self.platforms[report.platform].shipper.timeout_seconds
        return timedelta(seconds=timeout + self.shipping.settle_seconds)


async def _go_on(tx: Transaction, writer: Writer, after: Report) -> ShipStep:
    """Save the report and return the next step. It stays pending until `record_ending` runs."""
    now = datetime.now(UTC)
    if after.state is ShipmentState.PENDING:
        await attempts.save(tx, after)
        return _waiting(writer.having(after), now)
    before = next(each for each in writer.reports if each.name == after.name)
    await attempts.save(
        tx, replace(after, state=before.state, since=before.since, due_at=now, reason=None)
    )
    ending = Next.CONFIRM if after.state is ShipmentState.CONFIRMED else Next.FAIL
    return _step(
        after, ending, fence=writer.fence, reason=after.reason, note=progress.status_of(after)
    )


def _waiting(writer: Writer, now: datetime) -> ShipStep:
    if (first := writer.first_due()) is None:
        return ShipStep(writer.order_id, Next.REST, note=RunStatus("No shipment is pending."))
    report, due_at = first
    reason = report.reason or (ShipmentsReason.OUTCOME_UNKNOWN if writer.unsure_until else None)
    return _step(
        report,
        Next.WAIT,
        reason=reason,
        wait_seconds=max(0, (due_at - now).total_seconds()),
        failing=report.failures > 0,
        note=progress.status_of(replace(report, reason=reason)),
    )


def _step(report: Report, next_: Next, **details: Any) -> ShipStep:
    details["is_rejection"] = isinstance(report, Rejection)
    details["is_answer"] = isinstance(report, PendingAnswer)
    return ShipStep(report.order_id, next_, report.key, **details)
