"""Setting endpoints up."""

import base64
import logging

import pytest

from cli.children import free_port
from domain.events import EventType
from domain.outbox.endpoints import MAX_ENDPOINTS
from tests.dashboard.helpers import sign_in, source
from tests.events.helpers import announce, give_up, ids, put_endpoint, send_due, unaccepted
from tests.harness import SUPPORT_KEY, bearer

NEW_SECRET = "whsec_" + base64.b64encode(b"n" * 32).decode()


async def test_a_secret_that_is_made_is_shown_once_and_kept(sooner, receiver):
    made = (await put_endpoint(sooner, secret=None))["secret"]
    again = await put_endpoint(sooner, secret=None)
    receiver.secret = made
    await announce(sooner, "mug")
    await send_due(sooner)

    assert (again["secret"], ids(receiver.accepted())) == (None, [1])
    assert made not in (await sooner.api.get("/v1/endpoints")).text
    assert made.removeprefix("whsec_") not in await sooner.everything_stored()


async def test_a_replaced_secret_still_signs_beside_the_new_one(sooner, receiver):
    await put_endpoint(sooner)
    await put_endpoint(sooner, secret=NEW_SECRET)

    for secret in (receiver.secret, NEW_SECRET, "whsec_" + "A" * 32):
        receiver.secret = secret
        await announce(sooner, "mug")
        await send_due(sooner)

    assert (ids(receiver.accepted()), receiver.unverified) == ([1, 2], 1)


async def test_a_urls_password_is_sent_and_never_shown(sooner, receiver):
    url = receiver.endpoint()["url"].replace("//", "//erp:s3cret@")
    shown = (await put_endpoint(sooner, url=url))["url"]
    await announce(sooner, "mug")
    await send_due(sooner)

    sent = receiver.deliveries[0].headers["authorization"]
    assert base64.b64decode(sent.removeprefix("Basic ")) == b"erp:s3cret"
    assert "s3cret" not in shown + await sooner.everything_stored()
    assert (await sooner.api.put("/v1/endpoints/erp", json={"url": shown})).status_code == 422


@pytest.mark.parametrize(
    "form",
    [
        "{}/in?token=s3cret",
        "{}?s3cret",
        "s3cret@{}",
        "s3cret:s3cret@{}/in",
        "a@s3cret@{}/in",
        "{}/hooks/s3cret",
        "{}/in?to=a@s3cret",
        "{}/#s3cret",
    ],
)
async def test_support_is_shown_no_token_in_a_url(sooner, caplog, form):
    caplog.set_level(logging.INFO)
    host = f"127.0.0.1:{free_port()}"
    await put_endpoint(sooner, url=f"http://{form.format(host)}")
    await announce(sooner, "mug")
    await give_up(sooner)
    browser = await sign_in(sooner, SUPPORT_KEY)

    paths = ("endpoints/erp", "endpoints", "endpoints/erp/deliveries", "events")
    one, all_, *others = [
        (await sooner.api.get(f"/v1/{path}", headers=bearer(SUPPORT_KEY))).raise_for_status().json()
        for path in paths
    ]
    pages = [await source(browser, path) for path in ("/", "/endpoints/erp")]
    kept = [await sooner.everything_stored(), await sooner.faults(), caplog.text]

    assert one["url"] == all_["items"][0]["url"] == f"http://{host}/***"
    assert "s3cret" not in str([one, all_, others, pages, kept])


async def test_a_url_that_was_read_is_put_back_whole_or_refused(sooner, receiver):
    url = receiver.endpoint()["url"] + "?token=s3cret"
    await put_endpoint(sooner, url=url)
    masked = (await sooner.api.get("/v1/endpoints/erp", headers=bearer(SUPPORT_KEY))).json()["url"]

    refused = await sooner.api.put("/v1/endpoints/erp", json={"url": masked})
    again = await put_endpoint(sooner, url=(await sooner.get("/v1/endpoints/erp"))["url"])

    assert (refused.status_code, again["url"]) == (422, url)
    assert refused.json()["detail"].endswith("Send the whole URL")


async def test_a_new_endpoint_gets_its_types_from_now_on(sooner, receiver):
    await announce(sooner, "before", type_=EventType.PRODUCT_REMOVED)
    await put_endpoint(sooner, types=["product.removed"])
    await announce(sooner, "other type")
    await announce(sooner, "wanted", type_=EventType.PRODUCT_REMOVED)

    await send_due(sooner)

    assert [event["key"] for event in receiver.accepted()] == ["wanted"]


async def test_a_corrected_url_is_sent_the_backlog_at_once(sooner, receiver):
    await put_endpoint(sooner, url=f"http://127.0.0.1:{free_port()}/?token=s3cret")
    await announce(sooner, "mug")
    await send_due(sooner)
    [waiting] = await unaccepted(sooner)
    assert waiting["last_error"] == "It could not be reached (ClientConnectorError)."

    await put_endpoint(sooner)
    await send_due(sooner)

    assert ids(receiver.accepted()) == [1]


async def test_what_a_narrowed_or_deleted_endpoint_loses_is_counted(sooner, receiver):
    await put_endpoint(sooner)
    await announce(sooner, "mug")
    await announce(sooner, "mug", type_=EventType.PRODUCT_REMOVED)
    await put_endpoint(sooner, types=["product.removed"])
    await send_due(sooner)
    await announce(sooner, "lamp", type_=EventType.PRODUCT_REMOVED)
    assert (await sooner.get("/v1/endpoints/erp"))["pending"] == 1

    await sooner.call("DELETE", "/v1/endpoints/erp")
    await send_due(sooner)

    assert ids(receiver.accepted()) == [2]
    gates = (await sooner.get("/v1/reports/calls"))["gates"]
    assert gates["deliveries"] == {"delivered": 1, "withdrawn": 2}
    assert (await sooner.api.get("/v1/endpoints/erp")).status_code == 404


@pytest.mark.parametrize(
    "fields",
    [
        {"url": "ftp://127.0.0.1/"},
        {"url": "/relative"},
        {"types": []},
        {"types": ["order.*"]},
        {"secret": "s3cret"},
        {"secret": "whsec_s3cret"},
    ],
)
async def test_a_malformed_endpoint_is_refused_by_its_field(sooner, receiver, fields):
    reply = await sooner.api.put("/v1/endpoints/erp", json=receiver.endpoint() | fields)

    assert reply.status_code == 422
    assert reply.json()["detail"].startswith(*fields)
    assert "s3cret" not in reply.text


@pytest.mark.parametrize("size", [24, 25, 26, 64])
async def test_any_secret_that_the_specification_allows_signs(sooner, receiver, size):
    receiver.secret = "whsec_" + base64.b64encode(bytes(range(size))).decode()
    await put_endpoint(sooner, secret=receiver.secret.rstrip("="))
    await announce(sooner, "mug")

    await send_due(sooner)

    assert ids(receiver.accepted()) == [1]


async def test_the_number_of_endpoints_is_bounded(sooner, receiver):
    for number in range(MAX_ENDPOINTS):
        await put_endpoint(sooner, f"erp-{number}")

    reply = await sooner.api.put("/v1/endpoints/more", json=receiver.endpoint())

    assert (reply.status_code, "at most 50" in reply.text) == (422, True)
    first = await sooner.get("/v1/endpoints", limit=30)
    assert len((await sooner.get("/v1/endpoints", after=first["next"]))["items"]) == 20
