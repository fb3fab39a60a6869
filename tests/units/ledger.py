"""What is true of each unit, kept by those who act on it. It shares no code with Sooner's rule."""

from collections import Counter
from dataclasses import dataclass, field

from tests.inventory.helpers import KITS, OURS, THEIRS


def goods(units):
    """By product, of these units by SKU."""
    total = Counter()
    for sku, count in units.items():
        for product, each in KITS.get(sku, {sku: 1}).items():
            total[product] += count * each * (product in OURS)
    return total


def listable(sku, available):
    parts = KITS.get(sku, {sku: 1})
    return max(0, min(available[product] // each for product, each in parts.items()))


@dataclass(eq=False)
class Sale:
    """Its counters are by SKU. A unit moves out of `awaited` once, and never back."""

    placed: object
    awaited: Counter
    is_paid: bool
    # The reason of each of its rejections.
    cause: str
    is_held: bool = False
    is_cancelled: bool = False
    shipped: Counter = field(default_factory=Counter)
    rejected: Counter = field(default_factory=Counter)
    # Those of the rejected units that the buyer has yet to be refunded for.
    to_refund: Counter = field(default_factory=Counter)
    # The least that it has taken since Sooner was last sure to have heard of it.
    least_taken: Counter = field(default_factory=Counter)
    key: str | None = None

    @property
    def open(self):
        return Counter() if self.is_cancelled else +self.awaited

    @property
    def to_pick(self):
        ours = Counter({sku: n for sku, n in self.open.items() if sku != THEIRS})
        return ours if self.is_paid and not self.is_held else Counter()

    @property
    def gone(self):
        return self.shipped + (self.rejected if self.cause == "out_of_stock" else Counter())

    @property
    def taken(self):
        return self.open + self.gone

    def move(self, units, *to):
        assert not Counter(units) - self.awaited, "a unit would leave twice"
        self.awaited -= Counter(units)
        for counter in to:
            counter.update(units)
