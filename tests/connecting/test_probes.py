"""A channel is "connected" only if it works, and says what it lacks if it does not."""

import json
from unittest.mock import ANY

import pytest
from starlette.responses import JSONResponse
from temporalio.exceptions import ApplicationError

from simulator.ebay.market import Fault
from simulator.shopify.shop import ORDER_DATA, SHIPPING
from simulator.tiktok.errors import ApiError
from tests.connecting.helpers import (
    at_platform,
    channels,
    connected,
    consent,
    link,
    reachable,
    refusal,
    visit,
)


async def problems(sooner):
    [channel] = await channels(sooner)
    return [(p["permission"], p["fixed_by"], p["message"]) for p in channel["access_problems"]]


async def examined(sooner, key="shop"):
    ran = await sooner.command("doctor", "--channel", key, "--json")
    found = json.loads(ran.stdout)["findings"]
    return ran.exit_code, {f["subject"]: f"{f['level']}: {f['problem']}" for f in found}


async def test_an_app_without_protected_data_is_told_so_until_it_is_approved(sooner, shop):
    shop.granted.remove(ORDER_DATA)

    back = await consent(sooner, shop)

    assert back["status"] == "incomplete"
    [(permission, whose, message)] = await problems(sooner)
    assert (permission, whose, "protected customer data" in message) == (None, "you", True)
    assert "yours to change" in (await sooner.findings("access_incomplete"))[0]

    shop.granted.add(ORDER_DATA)
    await sooner.reconcile(back["channel"])
    assert (await problems(sooner), await sooner.findings("access_incomplete")) == ([], [])


async def test_the_seller_is_not_sent_round_again_for_a_fault_of_the_apps(sooner, shop):
    shop.granted.remove(ORDER_DATA)

    page = await visit(sooner, await at_platform(await link(sooner, shop, return_url=None)))

    assert all(words in page.text for words in ("not fully connected", "done nothing wrong"))
    assert not any(words in page.text for words in ("Try again", "Partner Dashboard"))


async def test_a_merchant_who_grants_less_than_was_asked_is_the_one_to_change_it(sooner, shop):
    url = (await link(sooner, shop, permissions=["ship"])).replace(f"%2C{SHIPPING}", "")

    back = await visit(sooner, await at_platform(url))

    assert "status=incomplete" in back.headers["location"]
    [(permission, whose, message)] = await problems(sooner)
    assert (permission, whose, SHIPPING in message) == ("ship", "seller", True)


async def test_a_tiktok_app_that_may_not_list_shops_is_blamed_and_not_the_seller(sooner, tiktok):
    tiktok.scopes = {"seller.order.info"}

    assert (await consent(sooner, tiktok.shop("mugmaker")))["status"] == "failed"

    await sooner.backend.intake.report_counts()
    [said] = await sooner.findings("access_incomplete")
    assert "lacks seller.authorization.info" in said


@pytest.mark.parametrize("word", ["auth_denied", "access_denied"])
async def test_a_tiktok_seller_who_declines_has_declined(sooner, tiktok, word):
    tiktok.declines_with = word
    url = await link(sooner, tiktok.shop("mugmaker"))

    back = await visit(sooner, await at_platform(url, decline=1))

    assert "status=declined" in back.headers["location"]


async def test_ebay_scopes_that_leave_out_orders_are_named(start):
    sooner = await reachable(start, ebay__scopes="commerce.identity.readonly")

    assert (await consent(sooner, None))["status"] == "incomplete"
    [(_, whose, message)] = await problems(sooner)
    assert (whose, "SOONER_EBAY__SCOPES" in message) == ("you", True)


async def test_a_shop_that_counts_no_stock_is_the_sellers_to_change(sooner, site):
    site.manages_stock = False

    assert (await consent(sooner, site, permissions=["inventory"]))["status"] == "incomplete"
    [(permission, whose, message)] = await problems(sooner)
    assert (permission, whose, "stock management" in message) == ("inventory", "seller", True)


async def test_a_grant_is_kept_if_its_probe_gets_no_clear_answer(sooner, ebay):
    ebay.faults["orders"].append(Fault.SERVER_ERROR)

    assert (await connected(sooner, None))["access_problems"] == []

    await sooner.backend.intake.report_counts()
    assert (await sooner.get("/v1/reports/calls"))["gates"]["probes"] == {"undecided": 1}


