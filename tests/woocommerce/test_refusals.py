"""Many shops refuse their keys at once, as when a proxy of ours drops the header."""

from tests.refusals import announced, states, try_parked

FLEET = [f"shop-{number}" for number in range(6)]


async def poll_all(sooner, woocommerce, keys, *, refused):
    for key in keys:
        woocommerce.shop(key).drops_authorization = refused
        await sooner.connect_woo(key, customer=key)
        await sooner.poll(key)


async def test_all_start_again_once_the_fault_is_gone(start, woocommerce):
    sooner = await start()
    await poll_all(sooner, woocommerce, FLEET, refused=True)
    assert await try_parked(sooner) == FLEET[:4]
    assert await states(sooner) == ["needs_attention"] * 4 + ["connected"] * 2
    assert "platform woocommerce" in await sooner.faults()

    await poll_all(sooner, woocommerce, FLEET, refused=False)
    await try_parked(sooner)

    assert [(await sooner.poll_if_due(key)).outcome for key in FLEET[:4]] == ["polled"] * 4
    assert (await states(sooner), await announced(sooner)) == (["connected"] * 6, 6 + 4)
    assert await sooner.scalar("SELECT count(refused_at) FROM credentials") == 0


async def test_dead_keys_among_more_that_work_are_parked(start, woocommerce):
    sooner = await start()

    for key in FLEET:
        await poll_all(sooner, woocommerce, [key], refused=True)
        await poll_all(sooner, woocommerce, [f"well-{key}-{n}" for n in range(2)], refused=False)

    assert await states(sooner) == ["needs_attention"] * 6 + ["connected"] * 12
    assert await try_parked(sooner) == []


async def test_even_a_lone_shop_is_tried_again_by_another_release(sooner, shop, woocommerce):
    await poll_all(sooner, woocommerce, ["shop"], refused=True)
    shop.drops_authorization = False
    assert await try_parked(sooner) == []

    await sooner.sql("UPDATE credentials SET refused_application = 'Sooner 0.0.1'")

    assert (await try_parked(sooner), await states(sooner)) == (["shop"], ["connected"])
