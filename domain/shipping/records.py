"""A shipment is one parcel, under the user's own id for it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime, time, timedelta
from enum import StrEnum
from typing import Annotated, Self

from pydantic import AfterValidator, Field, HttpUrl, StringConstraints, model_validator

from domain.errors import InvalidInput
from domain.orders import Order
from domain.retries import backoff
from domain.sales.units.ledger import total
from domain.values import (
    DAY_SECONDS,
    DateOrTime,
    Instant,
    Name,
    OptionalName,
    Record,
    Seconds,
    Section,
    Submitted,
    Text,
    platforms_words,
)

_LONGEST_RETRY_SECONDS = 900


class Shipping(Section):
    send_within_seconds: Seconds = Field(
        20, description="How soon after its reading a write must begin."
    )
    settle_seconds: Seconds = Field(
        30, description="How long an unanswered write may take to show, beyond its timeout."
    )
    first_retry_seconds: Seconds = Field(2, description="Later waits triple, up to 15 minutes.")
    tries: int = Field(300, ge=1, description="By default, these last three days.")
    writes_in_doubt: int = Field(
        6, ge=1, description="Unanswered writes before it fails. Each may have mailed the buyer."
    )
    hold_check_seconds: Seconds = Field(
        600, description="The longest gap between readings of a held order."
    )
    waiting_seconds: Seconds = Field(
        3600, description="How long a shipment may wait before an alert."
    )
    near_ship_by_seconds: Seconds = Field(
        4 * 3600, description="How long before `ship_by` an unshipped order is alerted."
    )
    request_within_seconds: Seconds = Field(
        DAY_SECONDS, description="How long a paid order may go unrequested before an alert."
    )
    ship_within_seconds: Seconds = Field(
        3 * DAY_SECONDS, description="When an order without a `ship_by` is due."
    )

    def retry_delay(self, failures: int) -> timedelta:
        return backoff(self.first_retry_seconds, 3, failures, _LONGEST_RETRY_SECONDS)

    def hold_delay(self, waited: timedelta) -> timedelta:
        """Return a wait that starts short, as Shopify's routing of an order looks like a hold."""
        seconds = max(self.first_retry_seconds, waited.total_seconds())
        return timedelta(seconds=min(seconds, self.hold_check_seconds))


class ShipmentState(StrEnum):
    PENDING = "pending"
    CONFIRMED = "confirmed"
    FAILED = "failed"
    WITHDRAWN = "withdrawn"


class ShipmentsReason(StrEnum):
    # Why one is still pending.
    ON_HOLD = "on_hold"
    QUOTA = "quota"
    CHANNEL_STOPPED = "channel_stopped"
    OUTCOME_UNKNOWN = "outcome_unknown"
    RESTORED = "restored"
    FIRST_BOX = "first_box"
    COMBINED = "combined"
    REQUEST_OPEN = "request_open"
    # Why one is pending, and after the last try why it has failed.
    PLATFORM_UNAVAILABLE = "platform_unavailable"
    UNKNOWN_ERROR = "unknown_error"
    # Why one has failed.
    CANCELLED = "cancelled"
    SHIPPED_BY_SELLER = "shipped_by_seller"
    LINES_CHANGED = "lines_changed"
    ROUTED_AWAY = "at_other_location"
    FIRST_BOX_FAILED = "first_box_failed"
    ORDER_GONE = "order_gone"
    NUMBER_REFUSED = "number_refused"
    REFUSED = "refused"
    PERMISSION_MISSING = "permission_missing"
    CHANNEL_CLOSED = "channel_closed"
    # Why one is withdrawn, if the user did not do that.
    SUPERSEDED = "superseded"


