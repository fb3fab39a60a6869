"""Convert a Shopify product or listing to a `ProductCopy`."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field

from domain.connections.channels import Catalogue
from domain.shops.products import Details, Option, ProductCopy, Variant, VariantCopy, Version
from domain.values import Instant, Money, OptionalText, Text
from marketplaces.fields import at
from marketplaces.shopify.shapes import Id, Word

_VARIANTS_IN_A_WEBHOOK = 100


def _split(tags: object) -> object:
    return tags.split(",") if isinstance(tags, str) else tags or ()


class _Variant(BaseModel):
    id: Id
    title: OptionalText = None
    sku: OptionalText = None
    price: Money
    position: int | None = None
    quantity: int | None = at("inventory_quantity", "inventoryQuantity", default=None)
    policy: Word | None = at("inventory_policy", "inventoryPolicy", default=None)
    # A listing gives null here if stock is not counted. A product's webhook does not say.
    counted_by: str | bool | None = at(
        "inventory_management", "inventoryItem.tracked", default=None
    )
    available: bool | None = None


class _Image(BaseModel):
    # A video has no URL, nor has an image that is still being processed.
    url: OptionalText = at("src", "image.url", default=None)


class _Option(BaseModel):
    name: Text
    values: tuple[Text, ...] = ()


class _Product(BaseModel):
    id: Id = at("product_id", "id")
    updated_at: Instant = at("updated_at", "updatedAt")
    title: Text = ""
    description_html: OptionalText = at("body_html", "descriptionHtml", default=None)
    vendor: OptionalText = None
    status: Word | None = None
    tags: Annotated[tuple[Text, ...], BeforeValidator(_split)] = ()
    images: list[_Image] = at("images", "media.nodes", default_factory=list)
    options: list[_Option] = Field(default_factory=list)
    variants: list[_Variant] = at("variants.nodes", "variants", default_factory=list)
    variant_gids: list[Any] | None = None


def read_product(
    payload: Any,
    catalogue: Catalogue,
    observed_at: datetime,
    *,
    listed_at: datetime | None = None,
    fetched: bool = False,
) -> ProductCopy:
    """Convert a product or a listing, or raise ValidationError.

    An update proves that its product was listed when it was changed, and no more: Shopify can
    send one after a removal. A caller who knows better gives `listed_at`.
    """
    product = _Product.model_validate(payload)
    version = Version(product.updated_at, observed_at)
    return ProductCopy(
        platform_product_id=product.id,
        version=version,
        listed_at=listed_at or min(version),
        details=_details(product, catalogue),
        variants=tuple(
            _variant(variant, version, place) for place, variant in enumerate(product.variants, 1)
        ),
        whole=fetched or _has_every_variant(product),
    )


def _details(product: _Product, catalogue: Catalogue) -> Details:
    details = {
        "title": product.title,
        "description_html": product.description_html or "",
        "vendor": product.vendor,
        "tags": tuple(sorted({tag.strip() for tag in product.tags} - {""})),
        "images": tuple(image.url for image in product.images if image.url),
        "options": tuple(Option(name=o.name, values=o.values) for o in product.options),
        "status": product.status,
    }
    # A subscription can have its bodies trimmed.
    given = {name: value for name, value in details.items() if name in product.model_fields_set}
    if catalogue is Catalogue.LISTINGS:
        given["status"] = None
    return Details.model_validate(given)


def _variant(variant: _Variant, version: Version, place: int) -> VariantCopy:
    if "counted_by" in variant.model_fields_set:
        tracked: bool | None = bool(variant.counted_by)
    else:
        tracked = None
    # Until it is known whether its stock is counted, a variant with none is not available.
    in_stock = tracked is False or variant.policy == "continue" or (variant.quantity or 0) > 0
    return VariantCopy(
        variant=Variant(
            platform_variant_id=variant.id,
            title=variant.title or "",
            sku=variant.sku,
            price=variant.price,
            quantity=variant.quantity,
            available=in_stock and variant.available is not False,
        ),
        version=version,
        position=variant.position or place,
        tracked=tracked,
    )


def _has_every_variant(product: _Product) -> bool:
    detailed, named = len(product.variants), len(product.variant_gids or ())
    # Every product has a variant, so a body without one was trimmed.
    if not detailed or named > detailed:
        return False
    return named == detailed or detailed < _VARIANTS_IN_A_WEBHOOK
