"""Translate the failures of PostgreSQL and its driver into Sooner's own errors."""

from collections.abc import Iterator
from contextlib import contextmanager

import asyncpg
from sqlalchemy import exc

from domain.errors import Busy, DatabaseUnavailable, Misconfigured

_LOCK_TIMEOUT = "55P03"
_DRIVER_ERRORS = (asyncpg.InterfaceError, asyncpg.InternalClientError)
# No connection, read-only, out of time, deadlock, no resources, stopping, and failing disks.
_OUTAGE_STATES = ("08", "25006", "25P03", "25P04", "40", "53", "57", "58")
_SETUP_FAULTS = {
    "28": "PostgreSQL refused the user or the password in SOONER_DATABASE_URL.",
    "3D": "PostgreSQL has no database of the name in SOONER_DATABASE_URL.",
    "42501": (
        "PostgreSQL denies the user in SOONER_DATABASE_URL a privilege. Make it the database's "
        "owner, or have the owner run: GRANT CREATE ON SCHEMA public TO the_user"
    ),
    **dict.fromkeys(("42P01", "42703"), "The database is not up to date. Run: sooner migrate"),
}


def failure_in_brief(error: Exception) -> str:
    """Return the error's type and SQLSTATE without its message, which can quote a row."""
    state = _sqlstate(error)
    return type(error).__name__ + (f", SQLSTATE {state}" if state else "")


@contextmanager
def in_our_errors() -> Iterator[None]:
    try:
        yield
    except (OSError, exc.TimeoutError, exc.InterfaceError, *_DRIVER_ERRORS) as error:
        raise _unavailable(error) from error
    except (exc.DBAPIError, asyncpg.PostgresError) as error:
        # The driver's protocol is left in this state by a server that dies while it answers.
        if isinstance(getattr(error, "orig", error).__cause__, asyncpg.InternalClientError):
            raise _unavailable(error) from error
        state = _sqlstate(error)
        if state == _LOCK_TIMEOUT:
            raise Busy("Something else has held a lock for too long. Try again.") from error
        if state.startswith(_OUTAGE_STATES) or getattr(error, "connection_invalidated", False):
            raise _unavailable(error) from error
        for prefix, message in _SETUP_FAULTS.items():
            if state.startswith(prefix):
                raise Misconfigured(message) from error
        raise


def _sqlstate(error: Exception) -> str:
    return getattr(getattr(error, "orig", error), "sqlstate", None) or ""


def _unavailable(error: Exception) -> DatabaseUnavailable:
    return DatabaseUnavailable(f"PostgreSQL is not available ({failure_in_brief(error)}).")