# Sooner sees the end of any other cause by itself, or it cannot end.
_MAY_HAVE_PASSED = (
    *(ShipmentsReason.PLATFORM_UNAVAILABLE, ShipmentsReason.UNKNOWN_ERROR, ShipmentsReason.REFUSED),
    *(ShipmentsReason.ROUTED_AWAY, ShipmentsReason.ON_HOLD, ShipmentsReason.RESTORED),
)
SENTENCES: dict[str, str] = {
    "on_hold": "The platform has the order, or some of these items, on hold or unrequested.",
    "quota": "Today's calls are spent, or kept for parcels that are due sooner.",
    "channel_stopped": "Its channel is not running.",
    "outcome_unknown": "The platform may have taken it. Sooner looks before it sends again.",
    "restored": (
        "It is from a backup, and may have been withdrawn since. Send it again, or withdraw it."
    ),
    "first_box": "It is a further box, and follows the shipment that has the items.",
    "combined": (
        "The platform's package holds other orders too. "
        "It is sent once each of them has a shipment with this number, for all that is in it."
    ),
    "request_open": "It is told when its request is closed, which waits for the units that can go.",
    "first_box_failed": "It is a further box, and is sent once a shipment with the items is.",
    "platform_unavailable": "The platform keeps failing.",
    "unknown_error": "The platform gave an error that Sooner does not know.",
    "at_other_location": "The shop has given some of these items to another location.",
    "cancelled": "The order has been cancelled. Try to stop the parcel.",
    "shipped_by_seller": "These items were marked as shipped already, without this number.",
    "lines_changed": "Some of these items have been refunded, or taken out of the order.",
    "order_gone": "The platform no longer shows the order.",
    "number_refused": "The platform refused the tracking number or the carrier.",
    "refused": "The platform refused it.",
    "permission_missing": (
        "The seller has not allowed shipping. It is sent once they do, by a link to reconnect."
    ),
    "channel_closed": "Its channel was closed.",
    "superseded": "A later shipment has its items, or the seller has marked them as shipped.",
}


def plain(tracking_number: str) -> str:
    """Normalize a tracking number, so that two spellings of it compare equal."""
    return re.sub(r"[\s-]+", "", tracking_number).upper()


def _is_a_number(text: str) -> str:
    if not any(character.isalnum() for character in text):
        raise ValueError("must have letters or digits")
    return text


class ShipmentLine(Submitted):
    line_id: Name
    quantity: int = Field(ge=1, le=1_000_000)


OrderKey = Annotated[
    str,
    StringConstraints(strip_whitespace=True, max_length=1000),
    Field(description="The order's `key`."),
]
Lines = Annotated[
    tuple[ShipmentLine, ...] | None,
    Field(min_length=1, max_length=5000, description="By default, all of yours that are left."),
]


def units_in(lines: Iterable[ShipmentLine] | None) -> dict[str, int]:
    return dict(total({line.line_id: line.quantity} for line in lines or ()))


class ShipmentSpec(Submitted):
    order: OrderKey
    carrier: Name = Field(description="As people write it, such as `royal mail` or `UPS Ground`.")
    tracking_number: Annotated[Name, AfterValidator(_is_a_number)] | None = Field(
        None, description="Leave it out for untracked post."
    )
    tracking_url: HttpUrl | None = Field(
        None, description="For a carrier that the platform does not know."
    )
    shipped_at: Instant | None = Field(
        None,
        description="Now by default. It is moved to between the order's time and now. "
        "Over four days ahead, it is refused.",
    )
    notify_buyer: bool | None = Field(None, description="True, unless it was ever given.")
    lines: Lines = None
    extra: bool | None = Field(
        None, description="True for a further box or a replacement, which has no units."
    )

    @model_validator(mode="after")
    def _has_no_units_if_extra(self) -> Self:
        if self.extra and self.lines:
            raise ValueError("an extra shipment has no lines")
        return self

    @property
    def left_at(self) -> datetime | None:
        """Return when the parcel left, if that is known. A midnight stands for a whole day."""
        return self.shipped_at if self.shipped_at and self.shipped_at.time() != time() else None


class ShipmentFilter(Submitted):
    """A null field matches every shipment. `shipped_from` is included, and `shipped_to` is not."""

    order: Text | None = Field(None, description="An order's `key`.")
    channel: OptionalName = None
    customer: OptionalName = None
    state: ShipmentState | None = None
    shipped_from: DateOrTime | None = None
    shipped_to: DateOrTime | None = None

    def check(self) -> None:
        """Refuse a mistaken span, whose empty result would look like a month without parcels."""
        if self.shipped_from and self.shipped_to and self.shipped_to < self.shipped_from:
            raise InvalidInput("is before shipped_from", field="shipped_to")


class ShippedLine(Record):
    line_id: str
    quantity: int
    product: str | None = Field(None, description="The line's, when the shipment was made.")


