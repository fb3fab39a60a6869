import pytest

from tests.connecting.helpers import reachable
from tests.shipments.helpers import KINDS


@pytest.fixture
async def sooner(start):
    """Its wake-ups go nowhere, so that the test runs each step itself."""
    sooner = await reachable(start)
    sooner.backend.signals.wake_soon = lambda *_: None
    return sooner


@pytest.fixture(params=KINDS)
async def sold(request, sooner):
    return await KINDS[request.param](sooner).place()


@pytest.fixture
def load(sooner, tmp_path):
    async def load(text, *options):
        (path := tmp_path / "parcels.csv").write_text(text)
        return await sooner.command("import", "shipments", path, *options)

    return load
