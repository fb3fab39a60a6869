import pytest

from simulator.resellers import KINDS
from tests.inventory.helpers import Wholesaler


@pytest.fixture
async def sooner(start):
    """Its wake-ups go nowhere, so that the test runs each step itself."""
    sooner = await start()
    sooner.backend.signals.wake_soon = lambda *_: None
    return sooner


@pytest.fixture
def us(sooner):
    return Wholesaler(sooner)


@pytest.fixture(params=KINDS)
async def reseller(request, us):
    return await us.enrol(request.param)
