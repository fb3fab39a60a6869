"""Start and stop any Sooner process, and report the error that ends it."""

import asyncio
import signal
import threading
from collections.abc import Awaitable, Callable
from typing import TypeVar

import structlog
import uvloop

from runtime import exits, logs, pools, settings
from runtime.services import Services, open_services

T = TypeVar("T")


def run(job: Callable[[Services], Awaitable[T]], *, supervisor: bool = False) -> T:
    """Run the job. A supervisor starts its own servers, so it ignores a running `sooner up`."""

    async def main() -> T:
        loaded = settings.load(from_running=not supervisor)
        logs.configure(loaded)
        pools.collect_garbage_seldom()
        async with open_services(loaded) as services:
            return await job(services)

    with exits.in_one_line():
        # uvloop cannot start a process as another user.
        return asyncio.run(main()) if supervisor else uvloop.run(main())


async def until_stopped(job: Awaitable[object]) -> bool:
    """Run `job`, and return whether it finished.

    The first SIGTERM or Ctrl-C cancels it, and later ones let it tidy up.
    """
    task = asyncio.ensure_future(job)

    def stop() -> None:
        if not task.cancelling():
            structlog.get_logger().info("process.stopping")
            task.cancel()

    gets_signals = threading.current_thread() is threading.main_thread()
    for signum in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP) if gets_signals else ():
        # Under nohup, a hang-up stays ignored.
        if signum != signal.SIGHUP or signal.getsignal(signum) != signal.SIG_IGN:
            asyncio.get_running_loop().add_signal_handler(signum, stop)
    await asyncio.wait([task])
    if not task.cancelled():
        task.result()
    return not task.cancelled()
