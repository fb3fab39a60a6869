"""Send a parcel, a rejection or an answer in three steps: read, write and record."""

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
from domain.shipping.deciding import Action, Decision, Look, Write
from domain.shipping.records import Report, Sent, Shipment, ShipmentsReason, ShipmentState, Shipping
from domain.shipping.rejections import Rejection
from domain.values import LONG_AGO
from domain.work import Next, OrderRef, ShipStep
from domain.work.run_status import RunStatus

log = structlog.get_logger()

# A parcel takes one read and one write.
_CALLS_A_PARCEL = 2
_WRITING = {
    Action.TELL: "Mark the items as shipped",
    Action.ADD_NUMBER: "Add the tracking number",
    Action.CORRECT: "Correct the tracking",
    Action.COMPLETE: "Complete the order",
    Action.REJECT: "Notify the seller of the rejection",
    Action.SUBMIT: "Request fulfillment",
    Action.ACCEPT: "Accept the request",
    Action.DECLINE: "Reject the request",
    Action.CLOSE: "Close the request",
    Action.ACCEPT_CANCELLATION: "Accept the cancellation",
    Action.DECLINE_CANCELLATION: "Decline the cancellation",
}


@dataclass(frozen=True)
class ShipActivities:
    db: Database
    caller: Caller
    platforms: Platforms
    shipping: Shipping

    @activity.defn
    async def look_and_decide(self, order: OrderRef) -> ShipStep:
        """Read the order at the platform, and decide the next step of its first due report."""
        return await self._look_and_decide(order.id)

    @activity.defn
    async def write_to_platform(self, step: ShipStep) -> ShipStep:
        if step.stale_at and step.stale_at < datetime.now(UTC):
            # The step went stale in a queue. If it were queued again, it might never get through.
            step = await self._look_and_decide(step.order)
        return await self._write(step) if step.next is Next.WRITE else step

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

    async def _look_and_decide(self, order_id: int) -> ShipStep:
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

        write, others = None, writer.shipments_beside(report)
        try:
            async with call as access:
                look, decision = await self._decide(access, report, record, others)
        except CallFailed as failure:
            after = progress.by_failure(report, failure, self.shipping, datetime.now(UTC))
        else:
            after = progress.after_reading(report, look, decision, self.shipping, datetime.now(UTC))
            write = decision.write if after.due_at else None

        async with self.db.transaction() as tx:
            fence, writer = writer.fence, await attempts.lock(tx, order_id)
            if writer.fence != fence:
                return _waiting(writer, datetime.now(UTC))
            return await (
                self._intend(tx, writer, after, write) if write else _go_on(tx, writer, after)
            )

    async def _write(self, step: ShipStep) -> ShipStep:
        async with self.db.transaction() as tx:
            writer, now = await attempts.lock(tx, step.order), datetime.now(UTC)
            report, write, send_by = writer.named(step), writer.intent, writer.send_by
            if writer.fence != step.fence or report is None or write is None or send_by is None:
                return _waiting(writer, now)
            channel = await channels.get(tx, report.channel)
            if hindered := progress.by_channel(report, channel, self.shipping, now):
                return await _go_on(tx, writer, hindered)
            if isinstance(report, PendingAnswer) and write != answers.next_write(
                await order_rows.get(tx, step.order), channel
            ):
                # The order has changed since its reading.
                return _waiting(writer, now)
            settled_by = max(now, send_by) + self._time_to_settle(report)
            fence = await attempts.begin_writing(tx, writer, settled_by)
            await attempts.save(tx, pending := progress.unconfirmed(report, settled_by))
            known = (await order_rows.get(tx, step.order)).order if step.is_rejection else None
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
            writer = await attempts.lock(tx, step.order)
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

    async def _intend(
        self, tx: Transaction, writer: Writer, report: Report, write: Write
    ) -> ShipStep:
        now, within = datetime.now(UTC), timedelta(seconds=self.shipping.send_within_seconds)
        await attempts.intend(tx, writer, write, now + within)
        if report not in writer.reports:
            await attempts.save(tx, report)
        return _step(
            report,
            Next.WRITE,
            fence=writer.fence,
            summary=_WRITING[write.action],
            wait_seconds=(within + self._time_to_settle(report)).total_seconds(),
            stale_at=now + within / 2,
            note=RunStatus(f"{report.name}: Reporting to the platform."),
        )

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
