import subprocess
import sys
from importlib import import_module

import pytest

# The modules of `db` in the release 0.1.0, each with a name that it had.
RELEASED = dict(
    pair.split(":")
    for pair in """
    accounts:apply admission:Outlook alerts:take_turn bell:ring_on_commit budgets:Standing
    channel_setup:Change channels:from_row cipher:Cipher consents:begin
    credentials:last_submitted database:Lock deliveries:queue detections:Attempt endpoints:put
    erasures:mark events:append feed:sequence funnels:report handovers:begin heartbeats:beat
    history:sellers inbox:take_in inbox_batches:Row lookups:Matches monitors:from_row
    notices:Applied order_rows:lock_or_create orders:Stored patrols:Run plans:current
    poll_requests:visit polls:due_query portfolio:covering prices:blank_expired privacy:meet
    products:store pushes:await_order reconciliations:Step refetches:Wanted refusals:excuse
    reports:revisit retention:prune_once schema:alembic_config sealed:reseal sending:Claim
    statements:among status:Checkup stock_reports:revisits subscriptions:in_turn tallies:add
    turns:SharedTurns waits:report why:explain
    """.split()  # noqa: SIM905
)


@pytest.mark.parametrize(("module", "name"), RELEASED.items())
def test_a_released_module_imports_at_its_old_path(module, name):
    found = import_module(f"db.{module}")

    assert hasattr(found, name)
    assert found is sys.modules[found.__name__]
    assert found.__spec__.name == found.__name__


@pytest.mark.parametrize(
    "program",
    [
        "from db import tallies as old; from db import counters as new; assert old is new",
        "import db.orders; import db.sales.orders; assert db.orders is db.sales.orders",
        "from db.turns import SharedTurns as it; assert it.__module__.endswith('rate_limiter')",
    ],
)
def test_an_old_path_works_as_a_program_s_first_import(program):
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_module_that_never_was_is_still_not_found():
    with pytest.raises(ModuleNotFoundError):
        import_module("db.judging")
