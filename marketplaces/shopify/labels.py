"""Build a fulfillment's tracking input, which has one carrier and any number of boxes."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, TypeAdapter

from domain.shipping.records import Shipment, plain
from domain.values import OptionalText
from marketplaces.carriers import Carrier


class Label(BaseModel):
    company: OptionalText = None
    number: OptionalText = None
    url: OptionalText = None


LABELS = TypeAdapter(list[Label])


def label_of(shipment: Shipment, carrier: Carrier, *, alone: bool = True) -> Label:
    """Return a shipment's label. For a lone number of a known carrier, Shopify makes the link."""
    url = shipment.tracking_url if carrier.shopify and alone else carrier.link(shipment)
    return Label(company=carrier.shopify or carrier.name, number=shipment.tracking_number, url=url)


def tracking(
    others: Sequence[Label], shipment: Shipment, carrier: Carrier, replaced: str | None = None
) -> dict[str, Any] | None:
    """Return the input that adds the label, or puts it in another's place, and keeps the rest.

    Return None if a number would then have another carrier's link.
    """
    if all(plain(each.number or "") == replaced for each in others):
        return label_of(shipment, carrier).model_dump(exclude_none=True)
    new = label_of(shipment, carrier, alone=False)
    labels = [new if plain(each.number or "") == replaced else each for each in others]
    labels += [new] * (replaced is None)
    several = {"company": labels[0].company, "numbers": [each.number for each in labels]}
    if all(urls := [each.url for each in labels]):
        return several | {"urls": urls}
    return several if len({each.company for each in labels}) == 1 else None
