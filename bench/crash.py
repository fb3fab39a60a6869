"""Check the guarantees under load, while parts are killed and stalled.

python -m bench.crash [--seed 1] [--kills 100] [--stalls 12] [--batch-size N] [--broken NAME]

The seed fixes the kills, but not the timing of the processes. Give it the machine to itself: on a
slow one, a frozen worker holds an order up for nearly as long as the check allows.
"""

import asyncio
import shutil
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from bench import measure
from tests.crash import checks
from tests.crash.breaking import BREAKS
from tests.crash.proof import Options, Outcome, prove
from tests.crash.stalls import KINDS

_FAULTS_SHOWN = 5


def main(
    seed: int = Options.seed,
    kills: Annotated[int, typer.Option(min=0)] = Options.kills,
    stalls: Annotated[int, typer.Option(min=0)] = 12,
    stall_kind: Annotated[
        list[str] | None, typer.Option(help=f"Stall only in these ways: {', '.join(KINDS)}.")
    ] = None,
    batch_size: Annotated[int | None, typer.Option(help="Have events sent in batches.")] = None,
    changes_a_second: Annotated[float, typer.Option(min=0.1)] = Options.changes_a_second,
    settle_seconds: float = Options.settle_seconds,
    broken: Annotated[
        list[str] | None, typer.Option(help=f"Break Sooner on purpose: all, {', '.join(BREAKS)}.")
    ] = None,
    keep: Annotated[bool, typer.Option(help="Keep the logs of a run that passes.")] = False,
) -> None:
    """Kill and stall Sooner's parts under load, and check against the stand-ins' ledgers."""
    breaks = list(BREAKS) if broken == ["all"] else broken or []
    if unknown := set(breaks) - BREAKS.keys():
        raise typer.BadParameter(f"{unknown.pop()} is none of {', '.join(BREAKS)}.")
    if unknown := set(stall_kind or ()) - set(KINDS):
        raise typer.BadParameter(f"{unknown.pop()} is none of {', '.join(KINDS)}.")
    options = Options(
        seed,
        kills,
        changes_a_second=changes_a_second,
        settle_seconds=settle_seconds,
        broken=breaks,
        stalls=stalls,
        stall_kinds=stall_kind or KINDS,
        batch_size=batch_size,
    )
    folder, began = Path(tempfile.mkdtemp(prefix="sooner-crash-")), time.monotonic()
    print(f"Seed {seed}, {kills} kills, {stalls} stalls, on {measure.machine()}. Logs: {folder}")
    outcome = asyncio.run(prove(folder, options))
    print(f"It took {(time.monotonic() - began) / 60:.1f} minutes.")
    show(outcome)
    if outcome.faults:
        raise typer.Exit(1)
    if not keep:
        shutil.rmtree(folder)


def show(outcome: Outcome) -> None:
    ledgers, told = outcome.evidence.ledgers, outcome.evidence.told
    imported = told.reports["funnel"]["orders"]["imported"]
    print(f"  orders: {dict(Counter(o.platform for o in ledgers.orders))}, {imported:,} imported")
    print(f"  {len(told.shipments):,} parcels")
    asked = sum(len(history) for order in ledgers.served for history in order.histories)
    print(f"  {len(ledgers.served):,} orders at a service, with {asked:,} requests and answers")
    print(f"  {len(ledgers.stock.sales):,} sales of products that every stockist lists")
    print(f"  {len(ledgers.acknowledged):,} webhooks acknowledged")
    print(f"  {len(ledgers.calls):,} calls to the stand-ins; mishaps: {dict(outcome.mishaps)}")
    repeats = len(ledgers.received) - len({event["id"] for event in ledgers.received})
    print(f"  {len(told.events):,} events, and {repeats:,} repeats at the endpoint")
    print(f"  {told.reports['funnel']['delivered']:,} restocks notified")
    print(f"  checked {outcome.settled_in_seconds:.0f} s after the last of them")
    for check in checks.CHECKS:
        found = outcome.faults.get(check.__name__, [])
        verdict = f"FAILED {len(found):,} times" if found else "held"
        print(f"{check.__name__.replace('_', ' ').capitalize()}: {verdict}")
        for fault in found[:_FAULTS_SHOWN]:
            print(f"  {fault}")


if __name__ == "__main__":
    typer.run(main)
