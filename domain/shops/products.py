"""Describe a product as its platform reports it, in the same shape for every platform."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from pydantic import Field

from domain.values import Fetched, Money, Record


class Version(NamedTuple):
    """A version breaks ties by the time of its webhook or fetch, as platforms count in seconds."""

    modified_at: datetime
    observed_at: datetime


class Option(Record):
    name: str
    values: tuple[str, ...]


class Details(Fetched):
    title: str = ""
    description_html: str = ""
    vendor: str | None = None
    status: str | None = Field(
        None, description="The platform's word, such as draft. A listing has none."
    )
    tags: tuple[str, ...] = ()
    images: tuple[str, ...] = ()
    options: tuple[Option, ...] = ()


class Variant(Record):
    platform_variant_id: str
    title: str
    sku: str | None
    price: Money | None
    quantity: int | None
    available: bool = Field(description="It can be bought. Untracked stock is available.")


class VariantCopy(Record):
    variant: Variant
    version: Version
    position: int
    # Whether its stock is counted. None if the copy does not say, which `available` reads as yes.
    tracked: bool | None
    # It needs no shipping. Set only for a platform whose orders do not say so.
    virtual: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class ProductCopy:
    platform_product_id: str
    version: Version
    # The latest time at which this copy proves that the product was in the catalogue.
    listed_at: datetime
    details: Details
    variants: tuple[VariantCopy, ...]
    # False if the platform may have cut the list of variants short.
    whole: bool
    # The copy may be from any time before it was observed, so that time breaks no tie.
    undated: bool = False


@dataclass(frozen=True, slots=True)
class ProductRemoval:
    platform_product_id: str
    removed_at: datetime


@dataclass(frozen=True, slots=True)
class VariantStock:
    """A variant has the quantity that Sooner itself has just set."""

    platform_product_id: str
    platform_variant_id: str
    quantity: int


ProductNews = ProductCopy | ProductRemoval | VariantStock


class ProductView(Details):
    key: str
    channel: str
    platform_product_id: str
    updated_at: datetime | None = Field(None, description="By the platform's clock.")
    variants: tuple[Variant, ...] = ()


def product_key(channel: str, platform_product_id: str) -> str:
    return f"product:{channel}:{platform_product_id}"
