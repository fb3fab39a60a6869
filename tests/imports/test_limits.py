"""Files past a limit are refused by a process that has little memory and time."""

import resource
import subprocess
import sys

import pytest

READ = """
import sys
from pathlib import Path
from cli.imports.portfolio import read_portfolios
from cli.imports.sheet import File
from domain.errors import InvalidInput
try:
    read_portfolios(File(Path("/dev/stdin")))
except InvalidInput as error:
    print(error)
"""
HEADER = b"channel,product,sku\n"
MB = 2**20


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (1024 * MB, 1024 * MB))
    resource.setrlimit(resource.RLIMIT_CPU, (45, 45))


def refusal(*parts):
    """Pipe in each piece that many times, for as long as the reader takes any."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([sys.executable, "-c", READ], preexec_fn=cap, **pipes) as reader:
        try:
            for piece, times in parts:
                for _ in range(times):
                    reader.stdin.write(piece)
        except BrokenPipeError:
            pass
        said = reader.communicate()[0].decode()
    assert reader.returncode == 0
    return said


@pytest.mark.parametrize(
    ("parts", "said"),
    [
        ([(HEADER, 1), (b"shop,mug,MUG-01\n" * 2**16, 171)], "limit of 1,048,576 lines"),
        ([(HEADER, 1), (b"shop,mug,MUG-01\n" * 2**16, 2048)], "limit of 200 MB"),
        ([(b"heading," * 2**17, 50)], "Line 1: has 52,428,800 characters"),
        ([(b"h," * 400_000, 1)], "400,000 columns, and the limit is 2,000"),
        ([(HEADER + b"shop,mug,", 1), (b"x" * MB, 100)], "Line 2: has 104,857,609 characters"),
        (
            [(HEADER + b'shop,mug,"', 1), ((b"x" * 1023 + b"\n") * 1024, 100)],
            "Row 2: has a cell of over 1,000,000 characters",
        ),
        (
            [(HEADER[:-1] + b",note" * 997 + b"\n", 1), (b"ab," * 999 + b"ab\n", 60_000)],
            "limit of 10,000,000 filled cells",
        ),
    ],
    ids=["lines", "pipe", "long header", "wide header", "cell", "quoted cell", "cells"],
)
def test_the_refusal_names_the_limit(parts, said):
    assert said in refusal(*parts)
