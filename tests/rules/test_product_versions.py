from datetime import UTC, datetime, timedelta
from functools import reduce

from hypothesis import given, settings
from hypothesis import strategies as st

from domain.shops.product_records import ProductRecord, merge
from domain.shops.products import (
    Details,
    ProductCopy,
    ProductRemoval,
    Variant,
    VariantCopy,
    Version,
)

START = datetime(2026, 1, 1, tzinfo=UTC)


@st.composite
def news(draw):
    """Copies and removals of one product, no two of them sent at the same instant."""
    drawn = []
    for tenths in draw(st.lists(st.integers(0, 60), min_size=1, max_size=7, unique=True)):
        sent = START + timedelta(seconds=tenths / 10)
        if draw(st.integers(0, 3)) == 0:
            drawn.append(ProductRemoval("1", sent))
            continue
        version = Version(START + timedelta(seconds=draw(st.integers(0, tenths // 10))), sent)
        variants = [
            VariantCopy(
                variant=Variant(
                    platform_variant_id=id_,
                    title="",
                    sku=None,
                    price=1,
                    quantity=tenths,
                    available=True,
                ),
                version=version,
                position=place,
                tracked=True,
            )
            for place, id_ in enumerate(draw(st.lists(st.sampled_from("abcd"), unique=True)))
        ]
        drawn.append(
            ProductCopy(
                platform_product_id="1",
                version=version,
                listed_at=draw(st.sampled_from(version)),
                details=Details(title=str(tenths)),
                variants=tuple(variants),
                whole=draw(st.booleans()),
            )
        )
    return drawn


def merged(items):
    return reduce(
        lambda r, item: merge(r, item, START, fetched=False).record, items, ProductRecord()
    )


@settings(max_examples=200)
@given(news(), st.randoms())
def test_order_and_repeats_make_no_difference(items, chance):
    shuffled = items + chance.choices(items, k=3)
    chance.shuffle(shuffled)

    assert merged(shuffled) == merged(items)


@given(news())
def test_the_newest_copy_is_what_is_shown(items):
    copies = [item for item in items if isinstance(item, ProductCopy)]
    newest = max(copies, key=lambda copy: copy.version, default=None)
    record = merged(items)

    assert record.details == (newest and newest.details)
    if newest:
        assert set(newest.variants) <= set(record.variants)
        assert not newest.whole or newest.variants == record.variants
