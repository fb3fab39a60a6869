"""One batch holds the orders of many shops, whose ids may be the same."""

import asyncio
import itertools
from dataclasses import replace

import pytest

from domain.intake.inbox import lane_of
from simulator.woocommerce.goods import Line, Order, Product, now


@pytest.fixture
async def sites(sooner, stand_ins):
    """Two shops that share a lane, and so a batch."""
    every = (stand_ins.woocommerce.shop(f"site-{n}") for n in itertools.count())
    sites = list(itertools.islice((site for site in every if lane_of(site.url) == 0), 2))
    for site in sites:
        await sooner.connect_woo(site.name, portfolio_only=True)
        await sooner.set_portfolio({"product": site.name, "sku": "MUG"}, key=site.name)
    return sites


def order_of_mugs(**fields):
    return Order([Line(Product("Mug", "MUG"))], paid_at=now(), **fields)


async def test_the_same_id_at_two_shops_is_two_orders_each_by_its_own_portfolio(sooner, sites):
    order = order_of_mugs()

    await sooner.deliver(*(site.place(replace(order)) for site in sites))

    orders = [event["data"] for event in await sooner.events()]
    assert {(o["channel"], o["lines"][0]["product"]) for o in orders} == {
        (site.name, site.name) for site in sites
    }


async def test_an_order_is_not_taken_for_the_parent_of_another_shop_s(sooner, sites):
    parent = order_of_mugs()
    child = replace(parent, id=parent.id + 10**6, parent_id=parent.id)

    await sooner.deliver(sites[0].place(parent), sites[1].place(child))

    assert [order["lines"][0]["quantity_to_ship"] for order in await sooner.orders()] == [1, 1]


async def test_a_shop_s_second_channel_imports_nothing_again(sooner, sites):
    await sooner.connect_woo("again", sites[0].name)

    await sooner.deliver(*(site.place(order_of_mugs()) for site in sites * 2))

    assert await sooner.event_types() == ["order.imported"] * 4


async def test_webhooks_that_come_together_are_each_checked_by_their_own_secret(sooner, sites):
    sent = [(site.place(order_of_mugs()), signer) for site in sites for signer in sites]

    replies = await asyncio.gather(
        *(sooner.post_webhook(webhook, f"wh_{signer.name}") for webhook, signer in sent)
    )

    assert [reply.status_code for reply in replies] == [200, 401, 401, 200]
