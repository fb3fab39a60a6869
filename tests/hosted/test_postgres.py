import asyncio
import os
import shutil
import ssl
import tempfile
import uuid
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import asyncpg
import httpx
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from sqlalchemy import text

from cli.children import free_port
from cli.doctor.settings import of_database_url
from db.database import Database
from db.urls import DatabaseUrl
from domain.errors import UnusableDatabase
from tests.harness import eventually, run_sooner


@pytest.fixture
def direct(database):
    return database[0]


def self_signed(folder):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    now = datetime.now(UTC)
    built = x509.CertificateBuilder(
        name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1)
    )
    built = built.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), False)
    pem = serialization.Encoding.PEM
    (folder / "cert.pem").write_bytes(built.sign(key, hashes.SHA256()).public_bytes(pem))
    (folder / "key.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )


@asynccontextmanager
async def pgbouncer(direct, mode, **more):
    """A real PgBouncer that offers TLS. Yields its URL without options, and its certificate."""
    if not (program := shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("pgbouncer is not on PATH")
    url, port = httpx.URL(direct), free_port()
    # It refuses to run as root, and pytest's folders are closed to other users.
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).chmod(0o755)
        self_signed(folder)
        (folder / "users").write_text(f'"{url.username}" "{url.password}"')
        options = {
            "listen_addr": "127.0.0.1",
            "listen_port": port,
            "unix_socket_dir": "",
            "auth_type": "scram-sha-256",
            "auth_file": folder / "users",
            "pool_mode": mode,
            "client_tls_sslmode": "allow",
            "client_tls_cert_file": folder / "cert.pem",
            "client_tls_key_file": folder / "key.pem",
        }
        lines = "".join(f"{key} = {value}\n" for key, value in (options | more).items())
        ini = folder / "pgbouncer.ini"
        ini.write_text(f"[databases]\n* = host={url.host} port={url.port}\n[pgbouncer]\n{lines}")
        user = ["--user=nobody"] * (os.geteuid() == 0)
        process = await asyncio.create_subprocess_exec(program, "--quiet", *user, ini)
        pooled = str(url.copy_with(host="localhost", port=port, query=None))

        async def answers():
            with suppress(OSError):
                await (await asyncpg.connect(pooled)).close()
                return True

        try:
            await eventually(answers)
            yield pooled, folder / "cert.pem"
        finally:
            process.kill()
            await process.wait()


async def lock_timeout(url):
    db = Database(url)
    try:
        async with db.transaction() as tx:
            return await tx.scalar(text("SHOW lock_timeout"))
    finally:
        await db.close()


@pytest.mark.parametrize(
    "options",
    [
        "connect_timeout=10&keepalives=1&keepalives_idle=30",
        "channel_binding=prefer&gssencmode=disable&application_name=x",
        "pgbouncer=true&connection_limit=1&supa=base-pooler.x",
        "schema=public&socket_timeout=5&uselibpqcompat=true",
        "options=-c%20search_path%3Dpublic",
    ],
)
async def test_options_for_other_clients_do_no_harm(direct, options):
    assert await lock_timeout(f"{direct}&{options}") == "5s"


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ("sslmod=require", '"sslmod"'),
        ("options=endpoint%3Dep-1", "endpoint=ep-1"),
        ("sslmode=requir", "sslmode"),
        ("sslmode=require", "demands TLS"),
        ("sslmode=verify-full&sslrootcert=missing.pem", "sslrootcert"),
        ("target_session_attrs=some", "target_session_attrs"),
    ],
)
async def test_a_wrong_option_is_named(direct, options, named):
    with pytest.raises(UnusableDatabase, match=named):
        await lock_timeout(f"{direct.partition('?')[0]}?{options}")


async def test_a_url_that_cannot_be_read_is_not_quoted():
    with pytest.raises(UnusableDatabase, match="percent-encode") as raised:
        await lock_timeout("postgresql://sooner:s3/cret@127.0.0.1:1/db")

    assert "s3" not in str(raised.value)


