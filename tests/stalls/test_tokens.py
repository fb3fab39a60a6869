"""A token that runs out while its worker is frozen says nothing of the seller."""

import pytest
from temporalio.exceptions import ApplicationError

from db.connections.credentials import StoredTokens
from domain.connections.tokens import AccessToken, Renewal
from tests.harness import ago, eventually
from tests.refusals import states
from tests.shopify.test_refusals import connect


def granting(value, use_until):
    async def grant(credentials):
        return Renewal(AccessToken(value, use_until), credentials)

    return grant


@pytest.mark.parametrize(("minutes_left", "used"), [(5, "theirs"), (-5, "ours")])
async def test_another_workers_new_token_is_used_only_while_it_lasts(sooner, minutes_left, used):
    await connect(sooner)
    db, cipher = sooner.services.db, sooner.services.cipher
    async with db.transaction() as tx:
        ours, theirs = [await StoredTokens.load(tx, db, cipher, "shop") for _ in range(2)]
    await theirs.renew(granting("theirs", ago(minutes=-minutes_left)))

    assert (await ours.renew(granting("ours", ago(hours=-1)))).value == used


@pytest.fixture
def frozen_after_renewing(monkeypatch, shopify, tiktok):
    shopify.token_lifetime_seconds = tiktok.token_lifetime_seconds = 3
    renew = StoredTokens.renew

    async def renew_and_freeze(*arguments, **options):
        token = await renew(*arguments, **options)
        await eventually(lambda: token.use_until < ago(seconds=1))
        return token

    monkeypatch.setattr(StoredTokens, "renew", renew_and_freeze)


async def test_a_shopify_token_that_runs_out_unused_parks_nothing(sooner, frozen_after_renewing):
    await connect(sooner)

    assert "ran out" in (await sooner.reconcile())["last_error"]
    assert await states(sooner) == ["connected"]


async def test_a_tiktok_token_that_runs_out_unused_parks_nothing(sooner, frozen_after_renewing):
    await sooner.connect_tiktok()

    with pytest.raises(ApplicationError, match="ran out"):
        await sooner.poll()
    assert await states(sooner) == ["connected"]
