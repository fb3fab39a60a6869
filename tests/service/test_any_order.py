"""Whatever the merchant and the warehouse do, in any order, with half of the webhooks lost."""

import random
from collections import Counter
from contextlib import suppress
from itertools import pairwise

import pytest

from simulator.shopify import requesting
from simulator.shopify.requesting import ANSWERS, WrongState


@pytest.mark.parametrize("seed", range(4))
async def test_no_unit_is_picked_twice_and_every_request_ends(sooner, us, seed):
    chance, shipped, keys = random.Random(seed), Counter(), map("KEY{}".format, range(100))
    us.arrives = lambda: chance.random() < 0.5
    sale = await us.sell({"MUG": 4, "JUG": 2, "TEA": 1}, merchants={"MUG": seed % 2})
    order = sale.order
    await us.settle(poll=True)

    def some(units):
        return {sku: chance.randint(1, n) for sku, n in units.items() if chance.random() < 0.7}

    def request():
        for part in requesting.in_state(order, requesting.REQUESTABLE)[:1]:
            units = some({id_: n for id_, n in part.units.items() if n})
            requesting.request(us.shop, order, units, part=part)

    async def ship(units):
        key = next(keys)
        assert (await sale.put(key, key, units)).is_success
        shipped.update(units)

    async def pick():
        """With a last look, so that nothing but what is accepted may be offered."""
        await sooner.call("POST", f"/v1/orders/{sale.key}/refresh")
        accepted = Counter()
        for part in requesting.in_state(order, requesting.ACCEPTED):
            accepted += sale._by_sku(part.units.items())
        offered = await sale.units()
        assert Counter(offered) <= accepted
        if units := some(offered):
            await (ship(units) if chance.random() < 0.7 else sale.reject(next(keys), units))

    async def answer_cancellation():
        if units := await sale.units("to_cancel"):
            agrees = chance.random() < 0.5
            await (
                sale.reject(next(keys), units, "other") if agrees else ship(some(units) or units)
            )

    for _ in range(14):
        with suppress(WrongState):
            chance.choice([request, request, lambda: requesting.ask_to_cancel(us.shop, order)])()
        us.shop.lost_replies = int(chance.random() < 0.2)
        for step in (lambda: us.settle(poll=chance.random() < 0.5), pick, answer_cancellation):
            await step() if chance.random() < 0.6 else None

    us.shop.lost_replies = 0
    for _ in range(6):
        await us.settle(poll=True)
        await answer_cancellation()
        if units := await sale.units():
            await ship(units)

    assert requesting.in_state(order, (*requesting.ACCEPTED, *requesting.CANCELLABLE)) == []
    assert shipped <= Counter(MUG=4, JUG=2)
    told = (Counter({line.sku: n}) for parcel in order.parcels for line, n in parcel.lines)
    assert sum(told, Counter()) == shipped
    assert len(sale.numbers()) == len(set(sale.numbers()))
    for part in order.assigned:
        for said, then in pairwise(each[0] for each in part.history):
            assert then not in ANSWERS or said not in ANSWERS or then == "Close"
