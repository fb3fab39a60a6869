"""Read an order's recipient. TikTok has no city or state field, and masks what it withholds."""

import re

from pydantic import BaseModel, Field

from domain.orders import Address
from domain.values import OptionalText, Text
from marketplaces.fields import Incidental, Incidentals

# Masks are not documented, so two asterisks together, or one within a word, count as a mask.
# A lone asterisk may be the buyer's own, as in "Flat 2 * rear door".
_MASK = re.compile(r"\*\*|\w\*\w")
# The levels' numbers differ from country to country, so they are matched by name.
_PARTS = {
    "state": ("state", "province", "prefecture", "federal district"),
    "county": ("county",),
    "city": ("city", "town", "municipality", "regency"),
    "district": ("district", "ward", "barangay", "neighbo"),
}


class _Area(BaseModel):
    address_level: Text = ""
    address_level_name: Text = ""
    address_name: Text

    @property
    def part(self) -> str | None:
        name = self.address_level_name.lower()
        return next((part for part, words in _PARTS.items() if any(w in name for w in words)), None)


class Recipient(BaseModel):
    name: OptionalText = None
    phone_number: Incidental[OptionalText] = None
    address_line1: OptionalText = None
    address_line2: OptionalText = None
    address_line3: OptionalText = None
    address_line4: OptionalText = None
    address_detail: Incidental[OptionalText] = None
    post_town: OptionalText = None
    postal_code: OptionalText = None
    region_code: OptionalText = None
    district_info: Incidentals[_Area] = Field(default_factory=list)


def read_address(to: Recipient | None, email: str | None) -> Address | None:
    """Return the address, or None if it is withheld: left out, blank or masked."""
    if to is None:
        return None
    street = [
        line
        for line in (to.address_line1, to.address_line2, to.address_line3, to.address_line4)
        if line
    ]
    line1, *rest = street or [to.address_detail or ""]
    areas = _areas(to)
    if not line1 or any(
        _MASK.search(text or "")
        for text in (to.name, line1, *rest, to.postal_code, *areas.values())
    ):
        return None
    return Address(
        name=to.name,
        line1=line1,
        line2=", ".join(rest),
        city=to.post_town or areas.get("city"),
        county=areas.get("county"),
        state=areas.get("state"),
        district=areas.get("district"),
        postal_code=to.postal_code,
        country=to.region_code,
        phone=None if _MASK.search(to.phone_number or "") else to.phone_number,
        email=email,
    )


def _areas(to: Recipient) -> dict[str, str]:
    levels = sorted(to.district_info, key=lambda area: area.address_level)
    within = [area for area in levels if area.address_level != "L0" and area.address_name]
    taken: dict[str, _Area] = {}
    for area in within:
        if area.part and area.part != "district":
            taken.setdefault(area.part, area)
    if to.post_town and "city" in taken and taken["city"].address_name != to.post_town:
        del taken["city"]
    # Every other level must still reach the label, also one whose name is not known here.
    rest = [a for a in within if a not in taken.values() and not _is_country(a)]
    unnamed = [area for area in rest if not area.part]
    if unnamed and unnamed[0].address_level == "L1" and len(within) > 1 and "state" not in taken:
        taken["state"] = unnamed.pop(0)
    if unnamed and not to.post_town and "city" not in taken:
        taken["city"] = unnamed.pop(0)
    finer = [area.address_name for area in rest if area not in taken.values()]
    found = {part: area.address_name for part, area in taken.items()}
    return found | ({"district": ", ".join(finer)} if finer else {})


def _is_country(area: _Area) -> bool:
    return "country" in area.address_level_name.lower()
