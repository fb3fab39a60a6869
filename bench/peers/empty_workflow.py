"""The least that Temporal can be asked to do for a poll: a child workflow with one activity.

Its worker has Sooner's own settings. The options each add one thing that a poll has.

python -m bench.peers.empty_workflow ADDRESS CHILDREN [--seconds 0] [--labelled] [--searchable]
"""

import asyncio
import time
from dataclasses import dataclass, replace
from datetime import timedelta

import typer
import uvloop
from temporalio import activity, workflow
from temporalio.common import SearchAttributeKey, SearchAttributePair, TypedSearchAttributes

from activities.polling import PAGE_SIZE
from runtime import pools, process
from runtime.queues import BUSY_POLLERS, new_worker
from scheduling.client import connect
from tests.rig import steer

_QUEUE = "empty"
_ATTRIBUTES = ("SoonerChannel", "SoonerCustomer", "SoonerPlatform")


@dataclass(frozen=True)
class Children:
    left: int
    labelled: bool
    searchable: bool


class Counting:
    def __init__(self, expected: int, seconds: float) -> None:
        self.left, self.seconds = expected, seconds
        self.finished = asyncio.Event()

    @activity.defn
    async def nothing(self) -> None:
        await asyncio.sleep(self.seconds)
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
    async def run(self, children: Children) -> None:
        page = range(max(0, children.left - PAGE_SIZE), children.left)
        await asyncio.gather(*(self._start(f"empty-{number}", children) for number in page))
        if page.start:
            workflow.continue_as_new(replace(children, left=page.start))

    async def _start(self, id_: str, children: Children) -> None:
        keys = map(SearchAttributeKey.for_keyword, _ATTRIBUTES if children.searchable else ())
        await workflow.start_child_workflow(
            EmptyChild.run,
            id=id_,
            static_summary=f"Poll {id_}" if children.labelled else None,
            static_details=f"[Open](http://127.0.0.1/channels/{id_})"
            if children.labelled
            else None,
            search_attributes=TypedSearchAttributes(
                [SearchAttributePair(key, id_) for key in keys]
            ),
            parent_close_policy=workflow.ParentClosePolicy.ABANDON,
        )


async def print_children_a_second(address: str, children: Children, seconds: float) -> None:
    client, counting = await connect(address, lazy=False), Counting(children.left, seconds)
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
        took = time.perf_counter() - began
        # Or the server would still be closing them during what is measured next.
        await steer.until_closed(client, f"TaskQueue = '{_QUEUE}'")
    print(children.left / took)


def main(
    address: str,
    children: int,
    seconds: float = 0,
    labelled: bool = False,
    searchable: bool = False,
) -> None:
    wanted = Children(children, labelled, searchable)
    pools.collect_garbage_seldom()
    uvloop.run(process.until_stopped(print_children_a_second(address, wanted, seconds)))


if __name__ == "__main__":
    typer.run(main)
