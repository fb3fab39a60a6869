"""Connect to PostgreSQL, and refuse a server, a pooler or a URL that Sooner cannot work with."""

import ssl
from contextlib import ExitStack
from typing import Any

import asyncpg

from db.urls import DatabaseUrl
from domain.errors import UnusableDatabase

APPLICATION_NAME = "sooner"
LEAST_VERSION = 14

# An unknown or misspelt setting, a wrong value for one, and one that only the server may set.
_BAD_OPTION_STATES = ("42704", "42601", "42602", "22023", "55P02")
_POOLED = (
    "SOONER_DATABASE_URL leads to a pooler in transaction mode, which loses Sooner's time limits "
    "and notifications. Use the database's direct URL, or a pooler in session mode."
)


async def connect(url: DatabaseUrl, **options: Any) -> asyncpg.Connection:
    name = {"application_name": APPLICATION_NAME}
    try:
        return await asyncpg.connect(url.dsn, ssl=url.tls, server_settings=name, **options)
    except ssl.SSLCertVerificationError as error:
        raise UnusableDatabase(
            f"PostgreSQL's certificate was refused ({error.verify_message}). Check the host in "
            "SOONER_DATABASE_URL, or set its sslrootcert to the file of your host's authority."
        ) from None
    except asyncpg.ClientConfigurationError as error:
        raise _bad_option(error) from None
    except ValueError:
        # The message could quote the password.
        raise UnusableDatabase(
            "SOONER_DATABASE_URL cannot be read. Check its port, and percent-encode any "
            "punctuation in its password."
        ) from None
    except ConnectionError as error:
        if "rejected SSL upgrade" in str(error):
            raise _bad_option("its sslmode demands TLS, which the server does not offer") from None
        raise
    except asyncpg.PostgresError as error:
        if error.sqlstate in _BAD_OPTION_STATES or "unsupported startup parameter" in str(error):
            raise _bad_option(error) from None
        raise


async def check(connection: asyncpg.Connection, url: DatabaseUrl) -> None:
    """Raise if the server is too old, or shares its sessions. Set nothing, since others may too."""
    if (version := connection.get_server_version().major) < LEAST_VERSION:
        raise UnusableDatabase(f"Sooner needs PostgreSQL {LEAST_VERSION} or later, not {version}.")
    # A pooler makes up the process id that it gives a client.
    is_direct = f"SELECT WHERE pg_backend_pid() = {connection.get_server_pid():d}"
    if await connection.execute(is_direct) != "SELECT 1" and await _shares_sessions(url):
        raise UnusableDatabase(_POOLED)


async def _shares_sessions(url: DatabaseUrl) -> bool:
    """Return whether two clients fail to keep a server process each."""
    with ExitStack() as opened:
        clients = []
        for _ in range(2):
            # Such a pooler may lose a prepared statement.
            clients.append(client := await connect(url, statement_cache_size=0))
            opened.callback(client.terminate)
        # In this order it shows whether the pooler takes its servers in turn, or the last used.
        seen = {(n, await clients[n].fetchval("SELECT pg_backend_pid()")) for n in (0, 0, 1) * 3}
    return len(seen) > 2 or len({pid for _, pid in seen}) < 2


def _bad_option(why: object) -> UnusableDatabase:
    return UnusableDatabase(
        f"Correct or remove an option in SOONER_DATABASE_URL: {str(why).splitlines()[0]}"
    )
