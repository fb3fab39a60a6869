"""How many of each line go into a parcel, so that no unit is asked for twice."""

from collections import defaultdict
from collections.abc import Container, Mapping

from domain.orders import Delivery, Line, Order


def to_ship(order: Order, matched: Container[str], elsewhere: Mapping[str, int]) -> list[int]:
    """For each line. `matched` has the ids of those that are in the portfolio."""
    if order.delivery is not Delivery.SHIP:
        return [0] * len(order.lines)
    waiting = [
        max(0, min(unsent, line.quantity - elsewhere.get(line.line_id, 0)))
        for line in order.lines
        for unsent in [line.quantity_to_ship - order.collected.get(line.line_id, 0)]
    ]
    if not any(line.part_of for line in order.lines):
        return waiting
    bundles = _Bundles(order.lines, waiting, matched)
    for line in bundles.parts[None]:
        bundles.pick(line, wanted=line.quantity, packed=0)
    return [bundles.picked[line.line_id] for line in order.lines]


class _Bundles:
    """A bundle is picked whole if it is in the portfolio and has all its parts, else they are."""

    def __init__(
        self, lines: tuple[Line, ...], waiting: list[int], matched: Container[str]
    ) -> None:
        self._waiting = {line.line_id: units for line, units in zip(lines, waiting, strict=True)}
        self._matched = matched
        self.parts: dict[str | None, list[Line]] = defaultdict(list)
        self.picked: dict[str, int] = {}
        for line in lines:
            self.parts[line.part_of].append(line)

    def pick(self, line: Line, wanted: int, packed: int) -> None:
        """`packed` of its units are inside a bundle that is picked whole."""
        units = max(0, min(wanted, self._waiting[line.line_id] - packed))
        whole = units
        if parts := self.parts[line.line_id]:
            complete = self._complete(line) - packed if line.line_id in self._matched else 0
            whole = max(0, min(units, complete))
        self.picked[line.line_id] = whole
        for part in parts:
            self.pick(part, _share(part, line, units - whole), _share(part, line, packed + whole))

    def _complete(self, line: Line) -> int:
        """How many of it are waiting with none of their parts refunded, held or gone."""
        by_part = (
            self._complete(part) * line.quantity // part.quantity
            for part in self.parts[line.line_id]
            if part.quantity and part.requires_shipping is not False
        )
        return min([self._waiting[line.line_id], *by_part])


def _share(part: Line, bundle: Line, units: int) -> int:
    """How many of the part belong to that many of its bundle, rounded up."""
    return -(-part.quantity * units // bundle.quantity) if bundle.quantity else 0
