"""How a shipment stands after each thing that can happen to an attempt."""

from dataclasses import replace
from datetime import datetime, timedelta

from domain.channels import Channel, Mode, Permission, State
from domain.errors import (
    AccessDenied,
    AccessRevoked,
    OverBudget,
    PlatformUnavailable,
    QuotaSpent,
    ShipmentRefused,
    SoonerError,
)
from domain.polls import asked_pause
from domain.run_notes import Note, RunTrouble
from domain.shipments.deciding import Decision, Look, Write
from domain.shipments.records import SENTENCES, Reason, Shipment, ShipmentState, Shipping


def by_channel(
    shipment: Shipment, channel: Channel, shipping: Shipping, now: datetime
) -> Shipment | None:
    """None if the channel may write."""
    if channel.state is State.CLOSED:
        return shipment.ended(ShipmentState.FAILED, now, Reason.CHANNEL_CLOSED)
    if why := channel.why_stopped or (
        "it is in shadow mode" if channel.mode is Mode.SHADOW else None
    ):
        until = now + timedelta(seconds=shipping.hold_check_seconds)
        return shipment.waiting(Reason.CHANNEL_STOPPED, f"{why.capitalize()}.", until)
    if channel.permissions is not None and Permission.SHIP not in channel.permissions:
        return shipment.ended(ShipmentState.FAILED, now, Reason.PERMISSION_MISSING)
    return None


def by_error(shipment: Shipment, error: SoonerError, shipping: Shipping, now: datetime) -> Shipment:
    """After a call that is known to have written nothing."""
    detail = str(error)
    if isinstance(error, ShipmentRefused) and error.reason == Reason.ON_HOLD:
        return shipment.waiting(
            Reason.ON_HOLD, detail, now + shipping.hold_delay(now - shipment.since)
        )
    if isinstance(error, ShipmentRefused):
        return shipment.ended(ShipmentState.FAILED, now, Reason(error.reason), detail)
    if isinstance(error, AccessDenied):
        return shipment.ended(ShipmentState.FAILED, now, Reason.PERMISSION_MISSING, detail)
    asked = error.retry_after_seconds if isinstance(error, PlatformUnavailable | OverBudget) else 0
    pause = timedelta(seconds=asked_pause(asked))
    if isinstance(error, OverBudget | QuotaSpent):
        return shipment.waiting(
            Reason.QUOTA, detail, now + (pause or shipping.hold_delay(now - shipment.since))
        )
    failed = replace(shipment, failures=shipment.failures + 1)
    if failed.failures >= shipping.tries:
        return failed.ended(ShipmentState.FAILED, now, Reason.PLATFORM_UNAVAILABLE, detail)
    reason = (
        Reason.CHANNEL_STOPPED if isinstance(error, AccessRevoked) else Reason.PLATFORM_UNAVAILABLE
    )
    return failed.waiting(reason, detail, now + max(pause, shipping.retry_delay(failed.failures)))


def after_reading(
    shipment: Shipment, look: Look | None, decision: Decision, shipping: Shipping, now: datetime
) -> Shipment:
    """No write was on its way, so the reading settles whether any of it was sent."""
    is_there = any(told.number in shipment.numbers for told in (look.parcels if look else ()))
    read = replace(shipment, sent=is_there or bool(shipment.acknowledged))
    if decision.write and shipment.writes_in_doubt >= shipping.writes_in_doubt:
        return read.ended(ShipmentState.FAILED, now, Reason.PLATFORM_UNAVAILABLE, shipment.detail)
    if decision.write:
        return read
    if decision.reason is Reason.ON_HOLD:
        until = now + shipping.hold_delay(now - shipment.since)
        return replace(read, failures=0).waiting(Reason.ON_HOLD, None, until)
    return read.ended(decision.state, now, decision.reason)


def in_doubt(shipment: Shipment, until: datetime) -> Shipment:
    """As it is stored while a write is made, since a crash would leave it so."""
    doubted = replace(shipment, sent=True, writes_in_doubt=shipment.writes_in_doubt + 1)
    return replace(doubted, reason=None, detail=None, due_at=until)


def after_writing(shipment: Shipment, write: Write, now: datetime) -> Shipment:
    taken = replace(shipment, sent=True, acknowledged=write.covers, replaces=(), failures=0)
    if write.is_last:
        return taken.ended(ShipmentState.CONFIRMED, now)
    return replace(taken, reason=None, detail=None, due_at=now)


def ending(shipment: Shipment, failure: Reason | None, now: datetime) -> Shipment:
    if failure:
        return shipment.ended(ShipmentState.FAILED, now, failure, shipment.detail)
    return shipment.ended(ShipmentState.CONFIRMED, now)


def note(shipment: Shipment) -> Note:
    """Without its `detail`, which can quote the platform."""
    reason, about = shipment.reason, f"Shipment {shipment.key}"
    if reason is None:
        is_confirmed = shipment.state is ShipmentState.CONFIRMED
        return Note(f"{about}: {'The platform has it' if is_confirmed else 'It is next'}.")
    if shipment.state is ShipmentState.FAILED:
        return Note(f"{about} has failed: {SENTENCES[reason]}", RunTrouble.SHIPMENT_FAILED)
    trouble = {Reason.ON_HOLD: None, Reason.QUOTA: RunTrouble.QUOTA}.get(reason, RunTrouble.FAILING)
    return Note(f"{about} is waiting: {SENTENCES[reason]}", trouble)