@pytest.mark.parametrize(
    "options",
    ["sslmode=require&channel_binding=require", "sslrootcert=system", "sslmode=verify-full"],
)
async def test_the_server_is_verified_by_the_systems_authorities(direct, monkeypatch, options):
    async with pgbouncer(direct, "session") as (pooled, certificate):
        with pytest.raises(UnusableDatabase, match="certificate was refused"):
            await lock_timeout(f"{pooled}?{options}")

        monkeypatch.setenv(ssl.get_default_verify_paths().openssl_cafile_env, str(certificate))
        assert await lock_timeout(f"{pooled}?{options}") == "5s"
        with pytest.raises(UnusableDatabase, match="mismatch"):
            await lock_timeout(f"{pooled.replace('localhost', '127.0.0.1')}?{options}")


async def test_a_hosts_own_authority_can_be_given(direct):
    async with pgbouncer(direct, "session") as (pooled, certificate):
        assert await lock_timeout(f"{pooled}?sslmode=verify-full&sslrootcert={certificate}") == "5s"


@pytest.mark.parametrize(
    ("url", "warns"),
    [
        ("db.example.com/x?sslmode=require", True),
        ("db.example.com/x?sslmode=verify-full", False),
        ("postgres/x", False),
        ("10.0.0.5/x?sslmode=disable", False),
    ],
)
def test_doctor_warns_of_an_unverified_server_on_the_internet(url, warns):
    assert bool(of_database_url(DatabaseUrl.parse(f"postgres://u:p@{url}"))) == warns


async def test_a_role_that_may_not_create_tables_is_told_what_to_grant(start, sooner, new_database):
    url = httpx.URL(await new_database(template="template0"))
    await sooner.sql(f"CREATE ROLE {(role := f'r{uuid.uuid4().hex}')} LOGIN PASSWORD 'p'")
    limited = await start(database_url=url.copy_with(username=role, password="p"))

    assert "GRANT CREATE" in str((await limited.command("migrate")).exception)


async def test_a_server_that_is_too_old_is_refused(start, direct, monkeypatch):
    monkeypatch.setattr("db.servers.LEAST_VERSION", 99)
    sooner = await start(database_url=direct)

    assert "needs PostgreSQL 99 or later" in (await sooner.faults())["PostgreSQL"]


@pytest.mark.parametrize("more", [{}, {"server_round_robin": 1, "min_pool_size": 2}])
@pytest.mark.parametrize("mode", ["transaction", "statement"])
async def test_a_pooler_that_shares_sessions_is_refused_and_left_unchanged(
    start, direct, mode, more
):
    async with pgbouncer(direct, mode, **more) as (pooled, _):
        sooner = await start(database_url=pooled)

        assert (await sooner.api.get("/readyz")).status_code == 503
        assert "pooler in transaction mode" in (await sooner.faults())["PostgreSQL"]
        other = await asyncpg.connect(pooled)
        assert (
            await other.execute("SELECT WHERE current_setting('lock_timeout') = '0'") == "SELECT 1"
        )
        await other.close()


async def test_no_process_starts_behind_such_a_pooler(sooner, direct):
    async with pgbouncer(direct, "transaction") as (pooled, _):
        env = os.environ | sooner.env | {"SOONER_DATABASE_URL": pooled}
        ran = await asyncio.gather(*(run_sooner(env, role) for role in ("web", "worker")))

    for each in ran:
        assert (each.returncode, "Traceback" in each.stderr) == (1, False)
        assert "pooler in transaction mode" in each.stderr


async def test_a_pooler_in_session_mode_works(start, direct, ebay):
    async with pgbouncer(direct, "session") as (pooled, _):
        sooner = await start(database_url=pooled)
        await sooner.connect()
        waiting = asyncio.create_task(sooner.get("/v1/events", wait=30))
        ebay.sell("shop")

        await sooner.poll()

        assert (await waiting)["items"]
        assert (
            await asyncio.gather(*(sooner.scalar("SHOW lock_timeout") for _ in range(30)))
            == ["5s"] * 30
        )
