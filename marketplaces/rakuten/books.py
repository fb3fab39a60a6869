"""Rakuten Books' search of all goods."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any, Self

import structlog
from pydantic import BaseModel, Field

from domain.monitors import Found, Offer, Turns
from domain.values import Text
from marketplaces.fields import Incidental
from marketplaces.offers import Link, Title
from marketplaces.rakuten.client import RakutenSearch

# From "in stock" to "to be checked with the maker". No code for "sold out" is documented.
_ORDERABLE = ("1", "2", "3", "4", "5", "6")


class _Item(BaseModel):
    # The unused one is empty.
    jan: Text = ""
    isbn: Text = ""
    title: Title
    url: Link = Field(None, alias="itemUrl")
    price: Incidental[int] = Field(None, alias="itemPrice")
    availability: Incidental[Text] = None


class Books(RakutenSearch):
    @property
    def searches(self) -> Self:
        return self

    def normal_code(self, code: str) -> str:
        digits = re.sub(r"[- ]", "", unicodedata.normalize("NFKC", code))
        if not re.fullmatch(r"[0-9]{13}", digits):
            raise ValueError("must be a JAN or an ISBN of 13 digits")
        return digits

    async def look_up(self, turns: Turns, codes: Sequence[str]) -> Found:
        return await self._search(turns, {"isbnjan": codes[0]})

    async def search(self, turns: Turns, words: str, codes: Sequence[str], page: int) -> Found:
        return await self._search(turns, {"keyword": words, "page": page})

    async def _search(self, turns: Turns, query: dict[str, str | int]) -> Found:
        path = f"/services/api/BooksTotal/Search/{self._settings.books_version}"
        # By default a sold-out item is left out, like one that does not exist.
        return await self._ask(turns, path, query | {"outOfStockFlag": 1}, _read)


def _read(payload: Any) -> tuple[str, Offer]:
    item = _Item.model_validate(payload)
    buyable = item.availability in _ORDERABLE
    if not buyable and item.availability:
        structlog.get_logger().info("stock.unknown_state", state=item.availability[:20])
    offer = Offer(title=item.title, url=item.url, price=item.price or None, buyable=buyable)
    return item.jan or item.isbn, offer
