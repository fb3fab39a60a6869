"""Fetch PostgreSQL and Temporal from conda-forge, once for all homes."""

import asyncio
import fcntl
import os
from pathlib import Path

import structlog

from domain.errors import Misconfigured
from runtime.settings import Embedded

# A data folder opens only under the major version that made it.
POSTGRES_MAJOR = 18


async def postgres_bin_dir(embedded: Embedded) -> Path:
    return embedded.postgres_bin_dir or await _fetched(
        embedded.cache / f"postgresql-{POSTGRES_MAJOR}",
        f"postgresql {POSTGRES_MAJOR}.*",
        instead="SOONER_DATABASE_URL or SOONER_EMBEDDED__POSTGRES_BIN_DIR",
    )


async def temporal_binary(embedded: Embedded) -> Path:
    if embedded.temporal_binary:
        return embedded.temporal_binary
    folder = await _fetched(
        embedded.cache / "temporal-1.7",
        "temporalio-cli 1.7.*",
        instead="TEMPORAL_ADDRESS or SOONER_EMBEDDED__TEMPORAL_BINARY",
    )
    return folder / "temporal"


async def _fetched(prefix: Path, package: str, *, instead: str) -> Path:
    complete = prefix / ".complete"
    if complete.exists():
        return prefix / "bin"
    # Under root, PostgreSQL runs as another user, who must be able to read these.
    umask = os.umask(0o022)
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with (prefix.parent / f"{prefix.name}.lock").open("w") as lock:
            await asyncio.to_thread(fcntl.flock, lock, fcntl.LOCK_EX)
            if not complete.exists():
                await _install(prefix, package, instead)
                complete.touch()
    finally:
        os.umask(umask)
    return prefix / "bin"


async def _install(prefix: Path, package: str, instead: str) -> None:
    # Imported here, since most starts find the cache filled.
    import rattler

    structlog.get_logger().info("embedded.downloading", package=package, to=str(prefix))
    downloads = prefix.parent / "downloads"
    try:
        records = await rattler.solve(
            ["conda-forge"],
            [package],
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=downloads, show_progress=False)
    # rattler's errors share no base class.
    except Exception as error:
        reason = str(error).partition("\n")[0]
        raise Misconfigured(f"Could not fetch {package} ({reason}). Set {instead}.") from error
