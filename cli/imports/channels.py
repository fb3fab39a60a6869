"""Read channels from CSV."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any

from pydantic import TypeAdapter, ValidationError

from cli.imports.sheet import Columns, File, Row, Sheet, read_sheet
from cli.imports.times import DateOrder, order_shown_by, read_exact_time, read_time
from domain.connections.channels import Channel, ChannelSpec
from domain.errors import InvalidInput
from domain.platforms import Platforms
from domain.polling.tiers import Polling
from domain.values import LONG_AGO, Key

_KEY = TypeAdapter(Key)
# The cut-over decides who ships an order, so its zone is never guessed.
_TIMES: dict[str, Callable[[str, DateOrder | None], datetime]] = {
    "connected_at": read_time,
    "last_order_at": read_time,
    "import_from": read_exact_time,
}
_WORDS = (
    *("platform", "mode", "catalogue", "inventory_sync"),
    *("portfolio_only", "shared_portfolio", "request_fulfillment"),
)
_PAYMENT_METHOD = re.compile(r"\w+")
# How exports and people say that a time is not known.
_NO_TIME = ("null", "none", "n/a", "na", "#n/a", "nan", "nat", "never", "-", "\\n")


def read_channels(
    file: File, platforms: Platforms, dates: DateOrder | None
) -> tuple[Sheet, dict[str, tuple[Row, ChannelSpec]]]:
    secrets = sorted({name for p in platforms.values() for name in p.credential_names})
    fields = [name for name in ChannelSpec.model_fields if name != "credentials"]
    columns = Columns(
        known=["key", *fields, *secrets],
        required=("key",),
        aliases={"channel": "key", "channel_key": "key", "catalog": "catalogue"}
        | {f"credentials_{name}": name for name in secrets},
    )
    sheet = read_sheet(file, columns)
    dates = dates or order_shown_by(
        row.cells.get(name, "") for row in sheet.rows for name in _TIMES
    )

    specs: dict[str, tuple[Row, ChannelSpec]] = {}
    for row in sheet.rows:
        key, spec = _key(row), _spec(row, secrets, dates)
        first, same = specs.setdefault(key, (row, spec))
        if same != spec:
            raise row.fault("key", f"{key!r} is also in row {first.number}, with other values")
    return sheet, specs


def as_new_channels(
    specs: Mapping[str, tuple[Row, ChannelSpec]], platforms: Platforms
) -> Iterator[Channel]:
    """Check each row as a new channel, for a dry run that has no database."""
    for key, (row, spec) in specs.items():
        try:
            platforms.accept_new(spec)
        except InvalidInput as error:
            raise fault_in(row, error) from None
        fields = {"platform", "customer", "mode", "last_order_at"}
        given = spec.model_dump(include=fields, exclude_none=True)
        yield Channel(key=key, connected_at=spec.connected_at or LONG_AGO, **given)


def fault_in(row: Row, error: Exception) -> InvalidInput:
    if isinstance(error, InvalidInput):
        column = (error.field or "").removeprefix("credentials.").partition(".")[0]
        return row.fault(column, error.problem)
    return row.fault(None, str(error))


def calls_per_day(
    fleet: Iterable[Channel], platforms: Platforms, polling: Polling, now: datetime
) -> tuple[Counter[str], dict[str, float]]:
    """Return the polled channels' count by tier, and their daily calls from each budget."""
    tiers: Counter[str] = Counter()
    needs: dict[str, float] = {}
    for channel in fleet:
        source = platforms[channel.platform].order_source
        if source and channel.running:
            tier = channel.tier(polling, now)
            tiers[tier] += 1
            for budget, calls in source.calls_per_day(polling.polls_per_day(tier)).items():
                needs[budget] = needs.get(budget, 0) + calls
    return tiers, needs


def _key(row: Row) -> str:
    try:
        return _KEY.validate_python(row.id("key"))
    except ValidationError as error:
        raise row.fault("key", InvalidInput.of(error).problem) from None


def _spec(row: Row, secrets: list[str], dates: DateOrder | None) -> ChannelSpec:
    row.id("customer")
    values: dict[str, Any] = {}
    for name, text in row.cells.items():
        if name in secrets:
            values.setdefault("credentials", {})[name] = text
        elif name in _TIMES:
            try:
                if text.lower() not in _NO_TIME:
                    values[name] = _TIMES[name](text, dates)
            except ValueError as error:
                raise row.fault(name, str(error)) from None
        elif name == "ship_unpaid":
            methods = _PAYMENT_METHOD.findall(re.sub(r"cash\W+on\W+", "cash_on_", text.lower()))
            values[name] = [method for method in methods if method != "none"]
        elif name == "excluded_skus":
            skus = [sku for part in re.split(r"[,;|\n]", text) if (sku := part.strip())]
            values[name] = [] if text.lower() == "none" else skus
        elif name != "key":
            values[name] = text.lower() if name in _WORDS else text
    try:
        return ChannelSpec(**values)
    except ValidationError as error:
        raise fault_in(row, InvalidInput.of(error)) from None
