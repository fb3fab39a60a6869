"""Run a real PostgreSQL on loopback, with its data in the home."""

import os
import pwd
import shutil
import signal
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import asyncpg

from cli.children import Child, environment_without
from cli.embedded import binaries
from cli.embedded.server import Server, started
from runtime.home import Home
from runtime.settings import Embedded

USUAL_PORT = 5433

# PostgreSQL writes it once, and never touches it again.
_VERSION_FILE = "postgres/data/PG_VERSION"
_IDENTITY_FILE = "postgres_identity"


@dataclass(frozen=True)
class _Folder:
    path: Path
    # The same folder, by a name that PostgreSQL's user can follow.
    reachable: Path
    owner: pwd.struct_passwd | None
    process_options: dict[str, Any]


@asynccontextmanager
async def postgres(home: Home, embedded: Embedded, port: int = USUAL_PORT) -> AsyncIterator[Server]:
    bin_dir = await binaries.postgres_bin_dir(embedded)
    password = home.secret("postgres_password")
    env = environment_without("PG", "SOONER_", "TEMPORAL_", "LC_") | {"LC_ALL": "C"}
    with _folder(home) as folder:
        if not (folder.path / "data").exists():
            await _create_cluster(home, bin_dir, folder, password, env)

        def on(port: int) -> Server:
            options = {
                "port": port,
                "listen_addresses": "127.0.0.1",
                "unix_socket_directories": "",
                "max_connections": 200,
                "jit": "off",
                # The details of an error can quote a row.
                "log_error_verbosity": "terse",
                "log_checkpoints": "off",
            }
            flags = [f"--{name}={value}" for name, value in options.items()]
            child = Child(
                "postgres",
                home,
                [bin_dir / "postgres", "-D", folder.reachable / "data", *flags],
                env=env,
                logged=True,
                stop_signal=signal.SIGINT,
                orphan_signal=signal.SIGINT,
                # The old process is known to be gone by then, but another may have taken its id.
                before_start=lambda: (folder.path / "data/postmaster.pid").unlink(missing_ok=True),
                options=folder.process_options,
            )
            url = f"postgresql://sooner:{password}@127.0.0.1:{port}/postgres?sslmode=disable"
            return Server(child, url, lambda: _accepts(url))

        async with started(on, port) as server:
            yield server


def has_data(home: Home) -> bool:
    return (home.path / _VERSION_FILE).exists()


def is_restored(home: Home) -> bool:
    """Return whether the data files were replaced since `record_data` was last called."""
    return home.read(_IDENTITY_FILE) not in ("", _data_identity(home))


def record_data(home: Home) -> None:
    home.keep(_IDENTITY_FILE, _data_identity(home))


def record_restored(home: Home) -> None:
    """Record a restore for the next start, since a stopped database cannot be written to."""
    home.keep(_IDENTITY_FILE, "restored")


def _data_identity(home: Home) -> str:
    # No way of copying a file keeps the time at which its inode last changed.
    return str((home.path / _VERSION_FILE).stat().st_ctime_ns)


@contextmanager
def _folder(home: Home) -> Iterator[_Folder]:
    path = home.path / "postgres"
    path.mkdir(exist_ok=True, mode=0o700)
    if os.geteuid() != 0:
        yield _Folder(path, path, None, {"cwd": path})
        return
    # PostgreSQL refuses to run as root, and another user cannot walk into root's private folders.
    # An inherited descriptor gives it this one folder, without opening up its parents.
    owner = pwd.getpwnam("nobody")
    os.chown(path, owner.pw_uid, owner.pw_gid)
    descriptor = os.open(path, os.O_RDONLY)
    inherited = Path(f"/proc/self/fd/{descriptor}")
    options = {"user": owner.pw_uid, "group": owner.pw_gid, "extra_groups": [], "cwd": "/"}
    try:
        yield _Folder(
            path,
            inherited if inherited.exists() else path,
            owner,
            options | {"pass_fds": [descriptor]},
        )
    finally:
        os.close(descriptor)


async def _create_cluster(
    home: Home, bin_dir: Path, folder: _Folder, password: str, env: dict[str, str]
) -> None:
    """Create the cluster under another name, so that an interrupted start leaves no partial one."""
    draft, password_file = folder.path / "draft", folder.path / "password"
    password_file.write_text(password)
    if folder.owner:
        os.chown(password_file, folder.owner.pw_uid, folder.owner.pw_gid)
    initdb = Child(
        "initdb",
        home,
        [
            bin_dir / "initdb",
            f"--pgdata={folder.reachable / draft.name}",
            f"--pwfile={folder.reachable / password_file.name}",
            *("--username=sooner", "--auth=scram-sha-256", "--encoding=UTF8", "--no-locale"),
        ],
        env=env,
        logged=True,
        before_start=lambda: shutil.rmtree(draft, ignore_errors=True),
        options=folder.process_options,
    )
    try:
        await initdb.start()
        await initdb.finish()
    finally:
        await initdb.stop()
        password_file.unlink()
    draft.rename(folder.path / "data")


async def _accepts(url: str) -> bool:
    with suppress(OSError, asyncpg.PostgresError, asyncpg.InterfaceError):
        await (await asyncpg.connect(url, timeout=10)).close()
        return True
    return False
