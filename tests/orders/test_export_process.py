"""`sooner export orders` as a process of its own, with its pool at work."""

import asyncio
import os
import signal
import subprocess
import sys

import psutil
import pytest

from simulator.ebay.orders import Item

# Pages of one order, and a pause before the fourth until a line comes in.
EXPORT = """
import asyncio, sys
from cli import exports, main
from db.sales import order_rows
exports._AT_ONCE, read, pages = 1, order_rows.undecoded, iter(range(100))

async def pausing(*arguments):
    if next(pages) == 3:
        print("paused", file=sys.stderr, flush=True)
        line = asyncio.Event()
        asyncio.get_running_loop().add_reader(0, line.set)
        await line.wait()
    return await read(*arguments)

order_rows.undecoded = pausing
main.main()
"""


@pytest.fixture
async def paused_export(sooner, ebay, tmp_path):
    await sooner.connect()
    for _ in range(5):
        ebay.sell("shop", Item(sku="湯呑"))
    await sooner.poll()
    (folder := tmp_path / "out").mkdir()
    (folder / "signal.py").write_text("print('a script of the user')")
    begun = []

    async def begin(file):
        begun.append(
            export := subprocess.Popen(  # noqa: ASYNC220
                [sys.executable, "-P", "-c", EXPORT, "export", "orders", file],
                cwd=folder,
                env=os.environ | sooner.env | {"PYTHONIOENCODING": "latin-1"},
                start_new_session=True,
                **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
            )
        )
        assert await asyncio.to_thread(export.stderr.readline) == b"paused\n"
        return export

    yield begin
    for export in begun:
        export.kill()
    assert [path.name for path in folder.iterdir()] == ["signal.py"]


async def ending(export, typed=None):
    out, err = await asyncio.to_thread(export.communicate, typed, 60)
    return export.returncode, out.decode(), err.decode()


async def test_its_output_is_utf_8_and_no_script_in_the_folder_is_run(paused_export):
    code, out, err = await ending(await paused_export("-"), b"\n")

    assert (code, out.count("湯呑"), out[:5]) == (0, 5, '"key"')
    assert err == "Wrote 5 orders, in 5 rows.\n"


@pytest.mark.parametrize("signals", [[signal.SIGINT, signal.SIGINT], [signal.SIGTERM]])
async def test_one_that_is_stopped_says_so_and_leaves_nothing(paused_export, signals):
    export = await paused_export("orders.csv")

    for each in signals:
        export.send_signal(each)
        await asyncio.sleep(0.05)
    await asyncio.to_thread(export.wait, 60)

    code, _, err = await ending(export)
    assert (code, err.splitlines()[-1]) == (1, "Error: The export was stopped before its end.")


async def test_a_killed_process_of_the_pool_is_named_in_one_line(paused_export):
    export = await paused_export("orders.csv")

    for child in psutil.Process(export.pid).children():
        if "resource_tracker" not in " ".join(child.cmdline()):
            child.kill()

    code, _, err = await ending(export, b"\n")
    assert (code, err.count("\n"), "was killed" in err) == (1, 1, True)
