"""Suggest the products that an unmatched listing or order line is likely to be."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable

from domain.reporting.searching import folded

_MOST = 3
# A product is suggested only if it scores at least this share of the best one.
_NEAR_BEST = 0.5
_SHORTEST_PART = 4
# A word of more products than this tells none of them apart.
_COMMONEST = 1000


def words_of(*texts: str | None) -> set[str]:
    """Return the words and the numbers, so that MUG12 and mug-12 have the same."""
    return {word for text in texts for word in re.findall(r"[^\W\d_]+|\d+", folded(text or ""))}


class Suggester:
    def __init__(self, known: Iterable[tuple[str, str | None, str | None]]) -> None:
        """Index products, each given with a SKU and a title. One may come several times."""
        self._by_code: dict[str, set[str]] = defaultdict(set)
        self._by_word: dict[str, set[str]] = defaultdict(set)
        self._words: dict[str, set[str]] = defaultdict(set)
        for product, sku, title in known:
            for code in filter(None, map(_squashed, (product, sku))):
                self._by_code[code].add(product)
            self._words[product] |= words_of(product, sku, title)
        for product, words in self._words.items():
            for word in words:
                self._by_word[word].add(product)

    def likely(self, sku: str | None, title: str | None) -> list[str]:
        """Return the best few, or none if nothing resembles it. A like SKU beats any title."""
        if same := self._by_code.get(code := _squashed(sku)):
            return sorted(same)[:_MOST]
        scores: dict[str, float] = defaultdict(float)
        for word in words_of(sku, title):
            having = self._by_word.get(word, ())
            # A rare word says more, and so does a match with much of a product's name.
            rarity = math.log(1 + len(self._words) / max(1, len(having)))
            for product in having if len(having) <= _COMMONEST else ():
                scores[product] += rarity / math.sqrt(len(self._words[product]))
        best = max(scores.values(), default=1)
        # Resellers often put letters of their own before or after the wholesaler's SKU.
        parts = (p for n in range(_SHORTEST_PART, len(code)) for p in (code[:n], code[-n:]))
        for product in {product for part in parts for product in self._by_code.get(part, ())}:
            scores[product] += best
        ranked = sorted(scores, key=lambda product: (-scores[product], product))[:_MOST]
        return [each for each in ranked if scores[each] >= _NEAR_BEST * scores[ranked[0]]]


def _squashed(code: str | None) -> str:
    return re.sub(r"[\W_]", "", folded((code or "")[:200]))
