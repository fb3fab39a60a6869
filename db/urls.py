"""Read a database URL as hosts print it, which is for libpq and not for asyncpg."""

import os
import re
import ssl
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from domain.errors import UnusableDatabase

# These are for other clients. Sooner has its own timeouts and its own pool.
_IGNORED = re.compile(
    r"connect_timeout|keepalives\w*|tcp_user_timeout|gssencmode|sslsni|sslcompression"
    r"|fallback_application_name|load_balance_hosts|pgbouncer|supa|connection_limit|pool_timeout"
    r"|socket_timeout|statement_cache_size|sslaccept|uselibpqcompat"
)
_VERIFYING = ("verify-ca", "verify-full")
_FILES = ("sslrootcert", "sslcert", "sslkey", "sslcrl")


@dataclass(frozen=True, slots=True)
class DatabaseUrl:
    dsn: str = field(repr=False)
    host: str
    # None unless the certificate is checked against the system's authorities.
    tls: ssl.SSLContext | None
    verifies_server: bool

    @classmethod
    def parse(cls, url: str) -> "DatabaseUrl":
        if not re.match(r"postgres(ql)?(\+\w+)?://", url):
            raise UnusableDatabase("SOONER_DATABASE_URL must start with postgresql://")
        address, _, query = url.partition("://")[2].partition("?")
        try:
            host = urlsplit(f"//{address}").hostname or ""
        except ValueError:
            host = ""
        options = {name: value for name, value in parse_qsl(query) if not _IGNORED.fullmatch(name)}
        if (schema := options.pop("schema", "public")) != "public":
            options["search_path"] = schema
        tls, verifies = _settle_tls(options)
        query = urlencode(options, quote_via=quote)
        return cls(f"postgresql://{address}" + f"?{query}" * bool(query), host, tls, verifies)


def _settle_tls(options: dict[str, str]) -> tuple[ssl.SSLContext | None, bool]:
    """Rewrite the TLS options for asyncpg. Return any context, and whether it verifies the host."""
    if (short := options.pop("ssl", None)) is not None:
        options.setdefault("sslmode", {"true": "require", "false": "disable"}.get(short, short))
    if options.get("sslmode") == "no-verify":
        options["sslmode"] = "require"
    roots = options.get("sslrootcert") or os.environ.get("PGSSLROOTCERT")
    # asyncpg cannot bind a login to the channel. Verifying the server stops the same attack.
    if options.pop("channel_binding", None) == "require" or roots == "system":
        options["sslmode"] = "verify-full"
    if roots == "system":
        options.pop("sslrootcert", None)
    for name in _FILES:
        if name in options and not Path(options[name]).is_file():
            raise UnusableDatabase(f"The {name} in SOONER_DATABASE_URL is not a file.")
    mode = options.get("sslmode") or os.environ.get("PGSSLMODE")
    has_own_roots = roots != "system" and bool(roots or _has_root_file())
    if has_own_roots or mode not in _VERIFYING:
        return None, has_own_roots and mode in ("require", *_VERIFYING)
    tls = ssl.create_default_context()
    if "sslcert" in options:
        tls.load_cert_chain(options["sslcert"], options.get("sslkey"), options.get("sslpassword"))
    return tls, True


def _has_root_file() -> bool:
    with suppress(OSError, RuntimeError):
        return (Path.home() / ".postgresql/root.crt").is_file()
    return False
