"""Read and set a seller's stock. The Trading API lists every listing, but cannot set them all."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from functools import partial
from xml.etree.ElementTree import Element

from domain.connections.tokens import Access
from domain.errors import EndlessList, OverBudget, QuotaSpent
from domain.inventory.records import InventoryReason, NewLevels, Result, ShopListing
from marketplaces.ebay import active_list, budgets, trading, zeros
from marketplaces.ebay.offers import Offers
from marketplaces.ebay.settings import EbaySettings
from marketplaces.ebay.trading import Trading
from marketplaces.quoting import quoted
from marketplaces.second_tries import with_second_try

_UNCHANGED = 21917092
_SELLING_LIMIT = 21919188
_REASONS = {
    **dict.fromkeys((231, 291, 21916750), InventoryReason.GONE),
    # It cannot be accessed, has moved to the Inventory API, or has gained or lost variations.
    **dict.fromkeys((17, 21919474, 21916583, 21916799), InventoryReason.REPLACED),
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
        has_control = await self._api.has_out_of_stock_control(access)
        items, is_whole = await active_list.items(self._api, access)
        for item in items:
            for found in active_list.variations(item, has_control=has_control):
                yield (
                    await self._offers.with_offer(access, found) if found.sku in managed else found
                )
        if not is_whole:
            raise EndlessList(f"eBay lists only {len(items):,} of the account's listings.")

    async def read(self, access: Access, batch: Sequence[ShopListing]) -> None:
        """Read nothing, since each listing would cost a Trading call."""

    async def write(self, access: Access, batch: NewLevels) -> dict[str, Result]:
        """Set the quantities. A 0 that is refused all the same is tried again, after asking."""
        trusted = {found.id for found, quantity in batch if not quantity and zeros.is_safe(found)}
        results = await self._write(access, trusted, batch)
        again = [
            (found, 0)
            for found, _ in batch
            if found.id in trusted and found.id in results
            if results[found.id].refusal is InventoryReason.REFUSED
        ]
        return await with_second_try(results, again, partial(self._write, access, set()))

    async def _write(
        self, access: Access, trusted: set[str], batch: NewLevels
    ) -> dict[str, Result]:
        doubtful = [found for found, quantity in batch if not quantity and found.id not in trusted]
        is_managed = batch[0][0].budget == budgets.INVENTORY
        try:
            lowest, results = await zeros.settle(self._api, access, doubtful)
        except (OverBudget, QuotaSpent) as error:
            if not is_managed:
                raise
            # The seller's other listings need no Trading call, and must not wait for these.
            waiting = Result(refusal=InventoryReason.FAILING, detail=str(error))
            lowest, results = [], {found.id: waiting for found in doubtful}
        if writes := [*((found, n) for found, n in batch if found not in doubtful), *lowest]:
            results |= await (self._offers.update if is_managed else self._revise)(access, writes)
        for found in doubtful:
            if found.takes_zero and results.get(found.id) == Result(1):
                results[found.id] = replace(results[found.id], refusal=InventoryReason.REPLACED)
        return results

    async def _revise(self, access: Access, batch: NewLevels) -> dict[str, Result]:
        entries = [
            {"ItemID": found.listing_id, "SKU": found.variation_id, "Quantity": quantity}
            for found, quantity in batch
        ]
        reply = await self._api.call(access, "ReviseInventoryStatus", InventoryStatus=entries)
        if not (results := _results(reply, batch)):
            raise trading.failure(reply)
        return results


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
            detail = f"eBay gave error {', '.join(map(str, codes))}." + (
                " The seller has reached a selling limit, which only eBay can raise."
                if _SELLING_LIMIT in codes
                else quoted(its[0].words)
            )
            results[found.id] = Result(
                0 if reason is InventoryReason.GONE else None, reason, detail
            )
    return results


def _is_about(error: trading.Error, found: ShopListing, names: set[str | None]) -> bool:
    named = error.about & names
    return bool(named) and named <= {found.listing_id, found.sku}
