"""Count a purchase once when a multi-vendor shop repeats it in a parent order and its children.

They arrive in any order, and an import is never taken back. So a unit belongs to whichever of
them was imported first, and the other leaves it out.

A new address counts only for the order that it was entered on. A cancelled parent leaves its
imported children open, until the shop cancels them too.
"""

from collections import Counter
from collections.abc import Sequence
from datetime import timedelta

from domain.connections.channels import Channel
from domain.order_records import OrderRecord
from domain.orders import Line, Order
from domain.sales import skipping

# A child that is made later than this is a purchase of its own, unless its parent says otherwise.
_SAME_CHECKOUT = timedelta(hours=1)

_Units = list[tuple[Line, int]]


def family_of(record: OrderRecord) -> str:
    """Return the id of the order's parent, or else its own."""
    return (record.order and record.order.parent_order_id) or record.platform_order_id


def units_elsewhere(
    record: OrderRecord, family: Sequence[OrderRecord], channel: Channel
) -> dict[str, int]:
    """Return, by line id, the units that are not this order's to ship."""
    parent = next((r for r in family if r.platform_order_id == family_of(record)), None)
    if record.order is None or parent is None or parent.order is None:
        return record.elsewhere
    children = [r for r in family if r.order and _repeats(r.order, parent.order)]
    if parent.key == record.key:
        if record.order.is_split and not record.imported:
            return {line.line_id: line.quantity for line in record.order.lines}
        answered = _spread(
            [u for c in children for u in _answers_for(c, channel)], record.order.lines
        )
        return dict(Counter(answered) + Counter(_edited_out(children, record.order)))
    if record.imported:
        return record.elsewhere
    if not (_holds(parent, channel) and _repeats(record.order, parent.order)):
        return {}
    siblings = [unit for c in children if c.key != record.key for unit in _held_by(c, channel)]
    theirs = _spread(siblings, parent.order.lines)
    parents = [(line, line.quantity - theirs.get(line.line_id, 0)) for line in parent.order.lines]
    return _spread(parents, record.order.lines)


def _repeats(child: Order, parent: Order) -> bool:
    if child.parent_order_id != parent.platform_order_id:
        return False
    return parent.is_split or abs(child.placed_at - parent.placed_at) <= _SAME_CHECKOUT


def _holds(record: OrderRecord, channel: Channel) -> bool:
    """Return whether Sooner or another system has passed the order on to be shipped."""
    is_anothers = bool(record.imported_elsewhere_at) or skipping.is_too_early(record, channel)
    return record.imported or is_anothers


def _held_by(child: OrderRecord, channel: Channel) -> _Units:
    lines = child.order.lines if child.order and _holds(child, channel) else ()
    return [(line, line.quantity) for line in lines if line.line_id not in child.elsewhere]


def _answers_for(child: OrderRecord, channel: Channel) -> _Units:
    """Return the units that a child ships, or has cancelled, refunded, held or seen shipped."""
    order, units = child.order, _held_by(child, channel)
    # A shop deletes its children to make them anew, and marks them paid after their parent.
    if order is None or child.removed or not (order.paid or child.status.closed):
        return units
    own = {line.line_id for line, _ in units}
    for line in (line for line in order.lines if line.line_id not in own):
        withdrawn = line.quantity - (0 if child.void else line.quantity_to_ship)
        units.append((line, min(withdrawn, child.elsewhere.get(line.line_id, withdrawn))))
    return units


def _edited_out(children: Sequence[OrderRecord], parent: Order) -> dict[str, int]:
    """Return the parent's units that were edited out of a child, but not out of the parent."""
    orders = [child.order for child in children if child.order and not child.removed]
    gone = [
        (line, line.quantity) for order in orders for line in _less(order.first_lines, order.lines)
    ]
    return _spread(gone, _less(parent.lines, [line for order in orders for line in order.lines]))


def _less(lines: Sequence[Line], others: Sequence[Line]) -> list[Line]:
    laid = _spread([(line, line.quantity) for line in others], lines)
    return [
        line.model_copy(update={"quantity": line.quantity - laid.get(line.line_id, 0)})
        for line in lines
    ]


def _spread(units: _Units, lines: Sequence[Line]) -> dict[str, int]:
    """Lay units over another order's lines for the same goods, up to each line's quantity."""
    laid: Counter[str] = Counter()
    pool: Counter[tuple[str | None, ...]] = Counter()
    for line, count in units:
        pool[_goods(line)] += count
    # The second round does without the SKU, which may have been renamed between two readings.
    for width in (3, 2):
        left, pool = pool, Counter()
        for goods, count in left.items():
            pool[goods[:width]] += count
        for line in lines:
            goods = _goods(line)[:width]
            taken = min(pool[goods], line.quantity - laid[line.line_id])
            laid[line.line_id] += taken
            pool[goods] -= taken
    return dict(+laid)


def _goods(line: Line) -> tuple[str | None, ...]:
    return line.listing_id or line.title, line.variation_id, line.sku
