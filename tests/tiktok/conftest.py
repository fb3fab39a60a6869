import pytest

from tests.connecting.helpers import reachable


@pytest.fixture
async def sooner(start):
    return await reachable(start)


@pytest.fixture
def shop(tiktok):
    return tiktok.shop("shop")
