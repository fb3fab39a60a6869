"""Find things by what people type, whatever its case, accents and spacing."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable

from domain.orders import Address, Order

_LABEL = re.compile(r"^order(?:\s+(?:no\.?|number|id))?:?(?:\s+|(?=#))(?=\S*\d)", re.IGNORECASE)
_ADDRESS = re.compile(r"^(?:\w+://)?(?:www\.)?([^?#]*?)/*(?:[?#].*)?$")


def folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def order_name(typed: str) -> str:
    """Drop the label that people copy with an order's number, as in "Order no. 1001"."""
    return _LABEL.sub("", typed)


def fitting(typed: str, names: Iterable[str]) -> list[str]:
    """Return the name that was typed, or else those that equal it loosely, or else contain it."""
    by_name, wanted = {name: folded(name) for name in names}, folded(typed)
    if typed in by_name:
        return [typed]
    whole = [name for name, its in by_name.items() if its == wanted]
    return whole or [name for name, its in by_name.items() if wanted in its]


def terms_of(order: Order | None) -> list[int]:
    """Return search terms, hashed to keep buyers' details out of the index. Erasure drops them."""
    if order is None:
        return []
    to = order.ship_to or Address()
    names = [name for name in (to.name, to.company) if name]
    # An American postcode is usually typed without its last four digits.
    postcodes = [to.postal_code, to.postal_code.partition("-")[0]] if to.postal_code else []
    wholes = [*names, to.email or "", *postcodes, *(p.tracking_number for p in order.shipments)]
    words = [word for name in names for word in _words(name)]
    return _hashed([*words, *("".join(_words(whole)) for whole in wholes)])


def ways_to_read(typed: str) -> list[list[int]]:
    """Return the alternative lists of terms. An order matches if it has all of any one list."""
    words = _words(typed)
    readings = {tuple(words), ("".join(words),)} if words else ()
    return sorted(map(_hashed, readings))


def is_address_of(typed: str, shop: str) -> bool:
    """Match a URL of the shop, or of its platform's admin, which uses the shop's first label."""
    if "/" not in typed and not typed.startswith("www."):
        return False
    pasted, own = (_ADDRESS.sub(r"\1", each) for each in (typed, shop))
    label = None if "/" in shop else own.partition(".")[0]
    return f"{pasted}/".startswith(f"{own}/") or label in pasted.split("/")[2:3]


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub("['\u2019]", "", folded(text)))


def _hashed(terms: Iterable[str]) -> list[int]:
    digests = {hashlib.sha256(term.encode()).digest()[:8] for term in terms if term}
    return sorted(int.from_bytes(digest, signed=True) for digest in digests)
