"""Map carrier names, as people type them, to each platform's codes."""

import csv
import re
from collections.abc import Mapping
from importlib.resources import files
from urllib.parse import quote

from domain.shipping.records import Shipment
from domain.values import Section


class Carrier(Section):
    """A carrier has a code for each platform, or None where the platform has none for it."""

    name: str | None = None
    # The tracking page's URL, with {number} in it.
    url: str | None = None
    ebay: str | None = None
    shopify: str | None = None
    # What WooCommerce's core fulfillments show the buyer, where that is not `name`.
    woocommerce: str | None = None
    # Its name among the carriers that an order allows, where that is not `name`.
    tiktok: str | None = None
    # Other names for it, with commas between.
    aliases: str = ""

    def link(self, shipment: Shipment) -> str | None:
        own = self.url and self.url.replace("{number}", quote(shipment.number, safe=""))
        return shipment.tracking_url or own


def _table() -> list[dict[str, str]]:
    text = files(__package__).joinpath("carriers.csv").read_text()
    return [{k: v for k, v in row.items() if v} for row in csv.DictReader(text.splitlines())]


class Carriers:
    def __init__(self, settings: Mapping[str, Carrier]) -> None:
        """Load the carrier table. A setting adds a carrier, or overrides fields of one."""
        by_name = {_joined(row["name"]): row for row in _table()}
        for name, given in settings.items():
            known = by_name.pop(_joined(name), {"name": name.replace("_", " ").title()})
            by_name[_joined(name)] = known | given.model_dump(exclude_unset=True)
        carriers = {name: Carrier.model_validate(row) for name, row in by_name.items()}
        self._known = {
            _joined(alias): carrier
            for name, carrier in carriers.items()
            for alias in (name, carrier.name or "", *carrier.aliases.split(","))
        }

    def of(self, shipment: Shipment) -> Carrier:
        return self.named(shipment.carrier)

    def named(self, typed: str) -> Carrier:
        """Find the carrier by the most leading words that match, as a service may follow."""
        words = re.findall(r"[^\W\d_]+|\d+", typed)
        names = (_joined("".join(words[:count])) for count in range(len(words), 0, -1))
        return next(filter(None, map(self._known.get, names)), Carrier(name=typed))


def _joined(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()
