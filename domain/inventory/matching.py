from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from domain.inventory.records import Found
from domain.orders import Line
from domain.portfolio import Portfolio
from domain.searching import folded


@dataclass(frozen=True, slots=True)
class Match:
    product: str
    ambiguous: bool = False


def match(listings: Sequence[Found], portfolio: Portfolio) -> dict[str, Match]:
    """By id, those that are ours: as an order for each would be matched, but never on a guess."""
    same_sku: dict[str, list[Found]] = defaultdict(list)
    for each in listings:
        same_sku[(each.sku or "").strip()].append(each)
    matches = {}
    for sku, alike in same_sku.items():
        unlike = bool(sku) and len({" ".join(folded(each.title).split()) for each in alike}) > 1
        in_listing = Counter(each.listing_id for each in alike)
        for each in alike:
            if fitting := portfolio.fitting(_as_line(each)):
                named = portfolio.skus_named(each.listing_id)
                is_named = None in named or (sku in named and in_listing[each.listing_id] == 1)
                matches[each.id] = Match(
                    min(fitting), len(fitting) > 1 or (unlike and not is_named)
                )
    return matches


def _as_line(found: Found) -> Line:
    return Line.model_construct(
        **found.model_dump(include={"sku", "listing_id", "variation_id", "sole_variation"})
    )
