import pytest

from tests.dashboard.helpers import open_desk, sign_in


@pytest.fixture
async def sooner(namespace, start):
    return await start(inbox__tries=1, temporal_ui_url="http://temporal.test")


@pytest.fixture
async def browser(sooner):
    return await sign_in(sooner)


@pytest.fixture
async def desk(sooner, page):
    async with open_desk(sooner, page) as opened:
        yield opened