async def test_a_refusal_that_is_not_known_is_no_success_until_a_poll_has_worked(sooner, ebay):
    sooner.backend.signals.hurry_polls = lambda _: None
    ebay.errors["orders"].append((400, 30999, "The account is suspended."))

    back = await consent(sooner, None)

    assert (back["status"], "suspended" in (await problems(sooner))[0][2]) == ("incomplete", True)
    await sooner.poll(back["channel"])
    assert await problems(sooner) == []


async def test_a_shop_with_plain_permalinks_gets_no_link(sooner, site):
    site.has_plain_permalinks = True

    said = await refusal(sooner, site)

    assert (said[:3], "permalinks are probably Plain" in said) == ("422", True)


async def test_a_shop_that_hides_its_api_from_strangers_gets_a_link(sooner, site):
    site.faults.append(JSONResponse({}, 404))

    assert (await consent(sooner, site))["status"] == "connected"


async def test_an_embedded_app_leaves_its_frame_before_it_asks(sooner, shopify):
    shopify.embedded = True
    admin = sooner.env["SOONER_SHOPIFY__ADMIN_URL"].removesuffix("{shop}")

    page = await visit(sooner, await at_platform(f"{admin}stand-in/shops/mugs/install"))

    assert (page.status_code, 'target="_top"' in page.text) == (200, True)
    assert "https://admin.shopify.com" in page.headers["content-security-policy"]
    assert "x-frame-options" not in page.headers


async def test_a_retired_api_version_is_a_warning(sooner, shopify, shop):
    shopify.oldest_version = "2027-01"

    [problem] = (await connected(sooner, shop))["access_problems"]

    assert (problem["blocks"], "answers as 2027-01" in problem["message"]) == (False, True)


async def test_doctor_probes_one_channel_and_changes_nothing(sooner, tiktok):
    (shop := tiktok.shop("shop")).seller.scopes.remove("seller.order.info")
    await sooner.connect_tiktok()
    before = await sooner.channel() | {"access_expires_at": ANY}

    code, found = await examined(sooner)

    assert code == 1
    assert found["channel shop (reading)"].startswith("fault: The TikTok app lacks seller.order")
    assert await sooner.channel() == before
    assert (shop.subscriptions, shop.stock_writes) == ({}, [])


@pytest.mark.parametrize("connect", ["connect", "connect_shop", "connect_woo", "connect_tiktok"])
async def test_doctor_finds_no_fault_in_a_channel_that_works(sooner, connect):
    await getattr(sooner, connect)()

    assert (await examined(sooner))[0] == 0


async def test_doctor_leaves_a_channel_with_dead_credentials_enabled(sooner, ebay):
    await sooner.connect()
    ebay.withdraw_access("shop")

    code, found = await examined(sooner)

    assert (code, "invalid_grant" in found["channel shop"]) == (1, True)
    assert (await sooner.channel())["state"] == "connected"


async def refuse_at_tiktok(sooner, words):
    await sooner.connect_tiktok()
    sooner.stand_ins.tiktok.shop("shop").faults.append(ApiError(21009999, words))
    return "tiktok", "21009999"


async def refuse_at_woocommerce(sooner, words):
    await sooner.connect_woo()
    error = JSONResponse({"code": "acme_paywall", "message": words}, 402)
    sooner.stand_ins.woocommerce.shop("shop").faults.append(error)
    return "woocommerce", "acme_paywall"


async def refuse_at_ebay(sooner, words):
    await sooner.connect()
    sooner.stand_ins.ebay.errors["orders"].append((400, 30999, words))
    return "ebay", "30999"


@pytest.mark.parametrize("refuse", [refuse_at_tiktok, refuse_at_woocommerce, refuse_at_ebay])
async def test_an_unknown_error_keeps_its_code_and_words_and_is_counted(sooner, refuse):
    platform, code = await refuse(sooner, "Accept the new terms. Ask jo@example.com")
    with pytest.raises(ApplicationError):
        await sooner.poll()

    said = (await sooner.channel())["last_error"]

    assert (code in said, "Accept the new terms" in said, "jo@" in said) == (True, True, False)
    [finding] = await sooner.findings("unknown_errors")
    assert finding.startswith(f"platform {platform}")
    assert f"{code} (1)" in finding
