"""Work out the state of a shipment or a rejection after each outcome of an attempt."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import TypeVar

from domain.connections.access import Permission
from domain.connections.channels import Channel, Mode, State
from domain.errors import ShipmentRefused, UnknownError
from domain.failures import CallFailed, Failure
from domain.shipping import deciding, further_boxes
from domain.shipping.deciding import Action, Decision, Look, Write
from domain.shipping.records import (
    SENTENCES,
    Report,
    Sent,
    Shipment,
    ShipmentsReason,
    ShipmentState,
    Shipping,
)
from domain.work.run_status import RunStatus, RunTrouble

R = TypeVar("R", bound=Report)

_TROUBLES = {
    ShipmentsReason.QUOTA: RunTrouble.QUOTA,
    # These waits are usual.
    **dict.fromkeys((ShipmentsReason.ON_HOLD, ShipmentsReason.REQUEST_OPEN)),
    **dict.fromkeys((ShipmentsReason.FIRST_BOX, ShipmentsReason.COMBINED)),
}


def by_channel(report: R, channel: Channel, shipping: Shipping, now: datetime) -> R | None:
    """Return the report delayed or failed by its channel's state, or None if it may be written."""
    if channel.state is State.CLOSED:
        return report.ended(ShipmentState.FAILED, now, ShipmentsReason.CHANNEL_CLOSED)
    until = now + timedelta(seconds=shipping.hold_check_seconds)
    if report.reason is ShipmentsReason.RESTORED:
        return report.waiting(ShipmentsReason.RESTORED, None, until)
    if why := channel.why_stopped or (
        "it is in shadow mode" if channel.mode is Mode.SHADOW else None
    ):
        return report.waiting(ShipmentsReason.CHANNEL_STOPPED, f"{why.capitalize()}.", until)
    if channel.lacks(Permission.SHIP):
        return report.ended(ShipmentState.FAILED, now, ShipmentsReason.PERMISSION_MISSING)
    return None


def by_siblings(
    shipment: Shipment, others: Sequence[Shipment], shipping: Shipping, now: datetime
) -> Shipment | None:
    """Return the shipment delayed or failed by its order's others, or None if it may be written."""
    if shipment.sent:
        return None
    if shipment.extra:
        return further_boxes.held_back(shipment, others, shipping, now)
    # Two untracked writes that are both in doubt could not be told apart.
    in_doubt = [s.due_at for s in others if s.due_at and s.sent and not s.number]
    if in_doubt and not shipment.number:
        return replace(shipment, due_at=max(now, *in_doubt) + timedelta(seconds=1))
    return None


def by_failure(report: R, failure: CallFailed, shipping: Shipping, now: datetime) -> R:
    """Return the report's state after a failed call that is known to have written nothing."""
    detail, refusal = str(failure), failure.cause
    next_look = shipping.hold_delay(now - report.since)
    if isinstance(refusal, ShipmentRefused) and refusal.reason == ShipmentsReason.ON_HOLD:
        return report.waiting(ShipmentsReason.ON_HOLD, detail, now + next_look)
    if isinstance(refusal, ShipmentRefused):
        return report.ended(ShipmentState.FAILED, now, ShipmentsReason(refusal.reason), detail)
    if failure.kind is Failure.DENIED:
        return report.ended(ShipmentState.FAILED, now, ShipmentsReason.PERMISSION_MISSING, detail)
    if failure.kind is Failure.QUOTA:
        return report.waiting(
            ShipmentsReason.QUOTA, detail, now + (failure.retry_after or next_look)
        )
    failed = replace(report, failures=report.failures + 1)
    reason = _unless_unknown(failure, ShipmentsReason.PLATFORM_UNAVAILABLE)
    if failed.failures >= shipping.tries:
        return failed.ended(ShipmentState.FAILED, now, reason, detail)
    if failure.kind is Failure.DISABLED:
        reason = ShipmentsReason.CHANNEL_STOPPED
    return failed.waiting(reason, detail, now + failure.wait(shipping.retry_delay(failed.failures)))


