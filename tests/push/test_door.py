"""The challenge and the signature."""

import asyncio
import json
import uuid
from dataclasses import replace

import pytest

from marketplaces.ebay import signatures
from simulator.ebay.market import Fault
from simulator.ebay.notifier import Notification, Notifier
from tests.harness import shared_data
from tests.push.conftest import PUSH


async def status(sooner, notification):
    return (await sooner.post_webhook(notification)).status_code


async def refusals(sooner):
    await sooner.backend.intake.report_counts()
    return (await sooner.get("/v1/reports/inbox"))["outcomes"]


async def test_the_challenge_hashes_the_code_the_token_and_the_public_url(start):
    sooner = await start(**PUSH | {"public_url": "https://example.com/in", "ebay__client_id": ""})

    reply = await sooner.api.get("/webhooks/ebay?challenge_code=abc123")

    assert reply.headers["content-type"] == "application/json"
    assert reply.json() == {
        "challengeResponse": "b02e23f123add09946da706dd1b5fa3a883ecff526d2f952f7b4a1e3d79818f4"
    }
    assert (await sooner.api.get("/webhooks/ebay")).status_code == 422
    assert "VERIFICATION_TOKEN" in (await (await start()).api.get(reply.url)).text


@pytest.mark.parametrize("indent", [None, 2])
async def test_ebays_own_vectors(sooner, ebay, indent):
    vectors = json.loads(shared_data("ebay/notification_signature_vectors.json").read_text())
    valid, statuses = vectors["VALID"], {}
    ebay.notifier.public_keys[valid["public_key"]] = valid["response"]["key"]

    for name in ("VALID", "INVALID", "SIGNATURE_MISMATCH"):
        body = json.dumps(vectors[name]["message"], separators=(",", ":"), indent=indent)
        statuses[name] = await status(
            sooner, Notification(body.encode(), vectors[name]["signature"])
        )

    assert statuses == {"VALID": 200, "INVALID": 412, "SIGNATURE_MISMATCH": 412}
    assert [row["topic"] for row in await sooner.rows()] == ["MARKETPLACE_ACCOUNT_DELETION"]


async def test_what_ebay_did_not_sign_is_refused_and_counted(sooner, ebay):
    good = ebay.delete_account("somebody")
    forged = [
        replace(good, body=good.body.replace(b"somebody", b"another")),
        Notifier().signed(good.body, kid=ebay.notifier.kid),
        ebay.notifier.signed(good.body, kid="../../../sell/fulfillment/v1/order"),
        *(replace(good, signature=text) for text in ("", "e30=", "W10=", "not base64")),
    ]

    assert [await status(sooner, each) for each in forged] == [412] * 7
    assert (await sooner.rows(), await refusals(sooner)) == ([], {"bad_signature": 7})
    assert len(ebay.asked("notifications")) == 1


async def test_a_burst_shares_one_token_and_one_look_up_and_a_repeat_is_stored_once(sooner, ebay):
    sent = [ebay.delete_account(f"user-{number}") for number in range(10)]

    assert set(await asyncio.gather(*(status(sooner, each) for each in sent * 2))) == {200}
    assert (len(ebay.asked("application_tokens")), len(ebay.asked("notifications"))) == (1, 1)
    assert len(await sooner.rows()) == 10


async def test_made_up_keys_get_only_a_ration_of_look_ups_and_the_real_one_still_works(
    sooner, ebay
):
    good = ebay.delete_account("somebody")
    await sooner.send(good)

    made_up = [ebay.notifier.signed(good.body, kid=str(uuid.uuid4())) for _ in range(30)]
    statuses = [await status(sooner, each) for each in [*made_up, made_up[0]]]

    assert statuses == [412] * 9 + [429] * 21 + [412]
    assert len(ebay.asked("notifications")) == 10
    assert await status(sooner, ebay.delete_account("another")) == 200


async def test_without_the_key_ebay_is_asked_to_send_it_again(sooner, ebay):
    notification = ebay.delete_account("somebody")
    ebay.faults["notifications"].append(Fault.SERVER_ERROR)

    assert [await status(sooner, notification) for _ in range(2)] == [503, 200]
    assert await refusals(sooner) == {"not_verified": 1}


async def test_an_old_key_serves_while_ebay_cannot_be_asked(sooner, ebay, monkeypatch):
    monkeypatch.setattr(signatures, "_KEEP_SECONDS", 0)
    await sooner.send(ebay.delete_account("one"))
    ebay.faults["notifications"].append(Fault.SERVER_ERROR)

    assert await status(sooner, ebay.delete_account("two")) == 200
    assert len(ebay.asked("notifications")) == 2


async def test_keys_are_looked_up_while_polling_is_paused(sooner, ebay):
    await sooner.connect()
    ebay.faults["orders"].append(Fault.QUOTA)
    await sooner.poll()

    assert await status(sooner, ebay.delete_account("somebody")) == 200


async def test_what_is_signed_but_of_no_use_is_kept_with_its_reason(sooner, ebay):
    notifier = ebay.notifier
    await sooner.deliver(
        notifier.signed(b"<html>"),
        notifier.signed(b"[]"),
        notifier.publish("ITEM_AVAILABILITY", "", {}),
        notifier.publish("ORDER_CONFIRMATION", "", {"order": 3}),
        notifier.publish("MARKETPLACE_ACCOUNT_DELETION", "", {"username": "a\0b"}),
    )

    assert await sooner.outcomes() == [
        "not_json",
        "unreadable",
        "unknown_topic",
        "unreadable",
        "unreadable",
    ]
