"""Build the parts of SQL statements that several subjects share."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from sqlalchemy import (
    JSON,
    Column,
    ColumnElement,
    Double,
    Table,
    TableValuedAlias,
    Update,
    any_,
    bindparam,
    cast,
    func,
    literal,
    select,
    tuple_,
    update,
)
from sqlalchemy.dialects.postgresql import ARRAY, Insert, insert

T = TypeVar("T")


def among(column: Column[Any], values: Iterable[Any]) -> ColumnElement[bool]:
    """Match like IN, but with one prepared statement for any number of values."""
    return column == any_(literal(list(values), ARRAY(column.type)))


def among_rows(
    columns: Sequence[Column[Any]], rows: Iterable[Sequence[Any]]
) -> ColumnElement[bool]:
    """Match like `among`, on several columns at once."""
    values = list(zip(*rows, strict=True)) or [()] * len(columns)
    arrays = (literal(list(its), ARRAY(c.type)) for c, its in zip(columns, values, strict=True))
    wanted = func.unnest(*arrays).table_valued(*(c.name for c in columns)).render_derived()
    return tuple_(*columns).in_(select(wanted))


def searchable(names: Iterable[str | None]) -> set[str]:
    """Leave out empty names, and those with a NUL, which PostgreSQL would refuse to look for."""
    return {name for name in names if name and "\0" not in name}


def in_seconds(time: ColumnElement[Any]) -> ColumnElement[float]:
    """Convert an interval to seconds, or an instant to Unix time."""
    return func.date_part("epoch", time, type_=Double)


def filters(table: Table, equal: Mapping[str, object]) -> list[ColumnElement[bool]]:
    """Match each named column to its value, or to any in a list. None matches everything."""
    return [_is(table.c[name], value) for name, value in equal.items() if value is not None]


def _is(column: Column[Any], value: object) -> ColumnElement[bool]:
    if not isinstance(value, list):
        return column == value
    # Only with a plain equality can an index give the rows in order.
    return column == value[0] if len(value) == 1 else among(column, value)


def unnested(table: Table, *names: str) -> TableValuedAlias:
    """Read rows from one array for each column (see `as_arrays`), so all take one round trip."""
    types = (JSON if isinstance(table.c[n].type, ARRAY) else table.c[n].type for n in names)
    arrays = [
        bindparam(f"all_{name}", type_=ARRAY(type_, dimensions=1))
        for name, type_ in zip(names, types, strict=True)
    ]
    return func.unnest(*arrays).table_valued(*names).render_derived()


def update_unnested(table: Table, *names: str) -> Update:
    """Set these columns of the rows that the primary key names, which is among them."""
    given = unnested(table, *names).c
    keys = table.primary_key.columns
    values = {name: _as_column(given[name], table.c[name]) for name in names if name not in keys}
    return update(table).where(*(key == given[key.name] for key in keys)).values(values)


def _as_column(value: ColumnElement[Any], column: Column[Any]) -> ColumnElement[Any]:
    if not isinstance(column.type, ARRAY):
        return value
    # It has travelled as JSON, since PostgreSQL has no arrays of arrays.
    items = select(func.json_array_elements_text(value)).correlate_except(None).scalar_subquery()
    return cast(func.array(items), column.type)


def insert_unnested(table: Table, *names: str) -> Insert:
    return insert(table).from_select(names, select(unnested(table, *names)))


def as_arrays(rows: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    return {f"all_{name}": [row[name] for row in rows] for name in rows[0]}


def upsert(table: Table, statement: Insert | None = None) -> Insert:
    """Insert rows, replacing those that have the same primary key."""
    statement = insert(table) if statement is None else statement
    return statement.on_conflict_do_update(
        index_elements=table.primary_key,
        set_={c.name: statement.excluded[c.name] for c in table.columns if not c.primary_key},
    )


def batches(items: Sequence[T], size: int = 500) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))
