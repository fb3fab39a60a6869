import pytest

PUSH = {
    "public_url": "http://127.0.0.1:1/",
    "ebay__verification_token": "0123456789abcdef0123456789abcdef",
}


@pytest.fixture
async def sooner(start, ebay):
    """The stand-in's challenges and notifications go straight to this Sooner's routes."""
    started = await start(**PUSH)
    ebay.notifier.http = started.api
    return started
