"""Read a seller's active listings with the Trading API, which lists every kind."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from domain.connections.tokens import Access
from domain.errors import PlatformUnavailable
from domain.inventory.records import InventoryReason, ShopListing
from marketplaces.ebay import budgets, zeros
from marketplaces.ebay.trading import Trading, number

_PAGE_SIZE = 200
# GetMyeBaySelling lists no more than 25,000, and does not say that it has left any out.
_MAX_PAGES = 125
_FIXED_PRICE = ("FixedPriceItem", "StoresFixedPrice")


async def items(api: Trading, access: Access) -> tuple[list[Element], bool]:
    """Return the listings, and whether they are all. A long list is read from both ends."""
    oldest, is_cut = await _in_order(api, access, "ItemID", {})
    if not is_cut:
        return list(oldest.values()), True
    newest, _ = await _in_order(api, access, "ItemIDDescending", oldest)
    # If the other end shows nothing new, eBay may have cut the list before sorting it.
    is_whole = bool(newest.keys() & oldest.keys() and newest.keys() - oldest.keys())
    return list((oldest | newest).values()), is_whole


async def _in_order(
    api: Trading, access: Access, order: str, until: dict[str, Element]
) -> tuple[dict[str, Element], bool]:
    """Read up to a listing in `until`. Return them by id, and whether eBay may have cut it."""
    found: dict[str, Element] = {}
    for page in range(1, _MAX_PAGES + 1):
        paging = {"EntriesPerPage": _PAGE_SIZE, "PageNumber": page}
        wanted = {"Include": "true", "Sort": order, "Pagination": paging}
        reply = await api.read(access, "GetMyeBaySelling", ActiveList=wanted)
        listed = {
            item.findtext("ItemID", ""): item for item in reply.findall("ActiveList/ItemArray/Item")
        }
        found |= listed
        if page == 1:
            counted = number(reply, "ActiveList/PaginationResult/TotalNumberOfEntries") or 0
            most = _MAX_PAGES * len(listed)
        if is_last := bool(listed.keys() & until.keys()):
            counted = 0
        if is_last or page >= (
            number(reply, "ActiveList/PaginationResult/TotalNumberOfPages") or 0
        ):
            break
    is_cut = bool(found) and len(found) >= most
    if "" in found or (len(found) < counted and not is_cut):
        raise PlatformUnavailable(f"eBay counted {counted:,} listings, and listed {len(found):,}.")
    return found, is_cut


def variations(item: Element, *, has_control: bool) -> Iterator[ShopListing]:
    """Yield the listing's variations, or the listing itself if it has none."""
    listing = ShopListing(
        listing_id=item.findtext("ItemID", ""),
        sku=item.findtext("SKU"),
        title=item.findtext("Title", ""),
        shows=number(item, "QuantityAvailable"),
        budget=budgets.TRADING,
        obstacle=None
        if item.findtext("ListingType") in _FIXED_PRICE
        else InventoryReason.NOT_SETTABLE,
        takes_zero=has_control,
    )
    if not (its_variations := item.findall("Variations/Variation")):
        yield listing
    stocks = [zeros.Stock.of(each) for each in its_variations]
    for place, (each, stock) in enumerate(zip(its_variations, stocks, strict=True), 1):
        sku = each.findtext("SKU") or None
        choices = (value.text or "" for value in each.findall("VariationSpecifics/*/Value"))
        its = {
            # Trading knows a variation by its SKU alone.
            "variation_id": sku or f"#{place}",
            "sku": sku,
            "title": " / ".join((listing.title, *choices)),
            "shows": stock.available,
            "obstacle": listing.obstacle if sku else InventoryReason.NO_SKU,
            "takes_zero": has_control or stock.takes_zero_among(stocks),
            "ref": {zeros.HAS_SOLD: True} if has_control and stock.sold else {},
        }
        yield listing.model_copy(update=its)
