"""The steps of telling a platform of a parcel: looking, writing, and recording how it ended."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

import structlog
from temporalio import activity

from activities.shops import park
from db.cipher import Cipher
from db.connections import channels
from db.connections.credentials import StoredTokens
from db.database import Database, Transaction
from db.quotas import budgets
from db.quotas.budgets import Quotas, UntilDeadline
from db.sales import order_rows
from db.shipping import attempts, shipments
from db.shipping.attempts import Writer
from domain.budgets import poll_quotas
from domain.channels import Channel
from domain.errors import AccessRevoked, DatabaseUnavailable, SoonerError, proves_unwritten
from domain.platforms import Access, Platforms
from domain.run_notes import Note
from domain.shipments import progress
from domain.shipments.deciding import Action, Write, decide
from domain.shipments.records import Reason, Shipment, ShipmentState, Shipping
from domain.tiers import Polling
from domain.values import LONG_AGO
from domain.work import Next, OrderRef, ShipStep

log = structlog.get_logger()

# A reading and a write.
_CALLS_A_PARCEL = 2
_WRITING = {
    Action.TELL: "Mark the items as shipped",
    Action.CORRECT: "Correct the tracking",
    Action.COMPLETE: "Complete the order",
}


@dataclass(frozen=True)
class ShipActivities:
    db: Database
    cipher: Cipher
    platforms: Platforms
    polling: Polling
    shipping: Shipping

    @activity.defn
    async def look_and_decide(self, order: OrderRef) -> ShipStep:
        """For the order's first shipment that is due."""
        return await self._look_and_decide(order.id)

    @activity.defn
    async def write_to_platform(self, step: ShipStep) -> ShipStep:
        if step.stale_at and step.stale_at < datetime.now(UTC):
            # It has stood in a queue. Sent back to the end of one, it might never get through.
            step = await self._look_and_decide(step.order)
        return await self._write(step) if step.next is Next.WRITE else step

    @activity.defn
    async def record_ending(self, step: ShipStep) -> ShipStep:
        """With its event. Returns what the order's other shipments call for."""
        reason = Reason(step.reason) if step.reason else None
        async with self.db.transaction() as tx:
            renewed_at = LONG_AGO
            if reason is Reason.PERMISSION_MISSING:
                # Locked, so that a new consent either shows here or finds the shipment failed.
                key = (await shipments.get(tx, step.shipment)).channel
                renewed_at = (await channels.get(tx, key, lock=True)).installed_at
            writer, now = await attempts.lock(tx, step.order), datetime.now(UTC)
            shipment = writer.shipments.get(step.shipment)
            if shipment is None or shipment.due_at is None or writer.fence != step.fence:
                return _waiting(writer, now)
            if shipment.since < renewed_at <= now:
                return await _go_on(tx, writer, shipment.begun(now))
            ended = writer.shipments[shipment.key] = progress.ending(shipment, reason, now)
            await shipments.end(tx, ended, now)
        log.info(f"shipment.{ended.state}", channel=ended.channel, reason=reason)
        return replace(_waiting(writer, now), note=progress.note(ended))

    async def _look_and_decide(self, order_id: int) -> ShipStep:
        async with self.db.transaction() as tx:
            writer, now = await attempts.lock(tx, order_id), datetime.now(UTC)
            if (first := writer.first_due()) is None or first[1] > now:
                return _waiting(writer, now)
            shipment = first[0]
            writer = replace(writer, fence=await attempts.begin_reading(tx, writer))
            channel = await channels.get(tx, shipment.channel)
            if hindered := await self._hindered(tx, shipment, channel, now):
                return await _go_on(tx, writer, hindered)
            record = await order_rows.get(tx, order_id)
            access, tokens = await self._access(tx, channel)

        shipper, write = self.platforms[shipment.platform].shipper, None
        try:
            look = await shipper.look(access, shipment)
        except DatabaseUnavailable:
            raise
        except SoonerError as error:
            after = await self._set_back(shipment, channel, tokens, error)
        else:
            others = [each for each in writer.shipments.values() if each is not shipment]
            decision, now = decide(shipment, look, record, others), datetime.now(UTC)
            after = progress.after_reading(shipment, look, decision, self.shipping, now)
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
            write, send_by = writer.intent, writer.send_by
            if writer.fence != step.fence or write is None or send_by is None:
                return _waiting(writer, now)
            shipment = writer.shipments[step.shipment]
            channel = await channels.get(tx, shipment.channel)
            if hindered := progress.by_channel(shipment, channel, self.shipping, now):
                return await _go_on(tx, writer, hindered)
            unsure_until = max(now, send_by) + self._time_to_settle(shipment)
            fence = await attempts.begin_writing(tx, writer, unsure_until)
            await shipments.save(tx, in_doubt := progress.in_doubt(shipment, unsure_until))
            access, tokens = await self._access(tx, channel)

        access = replace(access, budget=UntilDeadline(access.budget, send_by))
        settles_at = None
        try:
            await self.platforms[shipment.platform].shipper.write(access, shipment, write)
        except DatabaseUnavailable:
            raise
        except SoonerError as error:
            if proves_unwritten(error):
                after = await self._set_back(shipment, channel, tokens, error)
            else:
                settles_at = datetime.now(UTC) + self._time_to_settle(shipment)
                after = in_doubt.waiting(Reason.OUTCOME_UNKNOWN, str(error), settles_at)
        else:
            after = progress.after_writing(shipment, write, datetime.now(UTC))

        async with self.db.transaction() as tx:
            writer = await attempts.lock(tx, step.order)
            if writer.fence != fence:
                return _waiting(writer, datetime.now(UTC))
            await attempts.end_writing(tx, writer, settles_at)
            return await _go_on(tx, replace(writer, unsure_until=settles_at), after)

    async def _hindered(
        self, tx: Transaction, shipment: Shipment, channel: Channel, now: datetime
    ) -> Shipment | None:
        """As it then stands, if no call is to be made for it."""
        if stopped := progress.by_channel(shipment, channel, self.shipping, now):
            return stopped
        for limit in poll_quotas(self.platforms[channel.platform].limits)[:1]:
            left = (await budgets.standing(tx, limit, now)).left
            room = left // _CALLS_A_PARCEL
            if (
                left <= limit.reserved_calls
                and await shipments.due_sooner(tx, shipment, room) >= room
            ):
                until = now + timedelta(seconds=self.shipping.hold_check_seconds)
                return shipment.waiting(Reason.QUOTA, None, min(until, limit.day_ends(now)))
        return None

    async def _intend(
        self, tx: Transaction, writer: Writer, shipment: Shipment, write: Write
    ) -> ShipStep:
        now, within = datetime.now(UTC), timedelta(seconds=self.shipping.send_within_seconds)
        await attempts.intend(tx, writer, write, now + within)
        if shipment != writer.shipments[shipment.key]:
            await shipments.save(tx, shipment)
        return ShipStep(
            writer.order_id,
            Next.WRITE,
            shipment.key,
            writer.fence,
            summary=_WRITING[write.action],
            wait_seconds=(within + self._time_to_settle(shipment)).total_seconds(),
            stale_at=now + within / 2,
            note=Note(f"Shipment {shipment.key}: Telling the platform."),
        )

    async def _access(self, tx: Transaction, channel: Channel) -> tuple[Access, StoredTokens]:
        tokens = await StoredTokens.load(tx, self.db, self.cipher, channel.key)
        quotas = Quotas(self.db, self.platforms[channel.platform].limits, "shipment")
        return Access(channel, tokens, quotas), tokens

    async def _set_back(
        self, shipment: Shipment, channel: Channel, tokens: StoredTokens, error: SoonerError
    ) -> Shipment:
        log.warning("shipment.set_back", channel=channel.key, reason=str(error))
        if isinstance(error, AccessRevoked):
            error = await park(self.db, channel, tokens, error, self.polling) or error
        return progress.by_error(shipment, error, self.shipping, datetime.now(UTC))

    def _time_to_settle(self, shipment: Shipment) -> timedelta:
        timeout = self.platforms[shipment.platform].shipper.timeout_seconds
        return timedelta(seconds=timeout + self.shipping.settle_seconds)


