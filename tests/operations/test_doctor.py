import json

from cli.children import free_port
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

    assert "PATCH new credentials" in (await sooner.faults())["channel shop"]
    assert "PREVIOUS_SECRET_KEY to the old key" in (await altered.faults())["credentials"]
    assert "SOONER_EBAY__CLIENT_SECRET" in (await altered.faults())["platform ebay"]


async def test_it_tells_of_doubtful_settings_and_quotes_none(start):
    sooner = await start(support_key="s3cret", polling__tik_seconds=1, alerts__notify="no://s3cret")

    told = (await sooner.command("doctor", "--json")).stdout

    levels = {found["subject"]: found["level"] for found in json.loads(told)["findings"]}
    assert levels["setting SOONER_ALERTS__NOTIFY"] == "fault"
    assert levels["setting SOONER_SUPPORT_KEY"] == "warning"
    assert "tik_seconds" in told.lower()
    assert "s3cret" not in told
