"""Look up offers with Rakuten Books' search of all goods."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any, Self

import structlog
from pydantic import BaseModel, Field

from domain.monitors import Lookup, Offer, RateLimiter
from domain.values import Text
from marketplaces.fields import Incidental
from marketplaces.offers import Link, Title
from marketplaces.rakuten.client import RakutenSearch

# From "in stock" to "to be checked with the maker". No code for "sold out" is documented.
# Any other code counts as sold out, and is logged.
_ORDERABLE = ("1", "2", "3", "4", "5", "6")


class _Item(BaseModel):
    # An item has one of these two codes, and the other is empty.
    jan: Text = ""
    isbn: Text = ""
    title: Title
    url: Link = Field(None, alias="itemUrl")
    price: Incidental[int] = Field(None, alias="itemPrice")
    availability: Incidental[Text] = None


class _Unstated(Offer):
    """This offer's availability was blank, which by itself says nothing about its stock."""


class Books(RakutenSearch):
    _version_setting = "BOOKS_VERSION"

    @property
    def searches(self) -> Self:
        return self

    def normal_code(self, code: str) -> str:
        digits = re.sub(r"[- ]", "", unicodedata.normalize("NFKC", code))
        if not re.fullmatch(r"[0-9]{13}", digits):
            raise ValueError("must be a JAN or an ISBN of 13 digits")
        return digits

    async def look_up(self, limiter: RateLimiter, codes: Sequence[str]) -> Lookup:
        code = codes[0]
        found = await self._search(limiter, {"isbnjan": code})
        if isinstance(offer := found.offers.get(code), _Unstated):
            # A blank may be how Rakuten says "sold out". Ignoring it would miss the restock.
            found = await self._search(limiter, {"isbnjan": code, "outOfStockFlag": 0})
            if not found.offers:
                return Lookup({code: Offer(**dict(offer))})
        return _stated(found)

    async def search(
        self, limiter: RateLimiter, words: str, codes: Sequence[str], page: int
    ) -> Lookup:
        return _stated(await self._search(limiter, {"keyword": words, "page": page}))

    async def _search(self, limiter: RateLimiter, query: dict[str, str | int]) -> Lookup:
        path = f"/services/api/BooksTotal/Search/{self._settings.books_version}"
        # By default a sold-out item is left out, like one that does not exist.
        return await self._ask(limiter, path, {"outOfStockFlag": 1, **query}, _read)


def _stated(found: Lookup) -> Lookup:
    offers = {code: it for code, it in found.offers.items() if not isinstance(it, _Unstated)}
    return Lookup(offers, found.more)


def _read(payload: Any) -> tuple[str, Offer]:
    item = _Item.model_validate(payload)
    state = (item.availability or "").strip()
    buyable = state in _ORDERABLE
    if state and not buyable:
        structlog.get_logger().info("stock.unknown_state", state=state[:20])
    kind = Offer if state else _Unstated
    offer = kind(title=item.title, url=item.url, price=item.price or None, buyable=buyable)
    return item.jan or item.isbn, offer
