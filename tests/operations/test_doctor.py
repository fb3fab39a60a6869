import json

import pytest
from pydantic import HttpUrl

from cli.children import free_port
from cli.doctor.settings import of_woocommerce_shops
from tests.harness import eventually


async def test_it_leads_from_a_bare_installation_to_a_sound_one(sooner):
    bare = await sooner.command("doctor")
    assert bare.exit_code == 1
    assert (
        "schedule tier-active\n  It does not exist.\n  Run `sooner schedules sync`" in bare.stdout
    )
    assert "Run `sooner worker`" in bare.stdout

    async def is_sound():
        return await sooner.faults() == {}

    await sooner.command("schedules", "sync")
    async with sooner.working():
        await eventually(is_sound)
        await sooner.temporal.get_schedule_handle("tier-quiet").pause()
        paused = await sooner.command("doctor")

    assert paused.exit_code == 0
    assert paused.stdout.startswith("warning: schedule tier-quiet\n  It is paused.")


async def test_one_dead_server_does_not_hide_the_other(start):
    sooner = await start(
        temporal_address=f"127.0.0.1:{free_port()}",
        database_url=f"postgres://sooner:s3cret@127.0.0.1:{free_port()}/gone",
    )

    faults = await sooner.faults()

    assert faults.keys() == {"PostgreSQL", "Temporal"}
    assert "s3cret" not in str(faults)


async def test_it_tells_of_a_database_that_is_not_migrated(start, new_database):
    sooner = await start(database_url=await new_database(template="template0"))

    assert "sooner migrate" in (await sooner.faults())["PostgreSQL"]


async def test_it_tells_of_credentials_that_are_refused_unreadable_or_missing(start, ebay):
    sooner = await start()
    await sooner.connect()
    ebay.revoke(ebay.refresh_token("shop"))
    await sooner.poll()
    altered = await start(secret_key="another secret key", ebay__client_secret="")

    assert "a link to reconnect" in (await sooner.faults())["channel shop"]
    assert "PREVIOUS_SECRET_KEY to the old key" in (await altered.faults())["credentials"]
    assert "SOONER_EBAY__CLIENT_SECRET" in (await altered.faults())["platform ebay"]


async def test_it_tells_of_doubtful_settings_and_quotes_none(start):
    sooner = await start(secret_key="s3cret", polling__colour=1, alerts__notify="no://s3cret")

    told = (await sooner.command("doctor", "--json")).stdout

    levels = {found["subject"]: found["level"] for found in json.loads(told)["findings"]}
    assert levels["setting SOONER_ALERTS__NOTIFY"] == "fault"
    assert levels["setting SOONER_SECRET_KEY"] == "warning"
    assert "polling__colour" in told.lower()
    assert "s3cret" not in told


@pytest.mark.parametrize(
    ("public", "shop", "reason"),
    [
        ("https://sooner.example/in", "https://teas.example", None),
        ("http://sooner.example", "https://teas.example", None),
        ("http://sooner.example:8080", "https://teas.example", None),
        ("https://sooner.example:8443", "https://teas.example", "its port is 8443"),
        ("https://10.1.2.3", "https://teas.example", "10.1.2.3 is not a public address"),
        ("https://[fd00::1]", "https://teas.example", "[fd00::1] is not a public address"),
        ("http://web", "https://teas.example", "web is not a public address"),
        ("http://nas.local.", "https://teas.example", "nas.local. is not a public address"),
        (
            "http://localhost:8000",
            "https://teas.example",
            "localhost is not a public address and its port is 8000",
        ),
        ("https://10.1.2.3:8443/sooner", "https://10.1.2.3:8443/shop", None),
        ("https://10.1.2.3:8443", "https://10.1.2.3", "its port is 8443"),
        ("http://localhost:8000", "http://127.0.0.1:9000/woocommerce/teas", None),
    ],
)
def test_it_knows_where_woocommerce_sends_webhooks(public, shop, reason):
    found = of_woocommerce_shops(HttpUrl(public), [shop])

    assert (found and found.problem.partition(": ")[2].partition(". New")[0]) == reason


async def test_it_judges_the_public_url_while_a_woocommerce_shop_is_connected(start):
    demo = await start(public_url="http://127.0.0.1:8000")
    sooner = await start(public_url="https://user:s3cret@sooner.example:8443")

    async def told(process):
        findings = json.loads((await process.command("doctor", "--json")).stdout)["findings"]
        return [found for found in findings if found["subject"] == "setting SOONER_PUBLIC_URL"]

    assert await told(sooner) == []
    await demo.connect_woo()
    [found] = await told(sooner)
    assert (found["level"], "its port is 8443" in found["problem"]) == ("warning", True)
    assert "s3cret" not in str(found)
    assert await told(demo) == []
    await demo.call("DELETE", "/v1/channels/shop")
    assert await told(sooner) == []
