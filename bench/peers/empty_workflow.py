"""The least that Temporal can be asked to do for a poll: a child workflow with one activity.

Its worker has Sooner's own settings.

python -m bench.peers.empty_workflow ADDRESS CHILDREN
"""

import asyncio
import time
from datetime import timedelta

import typer
import uvloop
from temporalio import activity, workflow

from runtime import process
from runtime.queues import BUSY_POLLERS, new_worker
from scheduling.client import connect
from tests.rig import steer

_QUEUE = "empty"
# Quicker than a tier's 50, whose one page a second would hold these back.
_PAGE_SIZE = 100


class Counting:
    def __init__(self, expected: int) -> None:
        self.left = expected
        self.finished = asyncio.Event()

    @activity.defn
    async def nothing(self) -> None:
        self.left -= 1
        if not self.left:
            self.finished.set()


@workflow.defn
class EmptyChild:
    @workflow.run
    async def run(self) -> None:
        await workflow.execute_activity_method(
            Counting.nothing, start_to_close_timeout=timedelta(minutes=1)
        )


@workflow.defn
class EmptyParent:
    """Starts its children in pages, as a tier does."""

    @workflow.run
    async def run(self, left: int) -> None:
        page = range(max(0, left - _PAGE_SIZE), left)
        await asyncio.gather(*(self._start(number) for number in page))
        if page.start:
            workflow.continue_as_new(page.start)

    async def _start(self, number: int) -> None:
        await workflow.start_child_workflow(
            EmptyChild.run,
            id=f"empty-{number}",
            parent_close_policy=workflow.ParentClosePolicy.ABANDON,
        )


async def print_children_a_second(address: str, children: int) -> None:
    client, counting = await connect(address, lazy=False), Counting(children)
    async with new_worker(
        client,
        _QUEUE,
        BUSY_POLLERS,
        workflows=[EmptyParent, EmptyChild],
        activities=[counting.nothing],
    ):
        began = time.perf_counter()
        await client.start_workflow(EmptyParent.run, children, id="empty", task_queue=_QUEUE)
        await counting.finished.wait()
        seconds = time.perf_counter() - began
        # Or the server would still be closing them during what is measured next.
        await steer.until_closed(client, f"TaskQueue = '{_QUEUE}'")
    print(children / seconds)


def main(address: str, children: int) -> None:
    uvloop.run(process.until_stopped(print_children_a_second(address, children)))


if __name__ == "__main__":
    typer.run(main)
