"""Define what Sooner stores about a product, and let it move only forwards.

Every part of a record is the newest of all that was ever offered for it. So the order in which
copies and removals arrive makes no difference to the result, and neither does a repeat.
"""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import StrEnum

from domain.shops.products import (
    Details,
    ProductCopy,
    ProductNews,
    ProductRemoval,
    ProductView,
    Variant,
    VariantCopy,
    VariantStock,
    Version,
    product_key,
)
from domain.values import Record

# No copy that a platform serves is this far behind one that it has sent.
LONGEST_LAG = timedelta(minutes=10)


class ProductRecord(Record):
    details: Details | None = None
    version: Version | None = None
    variants: tuple[VariantCopy, ...] = ()
    # The newest copy that had every variant. A variant last seen before it has been deleted.
    whole_version: Version | None = None
    listed_at: datetime | None = None
    # The tombstone.
    removed_at: datetime | None = None
    seen_at: datetime | None = None
    # When a webhook last moved `version`, by Sooner's own clock.
    told_at: datetime | None = None

    @property
    def live(self) -> bool:
        if self.listed_at is None:
            return False
        return self.removed_at is None or self.listed_at > self.removed_at

    @property
    def shown_variants(self) -> tuple[Variant, ...]:
        return tuple(copy.variant for copy in self.variants)

    def view(self, channel: str, platform_product_id: str) -> ProductView:
        return ProductView(
            key=product_key(channel, platform_product_id),
            channel=channel,
            platform_product_id=platform_product_id,
            updated_at=self.version.modified_at if self.version else None,
            variants=self.shown_variants,
            **vars(self.details or Details()),
        )


class Change(StrEnum):
    ADDED = "products_added"
    CHANGED = "products_changed"
    # Only quantities or availability.
    STOCK = "stock_changed"
    REMOVED = "products_removed"


@dataclass(frozen=True, slots=True)
class Merged:
    record: ProductRecord
    change: Change | None
    # Something newer was known already.
    stale: bool
    # Only the platform knows whether the record is now right.
    needs_refetch: bool


def merge(before: ProductRecord, news: ProductNews, now: datetime, *, fetched: bool) -> Merged:
    if isinstance(news, VariantStock):
        after = _with_stock(before, news)
        return Merged(after, _change(before, after), stale=False, needs_refetch=False)
    outdated = False
    if isinstance(news, ProductRemoval):
        removed_at = max(news.removed_at, before.removed_at or news.removed_at)
        after = before.model_copy(update={"removed_at": removed_at})
        stale, unclear = after.live, False
    elif news.undated and _ties(before, news):
        after, stale, unclear = before, True, True
    else:
        if fetched:
            news = _overruling(before, news)
        after = _with_copy(before, news, None if fetched else now)
        overruled, tied = after.version != news.version, _ties(before, news)
        if fetched and overruled:
            outdated = tied or (_looks_older(before, news) and _differs(before, news))
        stale = overruled or not after.live
        unclear = tied or not (stale or _is_complete(news, after))
    if fetched:
        # It was overruled by a webhook from just before it, which the platform may lag behind.
        needs_refetch = outdated or after.live is isinstance(news, ProductRemoval)
    else:
        needs_refetch = unclear or _outlived_its_removal(after)
    return Merged(after, _change(before, after), stale, needs_refetch)


def _with_stock(record: ProductRecord, stock: VariantStock) -> ProductRecord:
    """Set one quantity, and no version: the platform need not date a change of stock."""

    def stocked(copy: VariantCopy) -> VariantCopy:
        if copy.variant.platform_variant_id != stock.platform_variant_id:
            return copy
        level = {"quantity": stock.quantity, "available": stock.quantity > 0}
        return copy.model_copy(update={"variant": copy.variant.model_copy(update=level)})

    return record.model_copy(update={"variants": tuple(map(stocked, record.variants))})


def _looks_older(record: ProductRecord, copy: ProductCopy) -> bool:
    """Return whether the copy was seen after the record, yet claims an earlier change."""
    known = record.version
    return bool(known and copy.version < known and copy.version.observed_at > known.observed_at)


