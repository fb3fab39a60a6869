"""Decide whether a channel can be closed as the user asks."""

from datetime import timedelta
from enum import StrEnum

from domain.connections.access import Permission
from domain.connections.channels import Channel, InventorySync, State
from domain.errors import Conflict, InvalidInput

# A closed channel's credentials are kept no longer than this, whatever is still on sale.
LONGEST_ZEROING = timedelta(days=7)


class Listings(StrEnum):
    """This says what becomes of the listings of the user's goods when their channel closes."""

    ZERO = "zero"
    KEEP = "keep"


def check_listings(channel: Channel, listings: Listings | None) -> None:
    """Refuse to leave an open channel's listings on sale unasked, or to promise a 0 in vain."""
    if listings is None and channel.inventory_sync is InventorySync.LIVE:
        raise InvalidInput(
            "is required while inventory_sync is live: `zero` sets the listings of your goods "
            "to 0, and `keep` leaves them on sale. CHANGELOG.md describes this change",
            field="listings",
        )
    if listings is Listings.ZERO and (why := _why_unwritable(channel)):
        raise Conflict(
            f"The listings of channel {channel.key} cannot be set to 0: {why}. "
            "Mend that, or give listings=keep and have the seller end them."
        )


def _why_unwritable(channel: Channel) -> str | None:
    if not channel.sends_inventory:
        return "its stock is not live"
    if channel.state is not State.CONNECTED:
        return channel.why_stopped
    if channel.lacks(Permission.INVENTORY):
        return "the seller has not allowed stock updates"
    return None
