import json
from datetime import timedelta

import pytest

from domain.reporting.story import when
from domain.values import duration
from simulator.ebay.orders import Item
from tests.harness import instant


async def why(sooner, *arguments):
    result = await sooner.command("why", *arguments)
    assert result.exit_code == 0, result.stderr
    return result.stdout


async def test_the_story_follows_an_order_through_each_verdict(sooner, ebay):
    await sooner.connect(portfolio_only=True)
    await sooner.poll()
    sale = ebay.sell("shop", Item(title="Mug \x1b[2J[bold]"), ago=timedelta(minutes=8))
    await sooner.visit()
    await sooner.poll_if_due()

    told = await why(sooner, sale.order_id)
    assert told.startswith(f"Order {sale.order_id} was not imported: none of its items was in")
    assert "when the customer visited" in told
    assert "ready to ship for 8 min" in told
    assert "Mug  [2J[bold] (SKU MUG-BLUE, listing 110000000001)" in told

    await sooner.set_portfolio({"product": "mug", "sku": "MUG-BLUE"})
    await sooner.refetch()
    sale.cancel(ebay.now())
    await sooner.poll()
    told = await why(sooner, sale.order_id)
    assert told.index("left out") < told.index("it was imported.") < told.rindex("been cancelled")
    assert "Sample Buyer" not in told
    assert '"lineItemId"' in await why(sooner, sale.order_id, "--raw")
    assert json.loads(await why(sooner, sale.order_id, "--json")) == await sooner.get(
        "/v1/why", platform_order_id=sale.order_id
    )


async def test_an_unreadable_order_says_what_is_wrong_with_it(sooner, ebay):
    await sooner.connect()
    sale = ebay.sell("shop")
    del sale.payload["lineItems"][0]["quantity"]
    await sooner.poll()

    assert "lineItems.0.quantity: Field required" in await why(sooner, sale.order_id)


async def test_for_an_order_never_seen_it_tells_of_the_channel(sooner):
    await sooner.connect()
    assert "Name its channel" in await why(sooner, "1-2-3")
    assert "has not been checked yet" in await why(sooner, "1-2-3", "--channel", "shop")

    await sooner.poll()
    channel, told = await sooner.channel(), await why(sooner, "1-2-3", "--channel", "shop")
    assert f"last checked at {when(instant(channel['last_polled_at']))}" in told
    assert f"next check is due at {when(instant(channel['next_poll_at']))}" in told

    await sooner.patch(mode="paused")
    assert "No check is planned: it is paused." in await why(sooner, "1-2-3", "--channel", "shop")


async def test_an_unknown_channel_is_one_line_and_a_failure(sooner):
    result = await sooner.command("why", "1-2-3", "--channel", "nobody")

    assert (result.exit_code, result.output) == (1, "Error: There is no channel 'nobody'.\n")


@pytest.mark.parametrize(
    ("seconds", "words"),
    [(0, "0.0 s"), (42, "42 s"), (59.9, "1 min"), (4800, "1 h 20 min"), (90_061, "1 d 1 h")],
)
def test_durations_are_told_in_two_units_at_most(seconds, words):
    assert duration(seconds) == words
