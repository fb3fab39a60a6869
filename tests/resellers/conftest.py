import pytest

from tests.dashboard.helpers import open_desk
from tests.inventory.conftest import reseller, sooner, us

__all__ = ["reseller", "sooner", "us"]


@pytest.fixture
async def desk(sooner, page):
    async with open_desk(sooner, page) as opened:
        yield opened
