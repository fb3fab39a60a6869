"""Map carrier names, as people type them, to each platform's codes."""

import csv
import re
import unicodedata
from collections.abc import Collection, Mapping
from importlib.resources import files
from urllib.parse import quote

from pydantic import Field

from domain.shipping.records import Shipment
from domain.values import Section

_SPELLINGS = """
    us usa, uk gb, de germany deutschland, fr france, es spain espana, it italy italia, ie ireland,
    nl netherlands, be belgium, at austria, ch switzerland, pl poland polska, pt portugal,
    dk denmark, no norway, se sweden, fi finland, cz czechia, ca canada, mx mexico, br brazil,
    au australia, nz, jp japan, cn china, hk, sg singapore, my malaysia, th thailand,
    ph philippines, vn vietnam, id indonesia
"""
_COUNTRIES = {word: its.split()[0] for its in _SPELLINGS.split(",") for word in its.split()}
# The words with which a service follows its carrier's name.
_SERVICE = re.compile(
    "(?:air|class|day|delivery|domestic|economy|express|first|freight|ground|home|international"
    "|letter|mail|next|overnight|packet|parcel|premium|priority|saver|second|signed|standard"
    r"|tracked|untracked|worldwide|\d(?:st|nd)?)*"
)


class Carrier(Section):
    """A carrier has a code for each platform, or None where the platform has none for it."""

    name: str | None = Field(None, description="The name that buyers see.")
    url: str | None = Field(None, description="The tracking page, with `{number}` in it.")
    ebay: str | None = Field(None, description="eBay's code for it.")
    shopify: str | None = Field(None, description="Shopify's name for it.")
    woocommerce: str | None = Field(None, description="WooCommerce's, if that is not `name`.")
    tiktok: str | None = Field(None, description="TikTok's, if that is not `name`.")
    aliases: str = Field("", description="Other names, with commas between.")

    def link(self, shipment: Shipment) -> str | None:
        if not shipment.number:
            return None
        own = self.url and self.url.replace("{number}", quote(shipment.number, safe=""))
        return shipment.tracking_url or own


def _table() -> list[dict[str, str]]:
    text = files(__package__).joinpath("carriers.csv").read_text()
    return [{k: v for k, v in row.items() if v} for row in csv.DictReader(text.splitlines())]


class Carriers:
    def __init__(self, settings: Mapping[str, Carrier]) -> None:
        """Load the carrier table. A setting adds a carrier, or overrides fields of one."""
        by_name = {_key(row["name"]): row for row in _table()}
        for name, given in settings.items():
            known = by_name.pop(_key(name), {"name": name.replace("_", " ").title()})
            by_name[_key(name)] = known | given.model_dump(exclude_unset=True)
        carriers = {name: Carrier.model_validate(row) for name, row in by_name.items()}
        self._well_known = {
            each.name
            for name, each in carriers.items()
            if each.url or (each.ebay and each.shopify) or name in map(_key, settings)
        }
        self._known = {
            key: carrier
            for name, carrier in carriers.items()
            for spelling in (name, carrier.name or "", *carrier.aliases.split(","))
            for key in (_key(spelling), "".join(_words(spelling)))
            if key
        }

    def of(self, shipment: Shipment) -> Carrier:
        return self.named(shipment.carrier)

    def named(self, typed: str) -> Carrier:
        """Find the carrier by the longest beginning that names one. An unknown one keeps its name.

        A country or a service may follow. Other words may follow only a well-known carrier, since
        "Speedy Couriers" is not Speedy.
        """
        words = _words(typed)
        for count in range(len(words), 0, -1):
            if carrier := self._known.get(_key(" ".join(words[:count]))):
                rest = "".join(word for word in words[count:] if word not in _COUNTRIES)
                if carrier.name in self._well_known or _SERVICE.fullmatch(rest):
                    return carrier
        joined = "".join(words)
        for end in range(len(joined) - 1, 2, -1):
            rest = joined[end:]
            carrier = self._known.get(joined[:end])
            if carrier and (rest in _COUNTRIES or _SERVICE.fullmatch(rest)):
                return carrier
        return Carrier(name=typed)

    def among(self, offered: Collection[str], typed: str, also: str | None = None) -> str | None:
        """Choose the offered name that says the most of what was typed, and nothing beyond it."""
        carrier, words = self.named(typed), _words(typed)
        beginnings = (" ".join(words[:count]) for count in range(len(words), 0, -1))
        names = [
            name for name in beginnings if self.named(name) == carrier or name == " ".join(words)
        ]
        for name in filter(None, (*names, also, carrier.name, *carrier.aliases.split(","))):
            exact = [each for each in offered if _key(each) == _key(name)]
            alike = [each for each in offered if _differ_by_country(each, name)]
            if exact or len(alike) == 1:
                return (exact or alike)[0]
        return None


def _words(name: str) -> list[str]:
    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name))
    return re.findall(r"[^\W\d_]+|\d+", unaccented.casefold())


def _split(name: str) -> tuple[str, str]:
    """Return the name without its spacing, and the country that ends it, if one does."""
    *first, last = _words(name) or [""]
    if first and last in _COUNTRIES:
        return "".join(first), _COUNTRIES[last]
    return "".join((*first, last)), ""


def _key(name: str) -> str:
    return "".join(_split(name))


def _differ_by_country(one: str, other: str) -> bool:
    """Return whether the names are the same, but that one of them adds a country."""
    (name, country), (its_name, its_country) = _split(one), _split(other)
    return name == its_name and not (country and its_country)
