"""A ledger records the units of an order that have left or were rejected.

A platform's copy cannot be trusted to remember them. It may never show the user's parcel, and it
forgets a shipped unit when the order is refunded, cancelled or reopened.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import datetime
from enum import StrEnum
from typing import Self

from pydantic import Field

from domain.orders import Line, Order
from domain.values import Record


class Source(StrEnum):
    SHIPMENT = "shipment"
    REJECTION = "rejection"
    # The platform has them as shipped, and no shipment of the user's accounts for them.
    PLATFORM = "platform"
    # A parcel was refused, since the order had lost them. They count only against the stock.
    REFUSED = "refused"


class Entry(Record):
    source: Source
    # The key of the shipment or the rejection.
    key: str = ""
    at: datetime
    # Units by line id. The parts inside a whole bundle are among them.
    lines: dict[str, int]
    # Units by product that are no longer on the shelf. They stay so if the line is deleted.
    goods: dict[str, int] = Field(default_factory=dict)
    # Those of its units that left from somebody else's shelf.
    routed_away: dict[str, int] = Field(default_factory=dict)


class Ledger(Record):
    entries: tuple[Entry, ...] = ()
    # By line id, how many of the shipped and of the rejected units the order has lost since.
    # Without these, a unit that was rejected and then refunded would be taken off twice.
    # A rejected unit also counts as lost once its request is returned to the merchant.
    shipped_then_refunded: dict[str, int] = Field(default_factory=dict)
    rejected_then_refunded: dict[str, int] = Field(default_factory=dict)
    # The order was refunded in full once nothing was left to ship, which cancels nothing.
    refunded_after_shipping: bool = False
    # These two are for an order that is shipped on request. By line id, the units that the
    # merchant took back unanswered, and the shipped ones whose fulfillment they have cancelled.
    recalled: dict[str, int] = Field(default_factory=dict)
    unfulfilled_again: dict[str, int] = Field(default_factory=dict)

    def find(self, source: Source, key: str) -> Entry | None:
        return next((e for e in self.entries if (e.source, e.key) == (source, key)), None)

    def units(self, *sources: Source) -> Counter[str]:
        if not self.entries:
            return Counter()
        return total(entry.lines for entry in self.entries if entry.source in sources)

    def shipped(self) -> Counter[str]:
        return self.units(Source.SHIPMENT, Source.PLATFORM)

    def net_shipped(self) -> Counter[str]:
        return _less(self.shipped(), self.shipped_then_refunded)

    def net_rejected(self) -> Counter[str]:
        return _less(self.units(Source.REJECTION), self.rejected_then_refunded)

    def settled(self) -> Counter[str]:
        """Return, by line id, the units that the order still has and that are not to be picked."""
        return self.net_shipped() + self.net_rejected() if self.entries else Counter()

    def taken_back(self, order: Order) -> Counter[str]:
        """Return the units that the platform once had as shipped, and now has as open."""
        if order.status.closed or not (reported := self.units(Source.PLATFORM)):
            return Counter()
        now = Counter({line.line_id: order.shipped_of(line) for line in order.lines})
        return reported - Counter(self.shipped_then_refunded) - now

    def without(self, source: Source, key: str) -> Self:
        others = tuple(e for e in self.entries if (e.source, e.key) != (source, key))
        rest = self.model_copy(update={"entries": others})
        # The oldest rejections are those whose units were lost.
        lost, kept = Counter(self.rejected_then_refunded), Counter[str]()
        for entry in (e for e in self.entries if e.source is Source.REJECTION):
            its = lost & Counter(entry.lines)
            lost, kept = lost - its, kept + its if entry in others else kept
        return rest._with_refunds(Counter(self.shipped_then_refunded) & rest.shipped(), kept)

    def after_handing_back(self, units: Counter[str]) -> Self:
        lost = Counter(self.rejected_then_refunded) + (units & self.net_rejected())
        return self._with_refunds(Counter(self.shipped_then_refunded), lost) if units else self

    def with_entry(self, entry: Entry) -> Self:
        return self.model_copy(update={"entries": (*self.entries, entry)})

    def redated(self, entry: Entry, at: datetime) -> Self:
        moved = entry.model_copy(update={"at": at})
        entries = tuple(moved if each is entry else each for each in self.entries)
        return self.model_copy(update={"entries": entries})

    def less_platform_units(self, units: Mapping[str, int]) -> Self:
        """Drop units that the platform had as shipped, since a parcel of the user's has them."""
        to_drop, entries = Counter(units), []
        for entry in self.entries:
            lines = Counter(entry.lines)
            if entry.source is Source.PLATFORM and lines & to_drop:
                entry = entry.model_copy(update={"lines": dict(lines - to_drop), "goods": {}})
                to_drop -= lines
            entries += [entry] * bool(entry.lines)
        return self.model_copy(update={"entries": tuple(entries)})

    def after_refunds(self, known: Order, order: Order) -> Self:
        """Work out which units were refunded or edited out between two copies.

        A shipped unit is meant only if the platform now counts fewer as shipped. Rejected units
        come next, since a refund is how a seller answers a rejection.
        """
        if not self.entries or known.edition != order.edition:
            return self
        shipped, rejected = self.shipped(), self.units(Source.REJECTION)
        of_shipped = Counter(self.shipped_then_refunded)
        of_rejected = Counter(self.rejected_then_refunded)
        earlier = {line.line_id: line for line in known.lines}
        guessed, never_left = self._guessed(known, order), Counter[str]()
        for line in order.lines:
            id_, old = line.line_id, earlier.get(line.line_id, line)
            refunded = (line.quantity_refunded or 0) - (old.quantity_refunded or 0)
            if refunded < 0:
                # The refund was deleted, or a refunded order was opened again.
                undone = min(-refunded, of_shipped[id_])
                of_shipped[id_] -= undone
                of_rejected[id_] -= min(-refunded - undone, of_rejected[id_])
                continue
            fewer = max(0, known.shipped_of(old) - order.shipped_of(line))
            returned = min(refunded, fewer, shipped[id_] - of_shipped[id_])
            lost = refunded - returned + max(0, old.quantity - line.quantity)
            never_left[id_] = min(returned, guessed[id_])
            of_shipped[id_] += returned - never_left[id_]
            of_rejected[id_] += min(lost, rejected[id_] - of_rejected[id_])
        return self.less_platform_units(+never_left)._with_refunds(of_shipped, of_rejected)

    def with_platform_units(
        self,
        order: Order,
        at: datetime,
        unsent: Mapping[str, int] | None = None,
        routed_away: Mapping[str, int] | None = None,
    ) -> Self:
        """Enter the units that the platform has as shipped, beyond those that are known to be.

        Its count and the user's parcels overlap, so only the excess is new. The exception is
        `unsent`: parcels that the platform cannot have yet, and still has room for.
        """
        if not any(map(order.shipped_of, order.lines)):
            return self
        shipped, settled = self.net_shipped(), self.settled()

        def excess(line: Line) -> int:
            reported, apart = order.shipped_of(line), (unsent or {}).get(line.line_id, 0)
            apart = apart if reported + apart <= line.kept else 0
            return min(reported + apart - shipped[line.line_id], line.kept - settled[line.line_id])

        new = +Counter({line.line_id: excess(line) for line in order.lines})
        entry = Entry(
            source=Source.PLATFORM, at=at, lines=new, routed_away=new & Counter(routed_away)
        )
        return self.with_entry(entry) if new else self

    def _guessed(self, known: Order, order: Order) -> Counter[str]:
        """Return the units taken as shipped from this version, before its refunds were read."""
        version = known.modified_at
        its = total(e.lines for e in self.entries if e.source is Source.PLATFORM and e.at > version)
        unread = [line.line_id for line in known.lines if line.quantity_refunded is None]
        return Counter({id_: its[id_] for id_ in unread if order.modified_at == version})

    def _with_refunds(self, of_shipped: Counter[str], of_rejected: Counter[str]) -> Self:
        refunds = {
            "shipped_then_refunded": dict(+of_shipped),
            "rejected_then_refunded": dict(+of_rejected),
        }
        return self.model_copy(update=refunds)


def total(parts: Iterable[Mapping[str, int]]) -> Counter[str]:
    units = Counter[str]()
    for part in parts:
        units.update(part)
    return units


def _less(units: Counter[str], lost: Mapping[str, int]) -> Counter[str]:
    # Arithmetic on counters is slow, and few orders have lost anything.
    return units - Counter(lost) if lost else units
