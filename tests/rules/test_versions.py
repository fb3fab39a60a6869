from copy import deepcopy
from datetime import UTC, datetime, timedelta

from hypothesis import given
from hypothesis import strategies as st

from domain.connections.channels import Channel
from domain.connections.portfolio import Portfolio
from domain.events import EventType
from domain.order_records import OrderRecord
from domain.orders import FoundBy
from domain.polling.tiers import Tier
from domain.sales import verdicts
from marketplaces.ebay.orders import read_order
from simulator.ebay.orders import Item, new_sale

START = datetime(2026, 6, 1, tzinfo=UTC)
CHANNEL = Channel(key="shop", platform="ebay", customer="acme", connected_at=START)
CHANGES = {
    "pay": lambda sale, at: sale.pay(at),
    "ask to cancel": lambda sale, at: sale.set_cancel_state(at, "IN_PROGRESS"),
    "decline": lambda sale, at: sale.set_cancel_state(at, "NONE_REQUESTED"),
    "ship": lambda sale, at: sale.ship(at),
    "cancel": lambda sale, at: sale.cancel(at),
}


@st.composite
def deliveries(draw):
    """An order's copies in their true order, and as they arrive. Some share eBay's second."""
    sale, at = new_sale(1, "shop", [Item()], START, paid=False), START
    copies = [read_order(deepcopy(sale.payload), at)]
    for change in draw(st.lists(st.sampled_from(list(CHANGES)), max_size=5)):
        at += timedelta(seconds=draw(st.sampled_from([0.1, 5])))
        CHANGES[change](sale, at)
        copies.append(read_order(deepcopy(sale.payload), at))
    repeats = draw(st.lists(st.sampled_from(copies), max_size=4))
    return copies, draw(st.permutations(copies + repeats))


@given(deliveries())
def test_any_arrival_order_ends_in_the_true_state_with_at_most_one_import(case):
    copies, arrivals = case
    discovery = verdicts.Discovery(FoundBy.SCHEDULE, Tier.ACTIVE, START + timedelta(hours=1))
    record = OrderRecord(
        platform="ebay", scope="", platform_order_id="1", channel="shop", first_seen_at=START
    )
    events = []
    for sighting in arrivals:
        before = record
        if not verdicts.is_stale(record, sighting):
            record = verdicts.absorb(record, sighting, discovery, (), {})
        record = verdicts.judge(record, CHANNEL, Portfolio(), discovery.at)
        events += filter(None, [verdicts.announcement(before, record)])
        assert record.imported >= before.imported

    truth = copies[-1].order
    assert (record.order.status, record.order.paid) == (truth.status, truth.paid)
    assert events.count(EventType.ORDER_IMPORTED) == record.imported
    assert events[:1] in ([], [EventType.ORDER_IMPORTED])
    assert record.imported or not truth.shippable
