"""Run work on the machine's other cores. A pool's processes import this, so it stays light."""

import gc
import os
import signal
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context, parent_process
from threading import Thread


def of_processes(most: int) -> ProcessPoolExecutor:
    """Return a pool whose processes start only when they are needed."""
    # They would otherwise import from the user's folder, where a file may be named signal.py.
    os.environ["PYTHONSAFEPATH"] = "1"
    return ProcessPoolExecutor(min(most, os.cpu_count() or 1), get_context("spawn"), _prepare)


def collect_garbage_seldom() -> None:
    # By default a burst sets off full collections, each a pause of 0.1 s spent on the modules.
    gc.freeze()
    gc.set_threshold(20_000)


def _prepare() -> None:
    # Ctrl-C reaches every process of a command, and is the parent's to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=_end_with_parent, daemon=True).start()
    collect_garbage_seldom()


def _end_with_parent() -> None:
    if parent := parent_process():
        parent.join()
        os._exit(1)
