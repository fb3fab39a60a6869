"""A rejection says that the user will not supply some units of an order.

It moves no money and cancels nothing, since the seller decides what the buyer gets instead.
"""

import hashlib
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from pydantic import Field

from domain.orders import Order
from domain.shipping.records import Lines, OrderKey, Report, ShipmentLine, ShipmentState
from domain.values import OptionalName, Record, Submitted


class RejectionCause(StrEnum):
    OUT_OF_STOCK = "out_of_stock"
    BAD_ADDRESS = "bad_address"
    OTHER = "other"

    @property
    def words(self) -> str:
        return "another reason" if self is RejectionCause.OTHER else self.replace("_", " ")


class RejectionState(StrEnum):
    # Nothing is sent to its platform.
    RECORDED = "recorded"
    PENDING = "pending"
    CONFIRMED = "confirmed"
    FAILED = "failed"


class RejectionSpec(Submitted):
    order: OrderKey
    reason: RejectionCause
    note: OptionalName = Field(
        None, description="For the seller, where the platform has a place for it."
    )
    lines: Lines = None


class RejectionView(Record):
    key: str
    order: str
    channel: str
    platform: str
    platform_order_id: str
    reason: RejectionCause
    note: str | None
    lines: tuple[ShipmentLine, ...]
    state: RejectionState = Field(description="Whether the shop was notified. It counts anyway.")
    message: str | None = Field(description="Why the shop has not been notified.")
    created_at: datetime


@dataclass(frozen=True, slots=True, kw_only=True)
class Rejection(Report):
    cause: RejectionCause
    note: str | None

    @property
    def shown_state(self) -> RejectionState:
        if self.state is ShipmentState.CONFIRMED and not self.sent:
            return RejectionState.RECORDED
        return RejectionState(self.state.value)

    @property
    def reference(self) -> str:
        """Return the rejection's id on the platform. Its key can be long, and can be reused."""
        named = f"{self.key} {self.created_at.timestamp()}"
        return f"sooner-{hashlib.sha256(named.encode()).hexdigest()[:16]}"

    @property
    def sentence(self) -> str:
        """Return, in a sentence, whether the seller knows."""
        return {
            RejectionState.RECORDED: "Nothing was written to the shop, so notify the seller.",
            RejectionState.PENDING: f"The shop has yet to be notified. {self.message or ''}",
            RejectionState.CONFIRMED: "The shop has been notified.",
            RejectionState.FAILED: f"The shop could not be notified. {self.message}",
        }[self.shown_state]

    def goods(self, order: Order | None) -> str:
        titles = {line.line_id: line.title or line.sku for line in order.lines} if order else {}
        return ", ".join(
            f"{n} x {titles.get(id_) or f'line {id_}'}" for id_, n in self.lines.items()
        )

    def view(self) -> RejectionView:
        made = {"reason": self.cause, "lines": self.listed_lines, "state": self.shown_state}
        kept = {name: getattr(self, name) for name in RejectionView.model_fields.keys() - made}
        return RejectionView.model_validate(kept | made)