def _overruling(record: ProductRecord, copy: ProductCopy) -> ProductCopy:
    """Let a fetch made long after the last webhook win, whatever date that webhook bore."""
    settled = record.told_at and copy.version.observed_at > record.told_at + LONGEST_LAG
    if not (record.version and settled and _looks_older(record, copy)):
        return copy
    version = Version(record.version.modified_at, copy.version.observed_at)
    variants = tuple(variant.model_copy(update={"version": version}) for variant in copy.variants)
    return replace(copy, version=version, variants=variants)


def _with_copy(record: ProductRecord, copy: ProductCopy, sent_at: datetime | None) -> ProductRecord:
    newer = record.version is None or copy.version > record.version
    whole_version = record.whole_version
    if copy.whole:
        whole_version = max(copy.version, whole_version or copy.version)
    variants = {held.variant.platform_variant_id: held for held in record.variants}
    for offered in copy.variants:
        id_ = offered.variant.platform_variant_id
        variants[id_] = _newer(variants[id_], offered) if id_ in variants else offered
    remaining = (v for v in variants.values() if not whole_version or v.version >= whole_version)
    observed_at = copy.version.observed_at
    return ProductRecord(
        details=_filled_in(copy.details, record.details) if newer else record.details,
        version=copy.version if newer else record.version,
        variants=tuple(
            sorted(remaining, key=lambda v: (v.position, v.variant.platform_variant_id))
        ),
        whole_version=whole_version,
        listed_at=max(copy.listed_at, record.listed_at or copy.listed_at),
        removed_at=record.removed_at,
        seen_at=max(observed_at, record.seen_at or observed_at),
        told_at=sent_at if newer and sent_at else record.told_at,
    )


def _filled_in(details: Details, known: Details | None) -> Details:
    is_whole = len(details.model_fields_set) == len(Details.model_fields)
    return details if is_whole or known is None else details.over(known)


def _newer(held: VariantCopy, offered: VariantCopy) -> VariantCopy:
    return _informed(offered, held) if offered.version > held.version else held


def _informed(copy: VariantCopy, known: VariantCopy) -> VariantCopy:
    """Fill in whether stock is counted from the known copy, if the new one does not say."""
    if copy.tracked is not None or known.tracked is None:
        return copy
    if known.tracked:
        return copy.model_copy(update={"tracked": True})
    if copy.variant.quantity != known.variant.quantity:
        # Somebody has begun to count it.
        return copy
    variant = copy.variant.model_copy(update={"available": True})
    return copy.model_copy(update={"tracked": False, "variant": variant})


def _ties(record: ProductRecord, copy: ProductCopy) -> bool:
    """Detect two states in one second. A body can be newer than its trigger, so refetch."""
    same_second = record.version and record.version.modified_at == copy.version.modified_at
    return bool(same_second) and _differs(record, copy)


def _differs(record: ProductRecord, copy: ProductCopy) -> bool:
    held = {v.variant.platform_variant_id: v for v in record.variants}
    for offered in copy.variants:
        known = held.get(offered.variant.platform_variant_id)
        if known is None or _informed(offered, known).variant != known.variant:
            return True
    if copy.whole and len(held) != len(copy.variants):
        return True
    return record.details != _filled_in(copy.details, record.details)


def _is_complete(copy: ProductCopy, record: ProductRecord) -> bool:
    """Return False if variants were cut off, or one looks sold out but may not be counted."""
    uncertain = {
        v.variant.platform_variant_id
        for v in copy.variants
        if v.tracked is None and not v.variant.available
    }
    return copy.whole and all(
        v.tracked for v in record.variants if v.variant.platform_variant_id in uncertain
    )


def _outlived_its_removal(record: ProductRecord) -> bool:
    """Detect a copy sent after the removal but changed before it: an echo, or a new listing."""
    if record.live or record.removed_at is None or record.seen_at is None:
        return False
    return record.seen_at > record.removed_at


def _change(before: ProductRecord, after: ProductRecord) -> Change | None:
    if not (before.live and after.live):
        return Change.ADDED if after.live else Change.REMOVED if before.live else None
    if before.details != after.details or _but_for_stock(before) != _but_for_stock(after):
        return Change.CHANGED
    return Change.STOCK if before.shown_variants != after.shown_variants else None


def _but_for_stock(record: ProductRecord) -> list[tuple[object, ...]]:
    return [(v.platform_variant_id, v.title, v.sku, v.price) for v in record.shown_variants]
