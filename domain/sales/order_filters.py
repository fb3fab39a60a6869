"""Select the orders for a list or an export."""

from collections.abc import Collection
from enum import StrEnum

from domain.errors import InvalidInput
from domain.order_records import SkipReason
from domain.orders import Status
from domain.values import DateOrTime, OptionalName, Submitted


class OrderFilter(Submitted):
    """A null field matches every order. A `from` time is included, and a `to` time is not."""

    channel: OptionalName = None
    customer: OptionalName = None
    platform: OptionalName = None
    platform_order_id: OptionalName = None
    imported: bool | None = None
    skip_reason: SkipReason | None = None
    status: Status | None = None
    placed_from: DateOrTime | None = None
    placed_to: DateOrTime | None = None
    imported_from: DateOrTime | None = None
    imported_to: DateOrTime | None = None

    def check(self, platforms: Collection[str]) -> None:
        """Refuse a mistaken filter, whose empty result would look like a day without orders."""
        if self.platform and self.platform not in platforms:
            raise InvalidInput(f"must be one of {', '.join(platforms)}", field="platform")
        spans = {
            "placed": (self.placed_from, self.placed_to),
            "imported": (self.imported_from, self.imported_to),
        }
        for name, (start, end) in spans.items():
            if start and end and end < start:
                raise InvalidInput(f"is before {name}_from", field=f"{name}_to")


class Only(StrEnum):
    """Each value selects the orders behind one of the overview's counts."""

    TAKEN = "taken"
    WAITING = "waiting"
    # The open ones that are waiting, given up or pruned, and not dismissed.
    UNTAKEN = "untaken"
    # Given up or pruned, and not dismissed.
    DROPPED = "dropped"
    DISMISSED = "dismissed"
    UNSHIPPED = "unshipped"
    UNREADABLE = "unreadable"


class OrderSearch(OrderFilter):
    """The dashboard has these filters in addition to the API's."""

    q: OptionalName = None
    seen_from: DateOrTime | None = None
    only: Only | None = None
