"""A shop lists a bundle and its parts as lines of their own. Only one of the two is picked."""

from collections import Counter, defaultdict
from collections.abc import Container, Mapping, Sequence

from domain.orders import Line


def picks(lines: Sequence[Line], units: Mapping[str, int], matched: Container[str]) -> Counter[str]:
    """Return `units`, by line id, with each counted as its bundle or as a part, and never as both.

    A bundle is picked whole if its id is in `matched` and `units` has all of its parts.
    """
    if not any(line.part_of for line in lines):
        return Counter(units)
    bundles = _Bundles(lines, Counter(units), matched)
    for line in bundles.parts[None]:
        bundles.pick(line, wanted=line.quantity, packed=0)
    return bundles.picked


def with_parts(lines: Sequence[Line], picked: Mapping[str, int]) -> Counter[str]:
    """Return what was picked, together with the parts that are inside its whole bundles."""
    total = Counter(picked)
    by_id = {line.line_id: line for line in lines}

    def inside(line: Line) -> int:
        if (bundle := by_id.get(line.part_of or "")) is None:
            return 0
        return _share(line, bundle, picked.get(bundle.line_id, 0) + inside(bundle))

    total.update({line.line_id: inside(line) for line in lines if line.part_of})
    return +total


class _Bundles:
    def __init__(self, lines: Sequence[Line], units: Counter[str], matched: Container[str]) -> None:
        self._units, self._matched = units, matched
        self.parts: dict[str | None, list[Line]] = defaultdict(list)
        self.picked = Counter[str]()
        for line in lines:
            self.parts[line.part_of].append(line)

    def pick(self, line: Line, wanted: int, packed: int) -> None:
        """Pick a line, of which `packed` units are inside a bundle that is picked whole."""
        units = max(0, min(wanted, self._units[line.line_id] - packed))
        whole = units
        if parts := self.parts[line.line_id]:
            complete = self._complete(line) - packed if line.line_id in self._matched else 0
            whole = max(0, min(units, complete))
        self.picked[line.line_id] = whole
        for part in parts:
            self.pick(part, _share(part, line, units - whole), _share(part, line, packed + whole))

    def _complete(self, line: Line) -> int:
        """Return how many of the line's units have no part refunded, held or gone."""
        by_part = (
            self._complete(part) * line.quantity // part.quantity
            for part in self.parts[line.line_id]
            if part.quantity and part.requires_shipping is not False
        )
        return min([self._units[line.line_id], *by_part])


def _share(part: Line, bundle: Line, units: int) -> int:
    """Return how many of the part belong to that many of its bundle, rounded up."""
    return -(-part.quantity * units // bundle.quantity) if bundle.quantity else 0
