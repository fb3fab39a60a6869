import pytest


@pytest.fixture
def woocommerce(stand_ins, stand_in_settings):
    return stand_ins.woocommerce


@pytest.fixture
def shop(woocommerce):
    return woocommerce.shop("shop")


@pytest.fixture
async def sooner(start):
    """With the channel `shop`, past its first poll."""
    sooner = await start(public_url="https://sooner.example")
    await sooner.connect_woo()
    await sooner.poll()
    return sooner
