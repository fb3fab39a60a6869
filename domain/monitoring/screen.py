"""Check whether a listing is at about the official price.

Prices are compared in yen, with tax and without postage.
"""

from decimal import Decimal
from enum import StrEnum
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from domain.monitoring.titles import Contents, Unit, read_title
from domain.values import Money, Record, Section, Submitted

# In yen. These ranges decide whether an official price is a pack's or a box's.
_PACK_PRICES = (100, 1200)
_BOX_PRICES = (2000, 20_000)

Price = Annotated[Money, Field(gt=0)]


class Verdict(StrEnum):
    FAIR = "fair"
    RESALE = "resale"
    SUSPECT = "suspect"
    UNVERIFIED = "unverified"


class Thresholds(Section):
    fair_up_to: Decimal = Field(
        Decimal("1.2"),
        gt=0,
        description="Above this multiple of the official price, it is `resale`.",
    )
    suspect_below: Decimal = Field(
        Decimal("0.5"), ge=0, description="Below this one, it is `suspect`."
    )

    @model_validator(mode="after")
    def _leave_room(self) -> Self:
        if self.suspect_below >= self.fair_up_to:
            raise ValueError("suspect_below must be less than fair_up_to")
        return self


class OfficialPrice(Submitted):
    official_price: Price | None = None
    official_unit: Literal["pack", "box"] | None = Field(None, description="Inferred if null.")
    packs_per_box: int | None = Field(None, ge=1, le=1000)


class Screening(Record):
    verdict: Verdict
    unit: Unit
    count: int | None
    reason: str


class _CannotCompare(Exception):
    pass


def screen(
    title: str, price: Decimal | None, official: OfficialPrice, thresholds: Thresholds
) -> Screening:
    contents = read_title(title)
    try:
        if not price:
            raise _CannotCompare("The listing shows no price.")
        expected, basis = _official_total(contents, official)
    except _CannotCompare as error:
        verdict, reason = Verdict.UNVERIFIED, str(error)
    else:
        verdict = Verdict.FAIR
        if price > expected * thresholds.fair_up_to:
            verdict = Verdict.RESALE
        elif price < expected * thresholds.suspect_below:
            verdict = Verdict.SUSPECT
        reason = f"{yen(price)} is {price / expected:.2f} times the official {yen(expected)}{basis}"
    return Screening(verdict=verdict, unit=contents.unit, count=contents.count, reason=reason)


def yen(amount: Decimal) -> str:
    return f"{amount:,.0f} yen"


def _official_total(contents: Contents, official: OfficialPrice) -> tuple[Decimal, str]:
    """Return the listing's cost at the official price, and a sentence ending that explains it."""
    if (price := official.official_price) is None:
        raise _CannotCompare("No official price is given.")
    if contents.items and not (official.official_unit or official.packs_per_box):
        return price * contents.items, f" for {contents.items} of the item."
    if contents.count is None:
        raise _CannotCompare(
            f"The title describes {contents.remark}, which cannot be compared."
            if contents.remark
            else "The title does not say whether it is a pack or a box."
        )
    packs = official.packs_per_box or contents.packs_per_box
    unit, inference = (
        (Unit(official.official_unit), "") if official.official_unit else _infer(price, packs)
    )
    total, sold = price * contents.count, contents.unit
    plural = "" if contents.count == 1 else "es" if sold is Unit.BOX else "s"
    basis = f" for {contents.count} {sold}{plural}"
    if sold is Unit.CARTON:
        if not (boxes := contents.boxes_per_carton):
            raise _CannotCompare("The title does not say how many boxes the carton holds.")
        total, sold, basis = total * boxes, Unit.BOX, f"{basis} of {boxes} boxes"
    if sold is not unit:
        if not packs:
            raise _CannotCompare(f"The official price is a {unit}'s, and packs_per_box is unknown.")
        total = total * packs if unit is Unit.PACK else total / packs
        basis += f", at {packs} packs a box"
    return total, f"{basis}.{inference}"


def _infer(price: Decimal, packs: int | None) -> tuple[Unit, str]:
    cheapest, dearest = _PACK_PRICES
    as_pack = cheapest <= price <= dearest
    if packs:
        as_box = cheapest <= price / packs <= dearest
        why = f"over {packs} packs is {yen(price / packs)}, a normal pack, so it is a box's price"
    else:
        as_box, why = _BOX_PRICES[0] <= price <= _BOX_PRICES[1], "is a normal price for a box"
    if as_pack == as_box:
        raise _CannotCompare(f"The official {yen(price)} is not plainly a pack's or a box's price.")
    if as_pack:
        return Unit.PACK, f" {yen(price)} is a normal price for a pack."
    return Unit.BOX, f" {yen(price)} {why}."
