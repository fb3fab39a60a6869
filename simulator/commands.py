"""Parse the commands that change a simulated order by hand. None is part of a platform's API."""

from collections.abc import Collection, Iterable
from decimal import Decimal
from typing import TypeVar

from pydantic import BaseModel, Field, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request

T = TypeVar("T")

CHANGES = ("edit", "refund", "hold", "release", "ship", "cancel")


class Command(BaseModel, extra="forbid"):
    skus: list[str] = Field(alias="sku")
    quantity: int | None = Field(None, ge=0)
    listing_id: str | None = None
    kind: str | None = None
    street: str | None = None
    amount: Decimal | None = Field(None, gt=0, decimal_places=2)
    carrier: str = "UPS"
    tracking_number: str = "1Z999AA10123456784"

    @classmethod
    def of(cls, request: Request, kinds: Collection[str] = ()) -> "Command":
        query = request.query_params
        try:
            command = cls.model_validate({**query, "sku": query.getlist("sku")})
        except ValidationError as error:
            fault = error.errors()[0]
            raise HTTPException(400, f"{fault['loc'][0]}: {fault['msg']}\n") from None
        if command.kind and command.kind not in kinds:
            raise HTTPException(400, f"kind: must be one of {', '.join(kinds)}\n")
        return command

    @property
    def ordered(self) -> list[str]:
        return self.skus or ["MUG-BLUE"]

    @property
    def new_street(self) -> str | None:
        """Return the new street. An edit that names no SKU or street gets a default one."""
        return self.street or (None if self.skus else "7 New Road")

    def chosen(self, lines: Iterable[tuple[str | None, T]]) -> list[T]:
        """Return the lines whose SKUs the command names, or all of them if it names none."""
        named = [line for sku, line in lines if sku in self.skus or not self.skus]
        return found(named or None, "line with that SKU")


def found(thing: T | None, what: str) -> T:
    if thing is None:
        raise HTTPException(404, f"There is no such {what}.\n")
    return thing


def unknown(change: str) -> HTTPException:
    return HTTPException(404, f"{change!r} is not one of {', '.join(CHANGES)}.\n")
