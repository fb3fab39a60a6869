"""The paths at which released modules of `db` still import."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

# The modules that each folder took from `db` itself. `old>new` is one that was also renamed.
_TAKEN_BY = {
    "db": "sealed>key_rotation tallies>counters",
    "db.connections": (
        "accounts channel_setup channels consents credentials portfolio subscriptions "
        "refusals>token_rejections"
    ),
    "db.intake": "inbox inbox_batches notices",
    "db.monitoring": "detections monitors patrols prices",
    "db.outbox": "deliveries endpoints events feed sending bell>listener handovers>receipts",
    "db.polling": "history plans poll_requests polls pushes admission>quota_selection",
    "db.quotas": "budgets turns>rate_limiter",
    "db.reporting": "alerts funnels heartbeats lookups reports status stock_reports waits why",
    "db.sales": "erasures order_rows orders privacy",
    "db.shops": "products reconciliations refetches",
}
MOVED = {
    f"db.{name.split('>')[0]}": f"{folder}.{name.split('>')[-1]}"
    for folder, names in _TAKEN_BY.items()
    for name in names.split()
}


class OldPaths(MetaPathFinder, Loader):
    """An old path gives the very same module, so that patching either one patches both."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(MOVED[module.__name__])
