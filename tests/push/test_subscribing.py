import copy
import json

import pytest

from marketplaces.ebay.settings import EbaySettings
from simulator.ebay.market import Fault
from tests.push.conftest import PUSH

FIRST = ("subscribe", "--email", "ops@example.com")


def subscribed(ebay):
    return {who: sorted(topics) for who, topics in ebay.notifier.subscriptions.items() if topics}


async def pushes(sooner):
    return {c["key"]: c["push"] for c in (await sooner.get("/v1/channels"))["items"]}


async def no_push(sooner):
    findings = json.loads((await sooner.command("doctor", "--json")).stdout)["findings"]
    return {f["subject"]: f["remedy"] for f in findings if f["kind"] == "no_push"}


async def test_one_command_subscribes_the_application_and_each_seller_and_may_be_repeated(
    sooner, ebay
):
    ebay.scopes["old"] = {"sell.fulfillment", "commerce.identity.readonly"}
    for key in ("one", "two", "old"):
        await sooner.connect(key)

    first = await sooner.command(*FIRST)
    made = copy.deepcopy((ebay.notifier.destinations, ebay.notifier.subscriptions))
    second = await sooner.command("subscribe")

    assert (first.exit_code, second.exit_code, second.stdout) == (0, 0, first.stdout)
    assert "Channels subscribed: 2" in first.stdout
    assert (ebay.notifier.destinations, ebay.notifier.subscriptions) == made
    assert subscribed(ebay) == {
        None: ["AUTHORIZATION_REVOCATION", "MARKETPLACE_ACCOUNT_DELETION"],
        "one": ["ORDER_CONFIRMATION"],
        "two": ["ORDER_CONFIRMATION"],
    }
    assert (await sooner.channel("one"))["account_id"] == ebay.user("one")["userId"]
    assert list(await no_push(sooner)) == ["channel old"]


async def test_a_channel_subscribes_itself_at_its_first_poll_and_after_new_credentials(
    sooner, ebay
):
    await sooner.connect("early")
    await sooner.poll("early")
    assert await no_push(sooner) == {"platform ebay": "Run: sooner subscribe ebay --email ADDRESS"}
    await sooner.command(*FIRST)
    ebay.scopes["late"] = {"sell.fulfillment"}
    await sooner.connect("late")
    await sooner.poll("late")
    assert await pushes(sooner) == {"early": "subscribed", "late": "no_scope"}

    del ebay.scopes["late"]
    await sooner.patch("late", credentials={"refresh_token": ebay.refresh_token("late", 2)})
    await sooner.poll("late")
    calls = len(ebay.asked("notifications"))
    await sooner.poll("late")

    assert (await pushes(sooner))["late"] == "subscribed"
    assert len(ebay.asked("notifications")) == calls


async def test_a_failure_to_subscribe_costs_no_order_and_is_tried_again_later(sooner, ebay):
    await sooner.command(*FIRST)
    await sooner.connect()
    ebay.sell("shop")
    ebay.faults["identity"].append(Fault.SERVER_ERROR)

    assert (await sooner.poll()).orders_imported == 1
    await sooner.poll()
    assert await pushes(sooner) == {"shop": None}
    await sooner.sql("UPDATE channels SET push_checked_at = push_checked_at - interval '1 hour'")
    await sooner.poll()
    assert await pushes(sooner) == {"shop": "subscribed"}


async def test_another_systems_subscriptions_are_taken_only_when_that_is_asked(sooner, start, ebay):
    await sooner.connect()
    await sooner.command(*FIRST)
    [old] = ebay.notifier.destinations
    moved = await start(**PUSH | {"public_url": "http://127.0.0.1:2"})
    ebay.notifier.http = moved.api

    def destinations():
        held = ebay.notifier.subscriptions.values()
        return {each["destinationId"] for topics in held for each in topics.values()}

    await moved.command("subscribe")
    assert (destinations(), await pushes(moved)) == ({old}, {"shop": "elsewhere"})
    await moved.command("subscribe", "--move")
    assert destinations() == set(ebay.notifier.destinations) - {old}


async def test_a_destination_that_ebay_marked_down_is_revived(sooner, ebay):
    await sooner.command(*FIRST)
    [destination] = ebay.notifier.destinations.values()
    destination["status"] = "MARKED_DOWN"

    await sooner.command("subscribe")

    assert [each["status"] for each in ebay.notifier.destinations.values()] == ["ENABLED"]


async def test_a_fleet_larger_than_the_days_calls_is_told_and_leaves_a_reserve(start, ebay):
    sooner = await start(**PUSH, ebay__notification_calls_per_day=1000)
    ebay.notifier.http = sooner.api
    await sooner.command(*FIRST)
    await sooner.sql("UPDATE budgets SET spent = 890, spent_unhurried = 890")
    for number in range(12):
        await sooner.connect(f"shop-{number}")

    ran = await sooner.command(*FIRST)

    assert (ran.exit_code, "left for another day" in ran.stdout) == (1, True)
    assert (await sooner.post_webhook(ebay.delete_account("somebody"))).status_code == 200


async def test_what_is_lacking_is_named(sooner, start):
    other_token = await start(**PUSH | {"ebay__verification_token": "x" * 32})

    assert "--email" in str((await sooner.command("subscribe")).exception)
    assert "VERIFICATION_TOKEN" in str((await (await start()).command(*FIRST)).exception)
    assert "challenge of http://127.0.0.1:1/webhooks/ebay failed" in str(
        (await other_token.command(*FIRST)).exception
    )


@pytest.mark.parametrize(
    ("api", "auth", "identity"),
    [
        ("https://api.ebay.com", "https://auth.ebay.com", "https://apiz.ebay.com"),
        (
            "https://api.sandbox.ebay.com/",
            "https://auth.sandbox.ebay.com",
            "https://apiz.sandbox.ebay.com",
        ),
        ("http://127.0.0.1:9", "http://127.0.0.1:9", "http://127.0.0.1:9"),
    ],
)
def test_ebays_other_hosts_follow_the_api(api, auth, identity):
    settings = EbaySettings(api_url=api)

    assert (settings.auth(""), settings.identity("")) == (auth, identity)