def by_unclear_failure(report: R, failure: CallFailed, settles_at: datetime) -> R:
    """Return the unconfirmed report, waiting until a write that may have landed would show."""
    reason = _unless_unknown(failure, ShipmentsReason.OUTCOME_UNKNOWN)
    return report.waiting(reason, str(failure), settles_at)


def _unless_unknown(failure: CallFailed, reason: ShipmentsReason) -> ShipmentsReason:
    return ShipmentsReason.UNKNOWN_ERROR if isinstance(failure.cause, UnknownError) else reason


def after_reading(
    report: R, look: Look | None, decision: Decision, shipping: Shipping, now: datetime
) -> R:
    """Apply a reading. No write was in flight, so it settles whether anything was sent."""
    own = deciding.own_parcels(report, look)
    read = replace(report, sent=bool(own or report.acknowledged))
    if isinstance(read, Shipment) and not (read.number or read.sent):
        read = replace(read, untracked_before=dict(deciding.untracked_units(look)))
    if isinstance(read, Shipment) and decision.state is ShipmentState.CONFIRMED:
        carrier = next((each.carrier for each in own if each.carrier), read.carrier_sent)
        read = replace(read, carrier_sent=carrier, warning=decision.warning or read.warning)
    if decision.write and report.writes_in_doubt >= shipping.writes_in_doubt:
        is_unknown = report.reason is ShipmentsReason.UNKNOWN_ERROR
        reason = report.reason if is_unknown else ShipmentsReason.PLATFORM_UNAVAILABLE
        return read.ended(ShipmentState.FAILED, now, reason, report.detail)
    if decision.write:
        return read
    if decision.reason and decision.state is ShipmentState.PENDING:
        until = now + shipping.hold_delay(now - report.since)
        return replace(read, failures=0).waiting(decision.reason, None, until)
    return read.ended(decision.state, now, decision.reason)


def unconfirmed(report: R, until: datetime) -> R:
    """Mark the report unconfirmed before a write, so that a crash leaves it marked."""
    marked = replace(report, sent=True, writes_in_doubt=report.writes_in_doubt + 1)
    return replace(marked, reason=None, detail=None, due_at=until)


def after_writing(report: R, write: Write, sent: Sent | None, now: datetime) -> R:
    taken = replace(report.taken(), acknowledged=write.covers, failures=0)
    if isinstance(taken, Shipment) and sent:
        corrections = taken.corrections + (write.action is Action.CORRECT)
        warning = sent.warning or taken.warning
        taken = replace(taken, carrier_sent=sent.carrier, warning=warning, corrections=corrections)
    if write.is_last:
        return taken.ended(ShipmentState.CONFIRMED, now)
    return replace(taken, reason=None, detail=None, due_at=now)


def ending(report: R, failure: ShipmentsReason | None, now: datetime) -> R:
    if failure:
        return report.ended(ShipmentState.FAILED, now, failure, report.detail)
    # A rejection ends without a write if its order no longer has the units.
    return (report.taken() if report.sent else report).ended(ShipmentState.CONFIRMED, now)


def status_of(report: Report) -> RunStatus:
    """Return the run status, without the report's `detail`, which can quote the platform."""
    reason, about = report.reason, report.name
    if reason is None:
        is_confirmed = report.state is ShipmentState.CONFIRMED
        return RunStatus(f"{about}: {'The platform has it' if is_confirmed else 'It is next'}.")
    if report.state is ShipmentState.FAILED:
        return RunStatus(f"{about} has failed: {SENTENCES[reason]}", RunTrouble.SHIPMENT_FAILED)
    trouble = _TROUBLES.get(reason, RunTrouble.FAILING)
    return RunStatus(f"{about} is waiting: {SENTENCES[reason]}", trouble)
