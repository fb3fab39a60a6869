"""What Temporal spends on a poll beyond an empty child workflow, one addition at a time.

python -m bench.poll_costs [--children 600] [--rounds 5]
"""

import statistics
from collections import defaultdict

import typer
import uvloop

from bench import measure, polls
from cli.sandbox import sandbox
from simulator.stand_ins import StandIns

# A poll in `bench.polls` makes two calls of 0.8 s.
ADDITIONS = ("--seconds=1.6", "--labelled", "--searchable")


async def run(children: int, rounds: int) -> None:
    print(f"{children:,} children at a time, on {measure.machine()}")
    costs = defaultdict(list)
    async with sandbox(StandIns(), {}) as running:
        for _ in range(rounds):
            for options in ((), *zip(ADDITIONS, strict=True), ADDITIONS):
                _, seconds = await polls.empty_children(running, children, *options)
                costs[" ".join(options) or "nothing added"].append(1000 * seconds)
    for added, its in costs.items():
        print(f"  {added}: {statistics.median(its):.0f} ms ({min(its):.0f} to {max(its):.0f})")


def main(children: int = 600, rounds: int = 5) -> None:
    uvloop.run(run(children, rounds))


if __name__ == "__main__":
    typer.run(main)
