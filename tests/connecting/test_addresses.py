"""Names resolve as each test says, and nothing but loopback is ever connected to."""

import socket
from contextlib import suppress
from ipaddress import ip_address

import httpcore
import pytest
from temporalio.exceptions import ApplicationError

from domain.connections.addresses import is_public
from domain.errors import PlatformUnavailable, PrivateAddress
from marketplaces.http import Connections
from tests.connecting.helpers import at_platform, come_back, connected, counted, link, reachable

PUBLIC, PUBLIC_V6 = "93.184.216.34", "2606:2800:220:1::1"


@pytest.fixture(autouse=True)
def names(monkeypatch):
    known = {"127.0.0.1": ["127.0.0.1"], "localhost": ["127.0.0.1"]}

    def resolve(host, port, *_, **__):
        host = host.decode() if isinstance(host, bytes) else host
        if host not in known:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (a, port or 0)) for a in known[host]]

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    return known


@pytest.fixture(autouse=True)
def dialled(monkeypatch):
    """The addresses off this machine that would have been connected to."""
    noted, connect = [], httpcore.AnyIOBackend.connect_tcp

    async def only_loopback(self, host, *args, **options):
        if host in ("127.0.0.1", "localhost"):
            return await connect(self, host, *args, **options)
        noted.append(host)
        raise httpcore.ConnectError

    monkeypatch.setattr(httpcore.AnyIOBackend, "connect_tcp", only_loopback)
    return noted


async def ask_for_link(sooner, shop):
    request = {"platform": "woocommerce", "customer": "acme", "shop": shop, "portfolio_only": True}
    return await sooner.api.post("/v1/consents", json=request)


def test_every_spelling_of_a_private_address_is_private():
    private = [
        "127.0.0.1",
        "0.0.0.0",
        "10.0.0.1",
        "172.16.0.1",
        "192.168.1.1",
        "169.254.1.1",
        "100.64.0.1",
        "224.0.0.1",
        "240.0.0.1",
        "::",
        "::1",
        "fe80::1",
        "fc00::1",
        "fec0::1",
        "ff02::1",
        "::ffff:10.0.0.1",
        "64:ff9b::a00:1",
        "2002:a00:1::",
        "::a00:1",
    ]
    public = [PUBLIC, PUBLIC_V6, f"::ffff:{PUBLIC}", f"64:ff9b::{PUBLIC}"]

    assert [each for each in private + public if is_public(ip_address(each))] == public


async def test_the_connection_goes_to_the_addresses_that_were_checked(names, dialled):
    names["teas.example"], names["both.example"] = [PUBLIC_V6, PUBLIC], [PUBLIC, "127.0.0.1"]
    http = Connections()

    with pytest.raises(PlatformUnavailable, match="could not be reached"):
        await http.exchange("The shop", 60, "GET", "https://teas.example", public_only=True)
    with pytest.raises(PrivateAddress):
        await http.exchange("The shop", 60, "GET", "https://both.example", public_only=True)
    with pytest.raises(PlatformUnavailable, match="could not be reached"):
        await http.exchange("The shop", 60, "GET", "https://gone.example", public_only=True)

    await http.aclose()
    assert dialled == [PUBLIC_V6, PUBLIC]


async def test_by_default_a_seller_gets_no_link_for_a_private_address(start, names, site):
    sooner = await reachable(start, shops__private_addresses="")
    names["inside.example"], names["teas.example"] = ["127.0.0.1"], [PUBLIC]

    for shop in (site.url, "inside.example", "localhost", "[::1]", "0x7f.1", "2130706433"):
        reply = await ask_for_link(sooner, shop)
        assert (reply.status_code, "must be a public address" in reply.text) == (422, True), shop
    assert (await ask_for_link(sooner, "teas.example")).status_code == 201
    assert (await ask_for_link(sooner, "not-yet.example")).status_code == 201


async def test_an_address_that_turns_private_after_its_link_was_made_is_not_called(
    start, stand_ins, site
):
    url = await link(await reachable(start), site)
    guarded = await reachable(start, shops__private_addresses="operator")

    assert (await come_back(guarded, await at_platform(url)))["status"] == "failed"
    assert stand_ins.woocommerce.calls == []
    assert (await counted(guarded))["private_address"] == 1


@pytest.mark.parametrize(
    ("setting", "called"),
    [("allow", {"teas", "own"}), ("operator", {"own"}), ("refuse", set())],
)
async def test_every_later_call_is_checked_by_who_gave_the_address(
    start, stand_ins, site, setting, called
):
    before = await reachable(start)
    await connected(before, site, channel="sellers")
    # Nor does a change by the operator vouch for it.
    await before.connect_woo("sellers", "teas")
    await before.connect_woo("own")
    sooner = await start(shops__private_addresses=setting)
    stand_ins.woocommerce.calls.clear()

    for key in ("sellers", "own"):
        with suppress(ApplicationError):
            await sooner.poll(key)
        await sooner.reconcile(key)

    assert {call.shop for call in stand_ins.woocommerce.calls} == called
    if "teas" not in called:
        assert "not a public one" in (await sooner.channel("sellers"))["last_error"]


async def test_refuse_turns_the_operators_private_address_away_too(start, site):
    sooner = await start(shops__private_addresses="refuse")
    channel = {"platform": "woocommerce", "customer": "acme", "shop": site.url}

    reply = await sooner.api.put(
        "/v1/channels/a", json=channel | {"credentials": site.credentials()}
    )

    assert (reply.status_code, "must be a public address" in reply.text) == (422, True)
