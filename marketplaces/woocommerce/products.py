"""Convert a WooCommerce product and its variations to a `ProductCopy`."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

from domain.shops.products import Details, Option, ProductCopy, Variant, VariantCopy, Version
from domain.values import Money, OptionalText, Text
from marketplaces.fields import Incidental, at
from marketplaces.woocommerce.shapes import Entries, Gmt, Id, Maybe, Title


class _Attribute(BaseModel):
    name: Title
    # A product lists every choice in `options`, and a variation has its own in `option`.
    options: Entries[Title] = Field(default_factory=list)
    option: Title = ""
    variation: bool = False


class _Named(BaseModel):
    name: Title


class _Image(BaseModel):
    src: Incidental[OptionalText] = None


class _Buyable(BaseModel):
    """A buyable is a variation, or a product that has none."""

    id: Id
    status: Text
    sku: Maybe[OptionalText] = None
    virtual: Incidental[bool] = None
    # Blank until somebody sets it.
    price: Incidental[Money] = None
    # "parent" where a variation draws on its product's stock.
    manage_stock: bool | Text = False
    stock_quantity: Incidental[int] = None
    stock_status: Text
    attributes: Entries[_Attribute] = Field(default_factory=list)


class ProductPayload(_Buyable):
    type: Text
    parent_id: Id = 0
    modified_at: Gmt | None = at("date_modified_gmt")
    name: Title
    description: Text = ""
    brand: Title | None = at("brands.0.name", default=None)
    tags: Entries[_Named] = Field(default_factory=list)
    images: Entries[_Image] = Field(default_factory=list)
    variations: Entries[Id] = Field(default_factory=list)

    @property
    def varies(self) -> bool:
        """Check for variations, which are separate resources that the product lists by id."""
        return self.type.startswith("variable") or bool(self.variations)

    @property
    def is_variation(self) -> bool:
        return self.type.endswith("variation") and bool(self.parent_id)

    def copy_of(
        self,
        observed_at: datetime,
        variations: Sequence[Any] = (),
        *,
        listed_at: datetime | None = None,
    ) -> ProductCopy:
        """Build a copy, or raise ValidationError.

        Only a fetch gives `listed_at`, since a webhook can be of any age.
        """
        version = Version(self.modified_at or observed_at, observed_at)
        buyables = [_Buyable.model_validate(v) for v in variations] if self.varies else [self]
        return ProductCopy(
            platform_product_id=str(self.id),
            version=version,
            listed_at=listed_at or min(version),
            details=self._details(),
            variants=tuple(
                VariantCopy(
                    variant=self._variant(buyable),
                    version=version,
                    position=position,
                    tracked=bool(buyable.manage_stock),
                    virtual=bool(buyable.virtual),
                )
                for position, buyable in enumerate(buyables, 1)
            ),
            whole=True,
            undated=listed_at is None,
        )

    def _details(self) -> Details:
        return Details(
            title=self.name,
            description_html=self.description,
            vendor=self.brand,
            status=self.status,
            tags=tuple(sorted({tag.name for tag in self.tags})),
            images=tuple(image.src for image in self.images if image.src),
            options=tuple(
                Option(name=a.name, values=tuple(a.options)) for a in self.attributes if a.variation
            ),
        )

    def _variant(self, buyable: _Buyable) -> Variant:
        # A variation that is switched off is `private`.
        offered = buyable.price is not None and (buyable is self or buyable.status == "publish")
        return Variant(
            platform_variant_id=str(buyable.id),
            title=" / ".join(a.option for a in buyable.attributes if a.option) or self.name,
            sku=buyable.sku,
            price=buyable.price,
            quantity=buyable.stock_quantity if buyable.manage_stock else None,
            available=offered and buyable.stock_status != "outofstock",
        )
