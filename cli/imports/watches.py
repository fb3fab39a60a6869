"""Read and load watches from CSV."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from cli.imports.channels import fault_in
from cli.imports.sheet import Columns, File, Row, Sheet, read_sheet
from db.database import Transaction
from db.monitoring import monitors
from domain.errors import InvalidInput
from domain.monitors import StockSources, Watch, accept

_UNITS = {"パック": "pack", "ボックス": "box", "箱": "box", "packs": "pack", "boxes": "box"}
_NOTHING = ("-", "n/a", "nan", "null", "none", "unknown")
# Yen have no fractions, so a mark before three digits can only part the thousands.
_WHOLE_NUMBER = re.compile(r"(\d+|\d{1,3}(?:[,. ']\d{3})+)(?:[.,]0{1,2})?")
_CURRENCY = re.compile(r"[¥\\円]|jpy|yen")

ByMonitor = Mapping[str, list[tuple[Row, Watch]]]


def read_watches(file: File, monitor: str | None) -> tuple[Sheet, ByMonitor]:
    columns = Columns(
        known=["monitor", *Watch.model_fields],
        required=("code",) if monitor else ("monitor", "code"),
        aliases={"monitor_key": "monitor"}
        | dict.fromkeys(("item_code", "itemcode", "jan", "isbn", "asin"), "code"),
    )
    sheet = read_sheet(file, columns)
    by_monitor = defaultdict(list)
    for row in sheet.rows:
        by_monitor[row.id("monitor") or monitor or ""].append((row, _watch(row)))
    return sheet, by_monitor


async def load_watches(
    tx: Transaction, sources: StockSources, by_monitor: ByMonitor, *, replace: bool
) -> int:
    total = 0
    for key, rows in sorted(by_monitor.items()):
        if (monitor := await monitors.find(tx, key, lock=True)) is None:
            raise rows[0][0].fault(
                "monitor", f"there is no monitor {key!r}. Create it by PUT first"
            )
        kept: dict[str, tuple[Row, Watch]] = {}
        for row, given in rows:
            try:
                watch = accept(given, sources[monitor.source])
            except InvalidInput as error:
                raise fault_in(row, error) from None
            first, same = kept.setdefault(watch.code, (row, watch))
            if same != watch:
                raise row.fault("code", f"is also in row {first.number}, with other values")
        await monitors.put_watches(tx, key, [watch for _, watch in kept.values()], replace=replace)
        total += len(kept)
    return total


def _watch(row: Row) -> Watch:
    values: dict[str, Any] = {"code": row.id("code")}
    for name in (name for name in row.cells if name not in ("monitor", "code")):
        text = unicodedata.normalize("NFKC", row.cells[name]).lower()
        if text in _NOTHING:
            values[name] = None
        elif name == "search":
            values[name] = row.cells[name]
        else:
            is_unit = name == "official_unit"
            values[name] = _UNITS.get(text, text) if is_unit else _whole_number(row, name, text)
    try:
        return Watch(**values)
    except ValidationError as error:
        raise fault_in(row, InvalidInput.of(error)) from None


def _whole_number(row: Row, name: str, text: str) -> int:
    if not (number := _WHOLE_NUMBER.fullmatch(_CURRENCY.sub("", text).strip())):
        raise row.fault(name, f"{text[:40]!r} is not a whole number")
    return int(re.sub(r"\D", "", number[1])[:20])
