"""ORDER_CONFIRMATION, and AUTHORIZATION_REVOCATION."""

from tests.harness import eventually, instant
from tests.push.conftest import PUSH


async def connected(sooner, *keys, **fields):
    for key in keys or ["shop"]:
        await sooner.connect(key, **fields)
        await sooner.poll(key)


async def gate(sooner):
    return (await sooner.get("/v1/reports/calls"))["gates"]["pushes"]


async def test_word_of_an_order_polls_its_seller_once_however_often_it_is_repeated(sooner, ebay):
    await connected(sooner, "shop", "other")
    sale = ebay.sell("shop")

    await sooner.deliver(ebay.confirm(sale), ebay.confirm(sale))
    polled = [(await sooner.poll_if_due(key)).outcome for key in ("shop", "other")]
    await sooner.deliver(ebay.confirm(sale))

    assert polled == ["polled", "not_due"]
    assert (await sooner.poll_if_due()).outcome == "not_due"
    assert (await sooner.order(sale))["found_by"] == "push"
    assert await sooner.outcomes() == ["refetch", "refetch", "unchanged"]
    assert await gate(sooner) == {"found": 1}


async def test_an_order_that_is_never_listed_gets_four_spaced_retries(sooner, ebay):
    await connected(sooner)
    sale, waits = ebay.sell("shop"), []
    ebay.unlisted.add(sale.order_id)
    await sooner.deliver(ebay.confirm(sale))

    while again_at := (await sooner.poll_if_due()).again_at:
        waits.append(
            (again_at - instant((await sooner.channel())["last_polled_at"])).total_seconds()
        )

    assert len(waits) == 4
    assert all(wait >= least for wait, least in zip(waits, (1, 4, 16, 64), strict=True))
    assert await gate(sooner) == {"not_found": 1, "retried": 4}
    ebay.unlisted.clear()
    assert (await sooner.poll()).orders_imported == 1


async def test_word_that_a_payment_was_made_good_polls_again(sooner, ebay):
    await connected(sooner)
    sale = ebay.sell("shop", paid=False)
    await sooner.poll()

    sale.pay(ebay.now())
    await sooner.deliver(ebay.confirm(sale))

    assert (await sooner.poll_if_due()).orders_imported == 1


async def test_word_that_no_poll_can_serve_is_counted(sooner, ebay):
    await connected(sooner)
    await sooner.patch(mode="paused")
    nameless = ebay.notifier.publish("ORDER_CONFIRMATION", "", {"order": {"orderId": "1-2-3"}})

    await sooner.deliver(ebay.confirm(ebay.sell("shop")), ebay.confirm(ebay.sell("else")), nameless)

    assert await sooner.outcomes() == ["not_polled", "unknown_account", "unknown_account"]


async def test_a_seller_whose_grant_tells_no_identity_is_known_by_its_orders(sooner, ebay):
    ebay.scopes["shop"] = {"sell.fulfillment"}
    ebay.sell("shop")
    await connected(sooner)

    await sooner.deliver(ebay.confirm(ebay.sell("shop")))

    assert (await sooner.poll_if_due()).orders_imported == 1


async def test_from_the_sale_to_the_import_with_a_late_listing_and_with_a_lost_push(
    start, namespace, ebay
):
    sooner = await start(**PUSH, polling__first_retry_seconds=0.2)
    ebay.notifier.http = sooner.api
    await sooner.command("subscribe", "--email", "ops@example.com")
    await connected(sooner)

    async def list_all(_call):
        ebay.unlisted.clear()

    async with sooner.working():
        late, ebay.before_reply = ebay.sell("shop"), list_all
        ebay.unlisted.add(late.order_id)
        await eventually(lambda: sooner.orders(imported=True))
    ebay.notifier.drops_all = True
    lost = ebay.sell("shop")
    await sooner.poll()

    assert (await sooner.order(late))["found_by"] == "push"
    assert (await sooner.order(lost))["imported"]
    assert await sooner.event_types() == ["order.imported"] * 2
    assert await gate(sooner) == {"found": 1, "retried": 1}


async def test_a_revocation_parks_every_channel_of_the_account(sooner, ebay):
    await connected(sooner, "shop", "twin", seller="shop")
    await connected(sooner, "other")

    await sooner.deliver(ebay.withdraw_access("shop"))

    channels = {key: await sooner.channel(key) for key in ("shop", "twin", "other")}
    assert [c["state"] for c in channels.values()] == ["needs_attention"] * 2 + ["connected"]
    assert "withdrew access" in channels["shop"]["last_error"]
    assert len(await sooner.events("channel.needs_attention")) == 2


async def test_a_revocation_from_before_the_present_grant_parks_nobody(sooner, ebay):
    await connected(sooner)
    late = ebay.withdraw_access("shop")
    await sooner.patch(credentials={"refresh_token": ebay.refresh_token("shop", 2)})
    await sooner.poll()

    await sooner.deliver(late)

    assert await sooner.outcomes() == ["stale"]
    assert (await sooner.channel())["state"] == "connected"