class ShipmentView(Record):
    key: str
    order: str
    channel: str
    platform: str
    platform_order_id: str
    carrier: str
    carrier_sent: str | None = Field(None, description="The carrier as the platform was given it.")
    tracking_number: str | None
    tracking_url: str | None
    shipped_at: datetime
    notify_buyer: bool
    extra: bool = False
    lines: tuple[ShippedLine, ...]
    state: ShipmentState
    reason: ShipmentsReason | None = Field(description="Why it has failed, or is still pending.")
    message: str | None = Field(description="The reason, in a sentence.")
    warning: str | None = Field(
        None, description="Why the buyer may lack it, though it is confirmed."
    )
    created_at: datetime
    confirmed_at: datetime | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Report:
    """A report is a shipment, a rejection or an answer, on its way to the platform."""

    key: str
    order: str
    order_id: int
    channel: str
    platform: str
    platform_order_id: str
    ship_by: datetime | None
    # Units by line id.
    lines: dict[str, int]
    created_at: datetime
    state: ShipmentState = ShipmentState.PENDING
    # When it came into that state.
    since: datetime
    reason: ShipmentsReason | None = None
    # What the platform or its client said.
    detail: str | None = None
    # None unless it is pending.
    due_at: datetime | None = None
    failures: int = 0
    writes_in_doubt: int = 0
    # The platform has some of it, or may have.
    sent: bool = False
    # The units that the platform has said it took. Its lists may be slower to show them.
    acknowledged: dict[str, int] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"{type(self).__name__} {self.key}"

    @property
    def numbers(self) -> set[str]:
        """Return every number that the report may be found under on the platform."""
        return {self.key}

    @property
    def message(self) -> str | None:
        return self.reason and " ".join(
            filter(None, (SENTENCES[self.reason], platforms_words(self.detail)))
        )

    @property
    def listed_lines(self) -> tuple[ShipmentLine, ...]:
        return tuple(ShipmentLine(line_id=id_, quantity=n) for id_, n in self.lines.items())

    def begun(self, now: datetime) -> Self:
        begun = self.ended(ShipmentState.PENDING, now)
        return replace(begun, due_at=now, failures=0, writes_in_doubt=0)

    def waiting(self, reason: ShipmentsReason, detail: str | None, until: datetime) -> Self:
        return replace(self, reason=reason, detail=detail, due_at=until)

    def taken(self) -> Self:
        return replace(self, sent=True)

    def ended(
        self,
        state: ShipmentState,
        now: datetime,
        reason: ShipmentsReason | None = None,
        detail: str | None = None,
    ) -> Self:
        return replace(self, state=state, since=now, reason=reason, detail=detail, due_at=None)


@dataclass(frozen=True, slots=True, kw_only=True)
class Shipment(Report):
    carrier: str
    # None for untracked post.
    tracking_number: str | None
    tracking_url: str | None
    shipped_at: datetime
    notify_buyer: bool
    # The numbers that the platform may have for it, and that are to be corrected.
    replaces: tuple[str, ...] = ()
    warning: str | None = None
    # It is a further box or a replacement, and has no lines.
    extra: bool = False
    # Products by line id.
    products: dict[str, str] = field(default_factory=dict)
    carrier_sent: str | None = None
    # For untracked post: the units that the platform had without a number before its first write.
    untracked_before: dict[str, int] = field(default_factory=dict)
    # The corrections that the platform is known to have taken.
    corrections: int = 0

    @property
    def number(self) -> str:
        """Return the number in its normal form, which is empty for untracked post."""
        return plain(self.tracking_number or "")

    @property
    def label(self) -> str:
        return f"{self.carrier} {self.tracking_number or 'without a number'}"

    @property
    def numbers(self) -> set[str]:
        return {self.number, *self.replaces}

    @property
    def can_be_superseded(self) -> bool:
        """Return whether it has failed in such a way that the platform will never have it."""
        is_waiting = self.sent or self.reason is ShipmentsReason.PERMISSION_MISSING
        return self.state is ShipmentState.FAILED and not is_waiting

    @property
    def is_worth_retrying(self) -> bool:
        is_open = self.state in (ShipmentState.PENDING, ShipmentState.FAILED)
        return is_open and self.reason in _MAY_HAVE_PASSED

    def taken(self) -> Self:
        return replace(self, sent=True, replaces=())

    def view(self) -> ShipmentView:
        made = {
            "lines": [
                ShippedLine(line_id=id_, quantity=units, product=self.products.get(id_))
                for id_, units in self.lines.items()
            ],
            "confirmed_at": self.since if self.state is ShipmentState.CONFIRMED else None,
        }
        kept = {name: getattr(self, name) for name in ShipmentView.model_fields.keys() - made}
        return ShipmentView.model_validate(kept | made)


@dataclass(frozen=True, slots=True)
class Sent:
    """This is what a platform was given as a parcel's carrier, and any warning that it gave."""

    carrier: str | None
    warning: str | None = None


def units_unreported(unsent: Iterable[Shipment], copy: Order | None) -> dict[str, int]:
    """Return the units that the copy cannot show, unless the seller typed their numbers."""
    listed = {plain(each.tracking_number) for each in copy.shipments} if copy else set()
    return total(each.lines for each in unsent if each.number not in listed)
