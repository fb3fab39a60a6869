"""A refused token: the shop's doing, the app's keys, or a refresh that was lost."""

import asyncio
from importlib import import_module

import pytest

from domain.errors import DatabaseUnavailable
from simulator.shopify.goods import Product
from tests.harness import eventually, hold_replies
from tests.refusals import announced, counted, states, try_parked

FLEET = [f"shop-{number}" for number in range(6)]


async def connect(sooner, key="shop", name=None, **fields):
    token = {"refresh_token": sooner.stand_ins.shopify.shop(name or key).refresh_token}
    await sooner.connect_shop(key, name, credentials=token, customer=key, **fields)


async def reconcile_all(sooner, keys):
    return [(await sooner.reconcile(key))["last_error"] for key in keys]


async def test_a_wrong_secret_parks_no_shop_and_correcting_it_restarts_them_at_once(start, shopify):
    wrong = await start(shopify__client_secret="wrong", reconcile__first_retry_seconds=3600)
    for key in FLEET:
        await connect(wrong, key)

    errors = await reconcile_all(wrong, FLEET)

    assert set(errors) == {
        "Shopify refused SOONER_SHOPIFY__CLIENT_ID and CLIENT_SECRET (invalid_request)."
    }
    assert [call.status for call in shopify.calls] == [400] * 6
    assert (await states(wrong), await counted(wrong)) == (["connected"] * 6, {"excused": 6})
    assert "platform shopify" in await wrong.faults()

    right = await start()
    await try_parked(right)

    assert [(await right.reconcile_step(key)).again_in_seconds for key in FLEET] == [0] * 6
    assert await reconcile_all(right, FLEET) == [None] * 6
    assert (await announced(right), "platform shopify" in await right.faults()) == (6, False)


async def test_a_refetch_outlasts_a_wrong_secret(start, shop):
    wrong = await start(shopify__client_secret="wrong", inbox__first_retry_seconds=3600)
    await connect(wrong)
    shop.add(product := Product())
    await wrong.deliver(shop.set_stock(product, 7)[-1], secret="wrong")

    await wrong.refetch()

    assert await wrong.sql("SELECT failures FROM jobs WHERE kind = 'refetch'") == [(1,)]
    assert await states(wrong) == ["connected"]


async def test_a_shop_that_an_earlier_version_parked_for_the_secret_starts_again(start, shop):
    sooner = await start()
    await connect(sooner)
    await connect(sooner, "uninvolved")
    await sooner.sql("UPDATE channels SET state = 'needs_attention', last_error = 'Its own doing.'")
    said = "Shopify refused to renew the token (invalid_request). The merchant must connect."
    await sooner.sql("UPDATE channels SET last_error = :said WHERE key = 'shop'", said=said)

    await sooner.sql(import_module("db.migrations.versions.0011_refusals").DOUBT_THE_PARKED)

    assert await try_parked(sooner) == ["shop"]
    assert await states(sooner) == ["connected", "needs_attention"]


async def test_a_wave_of_refused_refreshes_ends_with_every_shop_caught_up(sooner, shopify):
    tokens = {}
    for key in FLEET:
        await connect(sooner, key)
        shop = shopify.shop(key)
        tokens[key], shop.refresh_token = shop.refresh_token, "forgotten"
        shop.place(shop.order())

    await reconcile_all(sooner, FLEET)
    assert await try_parked(sooner) == FLEET[:4]
    assert await states(sooner) == ["needs_attention"] * 4 + ["connected"] * 2

    for key in FLEET:
        shopify.shop(key).refresh_token = tokens[key]
    await try_parked(sooner)

    assert await reconcile_all(sooner, FLEET) == [None] * 6
    assert (len(await sooner.events("order.imported")), await announced(sooner)) == (6, 6 + 4)
    assert await sooner.scalar("SELECT count(refused_at) FROM credentials") == 0


@pytest.mark.parametrize("renewed", [True, False])
async def test_dead_tokens_among_more_that_work_are_parked(sooner, shopify, renewed):
    for key in FLEET:
        await sooner.connect_shop(key, customer=key, credentials={"access_token": "dead"})
        well = [f"well-{key}-{number}" for number in range(2)]
        for other in well:
            await (
                connect(sooner, other) if renewed else sooner.connect_shop(other, customer=other)
            )
        await reconcile_all(sooner, [key, *well])

    assert await states(sooner) == ["needs_attention"] * 6 + ["connected"] * 12


async def test_one_apps_tokens_do_not_vouch_for_anothers(start, shopify):
    sooner = await start(shopify__apps__b2b__client_id="b2b")
    for key in FLEET:
        await sooner.connect_shop(key, customer=key, app="b2b", credentials={"access_token": "x"})
        well = [f"well-{key}-{number}" for number in range(2)]
        for other in well:
            await connect(sooner, other)
        await reconcile_all(sooner, [key, *well])

    assert await states(sooner) == ["needs_attention"] * 4 + ["connected"] * 14


async def test_a_parked_twin_follows_when_the_token_that_it_shares_works(sooner, shop):
    await connect(sooner)
    await connect(sooner, "twin", "shop")
    token, shop.refresh_token = shop.refresh_token, "forgotten"
    await sooner.reconcile("twin")
    shop.refresh_token = token

    await sooner.reconcile()

    assert (await try_parked(sooner), await states(sooner)) == (["twin"], ["connected"] * 2)


async def assert_the_refresh_is_repeated(sooner, shopify):
    assert await sooner.scalar("SELECT access_token IS NULL FROM credentials")
    shopify.before_reply = None
    for _ in range(2):
        assert (await sooner.reconcile())["last_error"] is None
        await sooner.sql("UPDATE credentials SET access_token_until = now()")
    assert [call.status for call in shopify.asked("refresh_token")] == [200] * 3
    assert await sooner.event_types("channel.") == ["channel.connected"]


async def test_a_refresh_whose_reply_is_lost_is_repeated(start, shopify):
    hasty = await start(shopify__timeout_seconds=0.5)
    await connect(hasty)
    release = hold_replies(shopify)

    assert "did not answer" in (await hasty.reconcile())["last_error"]

    await eventually(lambda: shopify.calls)
    release.set()
    await assert_the_refresh_is_repeated(await start(), shopify)


async def test_a_refresh_whose_commit_is_lost_is_repeated(sooner, shopify):
    await connect(sooner)
    release = hold_replies(shopify)
    reconciling = asyncio.create_task(sooner.reconcile())
    await eventually(lambda: shopify.calls)

    await sooner.sql("""
        SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity
        WHERE datname = current_database() AND state = 'idle in transaction'
    """)
    release.set()

    with pytest.raises(DatabaseUnavailable):
        await reconciling
    await assert_the_refresh_is_repeated(sooner, shopify)


def test_the_stand_in_takes_a_spent_token_until_its_replacement_is_used_or_time_is_up(shop):
    first = shop.refresh_token
    assert [shop.refresh(first), shop.refresh(first)] == [True, True]

    second = shop.refresh_token
    assert [shop.refresh(second), shop.refresh(first), shop.refresh(second)] == [True, False, True]

    shop.spent_token = second, 0
    assert not shop.refresh(second)