async def _go_on(tx: Transaction, writer: Writer, after: Shipment) -> ShipStep:
    """An ending is only proposed here. It stays pending until the workflow has it recorded."""
    before, now = writer.shipments[after.key], datetime.now(UTC)
    if after.state is ShipmentState.PENDING:
        await shipments.save(tx, after)
        writer.shipments[after.key] = after
        return _waiting(writer, now)
    unended = replace(after, state=before.state, since=before.since, due_at=now, reason=None)
    await shipments.save(tx, unended)
    ending = Next.CONFIRM if after.state is ShipmentState.CONFIRMED else Next.FAIL
    return ShipStep(
        writer.order_id, ending, after.key, writer.fence, after.reason, note=progress.note(after)
    )


def _waiting(writer: Writer, now: datetime) -> ShipStep:
    if (first := writer.first_due()) is None:
        return ShipStep(writer.order_id, Next.REST, note=Note("No shipment is pending."))
    shipment, due_at = first
    reason = shipment.reason or (Reason.OUTCOME_UNKNOWN if writer.unsure_until else None)
    return ShipStep(
        writer.order_id,
        Next.WAIT,
        shipment.key,
        reason=reason,
        wait_seconds=max(0, (due_at - now).total_seconds()),
        failing=shipment.failures > 0,
        note=progress.note(replace(shipment, reason=reason)),
    )
