"""Manage the folder where `sooner up` keeps its keys, its servers' data and their addresses."""

import fcntl
import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import platformdirs
import psutil
from pydantic_core import to_json

from domain.errors import Conflict

KEY_NAMES = ("api_key", "secret_key")


def default_folder(kind: Literal["data", "cache"]) -> Path:
    if os.geteuid() == 0:
        # PostgreSQL will run as another user, who cannot see into root's own folder.
        return Path("/var/lib/sooner" if kind == "data" else "/var/cache/sooner")
    find = platformdirs.user_data_path if kind == "data" else platformdirs.user_cache_path
    return find("sooner")


@dataclass(frozen=True)
class Home:
    path: Path

    @contextmanager
    def occupied(self) -> Iterator[None]:
        """Lock the home. The kernel releases the lock when the process ends, however it ends."""
        self.path.mkdir(parents=True, exist_ok=True, mode=0o700)
        with (self.path / "lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise Conflict(f"`sooner up` is already running in {self.path}.") from None
            try:
                yield
            finally:
                (self.path / "running.json").unlink(missing_ok=True)

    def keys(self) -> dict[str, str]:
        return {name: key for name in KEY_NAMES if (key := self.read(name))}

    def secret(self, name: str) -> str:
        """Return the named secret, creating it at first use."""
        if not (value := self.read(name)):
            self._write(name, value := secrets.token_hex(32))
        return value

    def keep(self, name: str, secret: str) -> None:
        self.path.mkdir(parents=True, exist_ok=True, mode=0o700)
        self._write(name, secret)

    def publish(self, settings: dict[str, Any], review: str = "") -> None:
        """Record for other commands where this process's servers are, and what its settings are."""
        self._write("running.json", to_json(settings).decode())
        self._write("review.json", review)
        self.record_process("up", os.getpid())

    def published(self) -> dict[str, Any]:
        return json.loads(self.read("running.json") or "{}") if self.process("up") else {}

    def published_review(self) -> str:
        return self.read("review.json") if self.process("up") else ""

    def record_process(self, name: str, pid: int) -> None:
        with suppress(psutil.NoSuchProcess):
            self._write(f"{name}.pid", f"{pid} {psutil.Process(pid).create_time()}")

    def process(self, name: str) -> psutil.Process | None:
        """Return the recorded process, if alive. Its start time guards against a reused id."""
        with suppress(ValueError, psutil.Error):
            pid, started = self.read(f"{name}.pid").split()
            process = psutil.Process(int(pid))
            same = abs(process.create_time() - float(started)) < 2
            if same and process.status() != psutil.STATUS_ZOMBIE:
                return process
        return None

    def read(self, name: str) -> str:
        with suppress(FileNotFoundError, PermissionError):
            return (self.path / name).read_text().strip()
        return ""

    def _write(self, name: str, text: str) -> None:
        draft = self.path / f"{name}.new"
        draft.touch(mode=0o600)
        with draft.open("w") as file:
            file.write(text + "\n")
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self.path / name)
