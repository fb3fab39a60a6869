"""Look up offers with Rakuten Ichiba's item search."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, Self

from pydantic import BaseModel, Field

from domain.monitors import Lookup, Offer, RateLimiter
from marketplaces.fields import Incidental
from marketplaces.offers import Link, Title
from marketplaces.rakuten.client import RakutenSearch

_WITH_TAX = Decimal("1.1")


class _Item(BaseModel):
    code: str = Field(alias="itemCode")
    title: Title = Field(alias="itemName")
    url: Link = Field(None, alias="itemUrl")
    price: Incidental[int] = Field(None, alias="itemPrice")
    tax_extra: Incidental[bool] = Field(None, alias="taxFlag")
    availability: int = Field(ge=0, le=1)


class Ichiba(RakutenSearch):
    _version_setting = "ICHIBA_VERSION"

    @property
    def searches(self) -> Self:
        return self

    def normal_code(self, code: str) -> str:
        if not re.fullmatch(r"[\w-]+:[\w.-]+", code, re.ASCII):
            raise ValueError("must be an itemCode from a search result, such as book:21101671")
        shop, _, number = code.partition(":")
        return f"{shop.lower()}:{number}"

    async def look_up(self, limiter: RateLimiter, codes: Sequence[str]) -> Lookup:
        return await self._search(limiter, {"itemCode": codes[0]})

    async def search(
        self, limiter: RateLimiter, words: str, codes: Sequence[str], page: int
    ) -> Lookup:
        shops = {code.partition(":")[0] for code in codes}
        # Other shops' listings would crowd the watched ones out of the page.
        within = {"shopCode": shops.pop()} if len(shops) == 1 else {}
        return await self._search(limiter, {"keyword": words, "page": page, **within})

    async def _search(self, limiter: RateLimiter, query: dict[str, str | int]) -> Lookup:
        path = f"/ichibams/api/IchibaItem/Search/{self._settings.ichiba_version}"
        # By default a sold-out item is left out, like one that does not exist.
        return await self._ask(limiter, path, query | {"availability": 0}, _read)


def _read(payload: Any) -> tuple[str, Offer]:
    item = _Item.model_validate(payload)
    price = item.price and (int(item.price * _WITH_TAX) if item.tax_extra else item.price)
    offer = Offer(
        title=item.title, url=item.url, price=price or None, buyable=item.availability == 1
    )
    return item.code, offer
