import pytest

from domain.connections.portfolio import BadItem, Portfolio, PortfolioItem, distinct
from domain.orders import Line

PORTFOLIO = Portfolio(
    PortfolioItem(product=product, sku=sku, listing_id=listing)
    for product, sku, listing in [
        ("red shirt", "SHIRT-R", "100"),
        ("blue shirt", "SHIRT-B", "100"),
        ("mug", "MUG", "200"),
        ("lamp", None, "300"),
        ("old kettle", "KETTLE", "400"),
        ("new kettle", "KETTLE", "500"),
        ("pen", "PEN", None),
    ]
)


@pytest.mark.parametrize(
    ("sku", "listing", "variation", "product"),
    [
        pytest.param("SHIRT-B", "100", "2", "blue shirt", id="variations share a listing"),
        pytest.param("MUG", "999", None, "mug", id="relisted under a new id"),
        pytest.param("MUG", "300", None, "mug", id="the SKU wins over the listing"),
        pytest.param(" MUG ", "999", None, "mug", id="stray spaces in the SKU"),
        pytest.param(None, "200", None, "mug", id="no SKU on the line"),
        pytest.param("RENAMED", "200", None, "mug", id="the seller changed the SKU"),
        pytest.param("ANY", "300", "7", "lamp", id="an item without a SKU takes the whole listing"),
        pytest.param("KETTLE", "500", None, "new kettle", id="the listing settles a shared SKU"),
        pytest.param("KETTLE", "999", None, None, id="a shared SKU on another listing"),
        pytest.param("SHIRT-G", "100", "3", None, id="a variation that is not ours"),
        pytest.param("MUG-XL", "200", "2", None, id="a variation beside our only one"),
        pytest.param(None, "100", "1", None, id="two variations fit"),
        pytest.param(None, "200", "2", None, id="a variation without a SKU beside our only one"),
        pytest.param(None, None, None, None, id="nothing to match by"),
    ],
)
def test_a_line_is_matched_by_sku_then_listing(sku, listing, variation, product):
    assert PORTFOLIO.match(line(sku, listing, variation)).product == product


def line(sku, listing=None, variation=None, **more):
    ids = {"sku": sku, "listing_id": listing, "variation_id": variation}
    return Line(line_id="1", title="", quantity=1, quantity_to_ship=1, unit_price=1, **ids, **more)


def test_a_listings_only_variation_has_no_sibling_to_be_taken_for():
    assert PORTFOLIO.match(line(None, "200", "2", sole_variation=True)).product == "mug"


def test_the_shared_portfolio_is_matched_only_where_the_channels_own_has_no_fit():
    own = [PortfolioItem(product=name, sku="MUG", listing_id=name) for name in ("a", "b")]
    shared = [PortfolioItem(product=f"shared {sku}", sku=sku) for sku in ("MUG", "JUG")]
    portfolio = Portfolio(own, shared)

    assert portfolio.match(line("MUG", "a")).product == "a"
    assert portfolio.match(line("MUG", "c")).products == ("a", "b")
    assert portfolio.match(line(" JUG", "c")).product == "shared JUG"
    assert portfolio.match(line(None, "c")).product is None


def test_two_products_cannot_be_the_same_listing():
    mug, cup = (PortfolioItem(product=name, sku="MUG") for name in ("mug", "cup"))

    assert distinct([mug, mug]) == [mug]
    with pytest.raises(BadItem, match="'mug' and 'cup'"):
        distinct([mug, cup])
