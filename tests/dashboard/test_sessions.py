import re

import pytest

from db import retention
from tests.dashboard.helpers import browser_for, form_token, kill_a_row, sign_in, source
from tests.harness import API_KEY, SUPPORT_KEY, ago
from web.dashboard import actions, pages


def paths(*routers):
    return [re.sub(r"\{.*?\}", "1", route.path) for router in routers for route in router.routes]


async def test_every_page_and_action_wants_a_sign_in(sooner):
    stranger = browser_for(sooner)

    for path in paths(*(subject.router for subject in pages.SUBJECTS)):
        assert (await stranger.get(path)).headers["location"].startswith("/sign-in?next=")
    for path in paths(actions.for_support, actions.for_operators):
        assert (await stranger.post(path)).headers["location"] == "/sign-in"


@pytest.mark.parametrize("key", ["", "wrong", "the-test-token-key", "é\0"])
async def test_no_other_key_signs_in(start, key):
    stranger = browser_for(await start(token_key="the-test-token-key"))

    reply = await stranger.post("/sign-in", data={"key": key})

    assert (reply.status_code, list(stranger.cookies)) == (401, [])


@pytest.mark.parametrize(
    ("wanted", "reached"),
    [
        ("/inbox?state=dead", "/inbox?state=dead"),
        ("//elsewhere.test", "/"),
        ("/\\elsewhere.test", "/"),
        ("/\t/elsewhere.test", "/%09/elsewhere.test"),
        ("http://elsewhere.test", "/"),
    ],
)
async def test_signing_in_leads_on_to_a_page_of_its_own(sooner, wanted, reached):
    reply = await browser_for(sooner).post("/sign-in", data={"key": API_KEY, "next": wanted})

    assert reply.headers["location"] == reached
    assert re.search("HttpOnly.*SameSite=lax", reply.headers["set-cookie"])
    assert API_KEY not in reply.headers["set-cookie"]


async def test_no_action_works_from_another_site(sooner, browser):
    own, others = await form_token(browser), await form_token(await sign_in(sooner))

    for path in paths(actions.for_support, actions.for_operators):
        replies = [
            await browser.post(path),
            await browser.post(path, data={"token": others}),
            await browser.post(path, data={"token": own}, headers={"Sec-Fetch-Site": "same-site"}),
        ]
        assert [reply.status_code for reply in replies] == [403] * 3, path


async def test_the_cookie_does_not_open_the_api(browser):
    assert (await browser.get("/v1/orders")).status_code == 401


async def test_support_can_read_ask_for_orders_and_make_a_link_and_nothing_else(sooner, shop):
    await sooner.connect("seller")
    await sooner.connect_shop()
    await kill_a_row(sooner, shop)
    support = await sign_in(sooner, SUPPORT_KEY)
    form = {"token": await form_token(support)}

    shown = await source(support, "/search", q="acme") + await source(support, "/inbox")

    assert set(re.findall('method="post" action="(.*?)"', shown)) == {
        "/sign-out",
        "/channels/seller/poll",
        "/channels/shop/reconcile",
        "/channels/shop/link",
    }
    assert (await support.post("/channels/seller/poll", data=form)).status_code == 303
    for path in paths(actions.for_operators):
        assert (await support.post(path, data=form)).status_code == 403


async def test_a_session_ends_on_signing_out_or_when_its_key_is_replaced(start, browser):
    rekeyed = browser_for(await start(api_key="another-test-api-key"))
    rekeyed.cookies = browser.cookies
    assert (await rekeyed.get("/")).status_code == 303

    await browser.post("/sign-out", data={"token": await form_token(browser)})

    assert (await browser.get("/")).status_code == 303


async def test_a_copy_of_the_cookie_stops_working_in_every_process(sooner, start, browser):
    copy, colleague = browser_for(await start()), await sign_in(sooner)
    copy.cookies = dict(browser.cookies)
    form = {"token": await form_token(copy)}

    await browser.post("/sign-out", data=form)

    assert (await copy.get("/")).headers["location"] == "/sign-in?next=%2F"
    assert (await copy.post("/inbox/replay", data=form)).headers["location"] == "/sign-in"
    assert "Sign out" not in await source(copy, "/sign-in")
    assert "Sign out" in await source(colleague, "/")


async def test_a_sign_out_is_kept_for_as_long_as_its_cookie_could_work(sooner, browser):
    await browser.post("/sign-out", data={"token": await form_token(browser)})
    db, settings = sooner.services.db, sooner.services.settings

    for hours, kept in ((13, 1), (37, 0)):
        await retention.prune_once(db, settings.retention, settings.polling, ago(hours=-hours))
        assert await sooner.scalar("SELECT count(*) FROM sign_outs") == kept
