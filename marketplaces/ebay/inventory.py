"""Read and set a seller's stock. The Trading API lists every listing, but cannot set them all."""

from collections.abc import AsyncIterator, Iterator, Sequence
from xml.etree.ElementTree import Element

from domain.errors import PlatformUnavailable
from domain.inventory.records import InventoryReason, NewLevels, Result, ShopListing
from domain.platforms import Access
from marketplaces.ebay import budgets, trading
from marketplaces.ebay.offers import Offers
from marketplaces.ebay.settings import EbaySettings
from marketplaces.ebay.trading import Trading, number

_PAGE_SIZE = 200
# GetMyeBaySelling lists no more than 25,000.
_MAX_PAGES = 125
_FIXED_PRICE = ("FixedPriceItem", "StoresFixedPrice")
_UNCHANGED = 21917092
_REASONS = {
    231: InventoryReason.GONE,
    291: InventoryReason.GONE,
    # The listing now belongs to the Inventory API, or it has gained variations.
    21919474: InventoryReason.REPLACED,
    21916583: InventoryReason.REPLACED,
}


class EbayInventory:
    revisions = budgets.REVISIONS

    def __init__(self, api: Trading, offers: Offers, settings: EbaySettings) -> None:
        self._api, self._offers = api, offers
        self.batch_sizes = {budgets.TRADING: 4, budgets.INVENTORY: settings.skus_per_update}
        self.timeout_seconds = settings.timeout_seconds

    async def listings(self, access: Access) -> AsyncIterator[ShopListing]:
        # This comes first, so that a grant without the scope wastes no scarce Trading calls.
        managed = await self._offers.skus(access)
        preferences = await self._api.read(
            access, "GetUserPreferences", ShowOutOfStockControlPreference="true"
        )
        # Without out-of-stock control, a 0 is refused or may end the listing.
        takes_zero = preferences.findtext("OutOfStockControlPreference") == "true"
        for item in await self._active(access):
            for found in _variations(item, takes_zero):
                offers = (
                    await self._offers.by_listing(access, found.sku) if found.sku in managed else {}
                )
                if offer := offers.get(found.listing_id):
                    yield found.model_copy(
                        update={"budget": budgets.INVENTORY, "ref": {"offer": offer}}
                    )
                else:
                    yield found

    async def read(self, access: Access, batch: Sequence[ShopListing]) -> None:
        """Read nothing, since each listing would cost a Trading call."""

    async def write(self, access: Access, batch: NewLevels) -> dict[str, Result]:
        if batch[0][0].budget == budgets.INVENTORY:
            return await self._offers.update(access, batch)
        entries = [
            {"ItemID": found.listing_id, "SKU": found.variation_id, "Quantity": quantity}
            for found, quantity in batch
        ]
        reply = await self._api.call(access, "ReviseInventoryStatus", InventoryStatus=entries)
        if not (results := _results(reply, batch)):
            raise trading.failure(reply)
        return results

    async def _active(self, access: Access) -> list[Element]:
        items: dict[str | None, Element] = {}
        for page in range(1, _MAX_PAGES + 1):
            paging = {"EntriesPerPage": _PAGE_SIZE, "PageNumber": page}
            wanted = {"Include": "true", "Sort": "ItemID", "Pagination": paging}
            reply = await self._api.read(access, "GetMyeBaySelling", ActiveList=wanted)
            items |= {
                item.findtext("ItemID"): item for item in reply.findall("ActiveList/ItemArray/Item")
            }
            if page == 1:
                counted = number(reply, "ActiveList/PaginationResult/TotalNumberOfEntries") or 0
            if page >= (number(reply, "ActiveList/PaginationResult/TotalNumberOfPages") or 0):
                break
        if len(items) < counted or None in items:
            raise PlatformUnavailable(
                f"eBay counted {counted:,} listings, and listed {len(items):,}."
            )
        return list(items.values())


def _variations(item: Element, takes_zero: bool) -> Iterator[ShopListing]:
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
        takes_zero=takes_zero,
    )
    if not (variations := item.findall("Variations/Variation")):
        yield listing
    for place, each in enumerate(variations, 1):
        sku, ever = each.findtext("SKU") or None, number(each, "Quantity")
        choices = (value.text or "" for value in each.findall("VariationSpecifics/*/Value"))
        its = {
            # Trading knows a variation by its SKU alone.
            "variation_id": sku or f"#{place}",
            "sku": sku,
            "title": " / ".join((listing.title, *choices)),
            "shows": ever and max(0, ever - (number(each, "SellingStatus/QuantitySold") or 0)),
            "obstacle": listing.obstacle if sku else InventoryReason.NO_SKU,
        }
        yield listing.model_copy(update=its)


def _results(reply: Element, batch: NewLevels) -> dict[str, Result]:
    """Return each write's result, ignoring the reply's quantities, which include sold units."""
    revised = {
        (each.findtext("ItemID"), each.findtext("SKU")) for each in reply.findall("InventoryStatus")
    }
    results, left = {}, []
    for found, quantity in batch:
        if any(
            id_ == found.listing_id and found.variation_id in (None, sku) for id_, sku in revised
        ):
            results[found.id] = Result(quantity)
        else:
            left.append((found, quantity))
    errors = [e for e in trading.errors(reply) if not e.is_warning or e.code == _UNCHANGED]
    names = {name for found, _ in batch for name in (found.listing_id, found.sku)}
    general = [error for error in errors if not error.about & names]
    for found, quantity in left:
        own = [error for error in errors if _is_about(error, found, names)]
        its = own or general
        codes = sorted({error.code for error in its})
        if codes == [_UNCHANGED]:
            results[found.id] = Result(quantity)
        elif its and not any(error.is_passing for error in its):
            # Wrongly marking a listing as gone would hide one that is still on sale.
            is_certain = len(codes) == 1 and (own or len(left) == 1)
            reason = (
                _REASONS.get(codes[0], InventoryReason.REFUSED)
                if is_certain
                else InventoryReason.REFUSED
            )
            detail = f"eBay gave error {', '.join(map(str, codes))}."
            results[found.id] = Result(
                0 if reason is InventoryReason.GONE else None, reason, detail
            )
    return results


def _is_about(error: trading.Error, found: ShopListing, names: set[str | None]) -> bool:
    named = error.about & names
    return bool(named) and named <= {found.listing_id, found.sku}
