"""What Sooner keeps about an order, and how the API and events show it."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum

from domain.orders import Address, FoundBy, Line, Order, Status
from domain.tiers import Tier
from domain.values import Money, Record


class SkipReason(StrEnum):
    CANCELLED = "cancelled"
    UNPAID = "unpaid"
    NOT_IN_PORTFOLIO = "not_in_portfolio"
    ALREADY_SHIPPED = "already_shipped"
    HANDLED_ELSEWHERE = "handled_elsewhere"
    SHADOW = "shadow"
    TEST = "test"
    UNREADABLE = "unreadable"


class Step(Record):
    """A moment at which the verdict or the status changed."""

    at: datetime
    skip_reason: SkipReason | None
    status: Status


class LineView(Line):
    product: str | None


class OrderView(Record):
    key: str
    channel: str
    platform: str
    platform_order_id: str
    number: str | None = None
    imported: bool
    skip_reason: SkipReason | None
    status: Status
    platform_order_created_at: datetime | None = None
    created_at: datetime | None
    first_seen_at: datetime
    found_by: FoundBy | None
    wait_seconds: float | None
    total: Money | None = None
    currency: str | None = None
    ship_to: Address | None = None
    ship_by: datetime | None = None
    shipping_service: str | None = None
    buyer_note: str | None = None
    lines: tuple[LineView, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class OrderRecord:
    platform: str
    scope: str
    platform_order_id: str
    channel: str
    first_seen_at: datetime
    # Every channel that has seen it: one account can be connected twice.
    seen_by: tuple[str, ...] = ()
    order: Order | None = field(default=None, repr=False)
    observed_at: datetime | None = None
    # The buyer's mark, by which an erasure finds it.
    buyer: str | None = None
    # Why the latest copy could not be read.
    problem: str | None = None
    # Product by line id, fixed at import.
    products: dict[str, str] = field(default_factory=dict)
    # None means imported.
    skip_reason: SkipReason | None = SkipReason.UNREADABLE
    imported_at: datetime | None = None
    imported_elsewhere_at: datetime | None = None
    steps: tuple[Step, ...] = ()
    found_by: FoundBy | None = None
    tier: Tier | None = None
    # When it was first seen fit to ship, and how long it had been so. A backlog has no wait.
    found_at: datetime | None = None
    wait_seconds: float | None = None
    # It is, or once was, an order to ship. Only those belong in the wait report.
    wait_counts: bool = False
    # It was long past when its channel was added, and came to light only because it was touched.
    dormant: bool = False
    # The tombstone.
    removed_at: datetime | None = None
    erased_at: datetime | None = None

    @property
    def key(self) -> str:
        parts = ("order", self.platform, self.scope, self.platform_order_id)
        return ":".join(part for part in parts if part)

    @property
    def imported(self) -> bool:
        return self.imported_at is not None

    @property
    def removed(self) -> bool:
        """Deleted on its platform, and not changed there since."""
        if self.removed_at is None:
            return False
        return self.order is None or self.order.modified_at <= self.removed_at

    @property
    def status(self) -> Status:
        if self.removed:
            return Status.CANCELLED
        if self.order:
            return self.order.status
        return self.steps[-1].status if self.steps else Status.OPEN

    def without_buyer(self, now: datetime) -> "OrderRecord":
        order = self.order.without_buyer() if self.order else None
        return replace(self, order=order, buyer=None, erased_at=self.erased_at or now)

    def bare(self, now: datetime) -> "OrderRecord":
        """No more than the proof that it must not be imported again."""
        return replace(self, order=None, observed_at=None, buyer=None, products={}, erased_at=now)

    def view(self) -> OrderView:
        view = OrderView(
            key=self.key,
            channel=self.channel,
            platform=self.platform,
            platform_order_id=self.platform_order_id,
            imported=self.imported,
            skip_reason=self.skip_reason,
            status=self.status,
            created_at=self.imported_at or self.imported_elsewhere_at,
            first_seen_at=self.first_seen_at,
            found_by=self.found_by,
            wait_seconds=self.wait_seconds if self.wait_counts else None,
        )
        if (order := self.order) is None:
            return view
        copied = ("total", "currency", "ship_to", "ship_by", "shipping_service", "buyer_note")
        void = {"quantity_to_ship": 0} if self.removed else {}
        lines = tuple(
            LineView(**dict(line) | void, product=self.products.get(line.line_id))
            for line in order.lines
        )
        return view.model_copy(
            update={name: getattr(order, name) for name in copied}
            | {"number": order.number, "platform_order_created_at": order.placed_at, "lines": lines}
        )
