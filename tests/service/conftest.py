import pytest

from tests.connecting.helpers import reachable
from tests.service.helpers import Service


@pytest.fixture
async def sooner(start):
    """Its wake-ups go nowhere, so that the test runs each step itself."""
    sooner = await reachable(start, shopify__subscribe_to="all")
    sooner.backend.signals.wake_soon = lambda *_: None
    return sooner


@pytest.fixture
async def us(sooner):
    return await Service(sooner).open()


@pytest.fixture
async def sale(us):
    """It is requested, accepted and imported."""
    sale = await us.sell()
    await sale.request()
    return sale
