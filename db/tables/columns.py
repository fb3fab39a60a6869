"""Define the column types and helpers that the tables share."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Column,
    DateTime,
    ForeignKey,
    Identity,
    LargeBinary,
    MetaData,
    Text,
)

metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_pkey",
        "fk": "%(table_name)s_%(column_0_name)s_fkey",
        "uq": "%(table_name)s_%(column_0_name)s_key",
    }
)

Instant = DateTime(timezone=True)
# Ids sort bytewise, whatever the server's locale.
Id = Text(collation="C")
Document = JSON(none_as_null=True)


def required(name: str, *args: Any, **options: Any) -> Column[Any]:
    return Column(name, *args, nullable=False, **options)


def sealed(name: str, *, nullable: bool = False) -> Column[bytes]:
    """Define an encrypted column, with the mark by which key rotation finds it."""
    return Column(name, LargeBinary, nullable=nullable, info={"sealed": True})


def serial() -> Column[int]:
    return Column("id", BigInteger, Identity(), primary_key=True)


def channel_key(**options: Any) -> Column[Any]:
    return required("channel", Id, ForeignKey("channels.key"), **options)
