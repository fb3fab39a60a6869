from contextlib import asynccontextmanager

import pytest

from db import limits
from tests.crash.cable import Cable


@pytest.fixture
async def database(new_database):
    """Connections that are open already would keep the usual limits."""
    return await new_database(), None


@pytest.fixture
def usual_limits(monkeypatch):
    """Sets other limits, for the connections that are opened afterwards."""
    return lambda **seconds: monkeypatch.setattr(
        limits, "USUAL", limits.Limits(**{"lock": None, "idle": None, "transaction": 90} | seconds)
    )


@pytest.fixture
async def cable(new_database):
    async with Cable(await new_database()).laid() as cable:
        yield cable


@pytest.fixture
def locked(sooner):
    @asynccontextmanager
    async def locked(key):
        async with sooner.services.db.session() as other, other.transaction():
            await other.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
            await other.execute("SELECT FROM channels WHERE key = $1 FOR UPDATE", key)
            yield

    return locked
