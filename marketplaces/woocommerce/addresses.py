"""Read a WooCommerce order's address, with the fields that checkout plugins add."""

import re
from typing import Any

from pydantic import BaseModel, TypeAdapter

from domain.orders import Address
from marketplaces.fields import Incidental, at
from marketplaces.woocommerce.shapes import Typed, WithMeta

# Each is looked for in the address itself, and then among the order's meta.
_PLUGINS_FIELDS = {
    "number": ("number", "house_number", "street_number", "building_number"),
    "suffix": ("house_number_suffix", "house_number_addition"),
    "street": ("street_name",),
    "district": ("neighborhood", "neighbourhood", "district"),
}
_TEXT: TypeAdapter[str | None] = TypeAdapter(Incidental[Typed])


class Postal(BaseModel, extra="allow"):
    first_name: Typed = None
    last_name: Typed = None
    company: Incidental[Typed] = None
    line1: Typed = at("address_1", default=None)
    line2: Typed = at("address_2", default=None)
    city: Typed = None
    state: Typed = None
    postal_code: Typed = at("postcode", default=None)
    country: Typed = None
    phone: Incidental[Typed] = None
    email: Incidental[Typed] = None


def read_address(order: WithMeta, kind: str, postal: Postal, billing: Postal) -> Address | None:
    """Return the address of this `kind`, shipping or billing, or None if it is blank."""
    added = _added_by_plugins(order, kind, postal)
    is_copy = (postal.line1, postal.postal_code) == (billing.line1, billing.postal_code)
    if is_copy and postal.line1 and not any(added.values()):
        # A checkout copies only its own fields from the billing address.
        added = _added_by_plugins(order, "billing", billing)
    number = " ".join(filter(None, (added["number"], added["suffix"]))) or None
    line1 = _street_line(postal.line1, added["street"], added["number"], added["suffix"])
    if not (line1 or postal.city or postal.postal_code):
        return None
    return Address(
        name=" ".join(filter(None, (postal.first_name, postal.last_name))),
        line1=line1,
        house_number=number if _has(line1, number) else None,
        district=added["district"],
        phone=postal.phone or billing.phone,
        email=billing.email,
        **postal.model_dump(
            include={"company", "line2", "city", "state", "postal_code", "country"}
        ),
    )


def has_two_numbers(address: Address | None) -> bool:
    """Detect two house numbers, as when a street is retyped and a plugin keeps the old one."""
    if not (address and address.line1 and address.house_number):
        return False
    street = address.line1.removesuffix(f" {address.house_number}")
    return street != address.line1 and bool(re.search(r"^\d+[a-z]?,? | \d+[a-z]?$", street, re.I))


def _added_by_plugins(order: WithMeta, kind: str, postal: Postal) -> dict[str, str | None]:
    # As in _shipping_number, shipping_number, and the block checkout's _wc_shipping/plugin/number.
    key = re.compile(rf"_?{kind}_(\w+)|_wc_{kind}/[^/]+/([\w-]+)")
    values: dict[str, Any] = {}
    for meta in order.meta_data:
        if meta.value and (match := key.fullmatch(meta.key)):
            values[(match[1] or match[2]).replace("-", "_")] = meta.value
    values |= {name: value for name, value in (postal.model_extra or {}).items() if value}
    return {
        field: next(filter(None, (_TEXT.validate_python(values.get(name)) for name in names)), None)
        for field, names in _PLUGINS_FIELDS.items()
    }


def _street_line(
    line1: str | None, street: str | None, number: str | None, suffix: str | None
) -> str | None:
    if street and line1 and line1 != street:
        # The plugin has put the line together itself, or the shop has corrected it since.
        return line1
    line = line1 or street
    if not (line and number) or _has(line, f"{number} {suffix or ''}"):
        return line
    if suffix and _has(line, number):
        return f"{line} {suffix}"
    return " ".join(filter(None, (line, number, suffix)))


def _has(line: str | None, number: str | None) -> bool:
    """Look for the number at an end or before a comma, since a street's name can have one."""
    wanted, parts = _words(number), (line or "").split(",")
    ends = [_words(line)[: len(wanted)], *(_words(part)[-len(wanted) :] for part in parts)]
    return bool(wanted) and wanted in [*ends, _words(line)[-len(wanted) :]]


def _words(text: str | None) -> list[str]:
    return re.findall(r"\d+|[^\W\d_]+", (text or "").casefold())
