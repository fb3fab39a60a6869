"""Changing SOONER_SECRET_KEY, by the steps in docs/operating/upgrade-and-restore.md."""

import pytest
from sqlalchemy import LargeBinary

from db import key_rotation
from db.connections.credentials import StoredTokens
from db.tables import metadata
from domain.connections.tokens import AccessToken, Renewal
from domain.errors import Misconfigured
from tests.connecting.helpers import install, reachable
from tests.harness import ago

OLD, NEW = "the old secret key", "the new secret key"


@pytest.fixture
async def old(start, shop, receiver, pager):
    """It has stored a secret of each kind."""
    sooner = await reachable(start, secret_key=OLD)
    await sooner.connect("seller")
    await sooner.poll("seller")
    await sooner.connect_shop(credentials={"refresh_token": shop.refresh_token})
    await sooner.reconcile()
    await install(sooner, "unclaimed")
    await sooner.call("PUT", "/v1/endpoints/erp", receiver.endpoint())
    monitor = {"source": "rakuten_ichiba", "every_seconds": 3600, "mode": "paused"}
    await sooner.call("PUT", "/v1/monitors/boxes", monitor | {"notify": [pager.url()]})
    return sooner


async def secrets(sooner):
    """By what is stored, and not by which columns are marked."""
    found = {}
    for column in (c for table in metadata.sorted_tables for c in table.c):
        if isinstance(column.type, LargeBinary):
            rows = await sooner.sql(f'SELECT "{column.name}" FROM {column.table.name}')
            if tokens := [value for (value,) in rows if (value or b"").startswith(b"gAAAA")]:
                found[column] = sorted(str(sooner.services.cipher.unseal(t)) for t in tokens)
    return found


async def test_after_resealing_the_new_key_alone_opens_everything(old, start, ebay):
    before = await secrets(old)
    both = await start(secret_key=NEW, previous_secret_key=OLD)

    first, again = await both.command("reseal"), await both.command("reseal")

    assert (first.exit_code, again.exit_code) == (0, 0)
    assert ("anew: 9." in first.stdout, "anew: 0." in again.stdout) == (True, True)
    new = await start(secret_key=NEW)
    assert set(before) == set(key_rotation.COLUMNS)
    assert await secrets(new) == before
    ebay.sell("seller")
    assert (await new.poll("seller")).orders_imported == 1
    assert (await new.reconcile())["last_error"] is None
    with pytest.raises(Misconfigured):
        await secrets(old)


async def test_processes_on_either_side_of_the_swap_read_each_others_secrets(old, start):
    told_of_it = await start(secret_key=OLD, previous_secret_key=NEW)
    swapped = await start(secret_key=NEW, previous_secret_key=OLD)

    await swapped.connect("later")

    assert (await told_of_it.poll("later")).outcome == "polled"
    assert await secrets(swapped) == await secrets(told_of_it)


async def test_without_the_old_key_nothing_is_changed_and_the_cause_is_named(old, start):
    before = await old.everything_stored()

    result = await (await start(secret_key=NEW, previous_secret_key="another")).command("reseal")

    assert "SOONER_PREVIOUS_SECRET_KEY" in str(result.exception)
    assert "6 in credentials" in str(result.exception)
    assert await old.everything_stored() == before


async def test_a_shell_that_knows_only_the_old_key_does_not_report_success(sooner):
    result = await sooner.command("reseal")

    assert "Set SOONER_PREVIOUS_SECRET_KEY" in str(result.exception)


async def test_a_resealed_token_is_not_taken_for_a_renewed_one(old, start):
    both = await start(secret_key=NEW, previous_secret_key=OLD)
    db, cipher = both.services.db, both.services.cipher
    async with db.transaction() as tx:
        tokens = await StoredTokens.load(tx, db, cipher, "shop")

    async def grant(credentials):
        return Renewal(AccessToken("renewed", ago(hours=-1)), credentials)

    await key_rotation.reseal(db, cipher)

    assert (await tokens.renew(grant)).value == "renewed"
