import pytest

from tests.connecting.helpers import reachable


@pytest.fixture
async def sooner(start):
    return await reachable(start)


@pytest.fixture
def site(stand_ins, stand_in_settings):
    return stand_ins.woocommerce.shop("teas")
