"""A command imports only what it uses."""

import subprocess
import sys

import pytest
from typer.testing import CliRunner

from cli.main import COMMANDS, app

HEAVY = {"fastapi", "httpx", "numpy", "sqlalchemy", "temporalio"}


@pytest.mark.parametrize("command", ["--help", "key"])
def test_a_small_command_loads_no_server_s_libraries(command, tmp_path):
    env = {"SOONER_API_KEY": "the-key-that-is-printed", "SOONER_HOME": str(tmp_path)}
    program = [sys.executable, "-X", "importtime", "-m", "cli", command]

    ran = subprocess.run(program, env=env, cwd=tmp_path, capture_output=True, text=True, check=True)

    imported = {line.rpartition("| ")[2].strip() for line in ran.stderr.splitlines()}
    assert "typer" in imported
    assert imported & HEAVY == set()


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_in_the_help_is_there(name):
    assert f"\n  {name} " in CliRunner().invoke(app, ["--help"]).stdout
    assert f" {name} [OPTIONS]" in CliRunner().invoke(app, [name, "--help"]).stdout
