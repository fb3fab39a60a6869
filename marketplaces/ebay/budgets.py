"""Define eBay's daily limits: one for each API, and one for each kind of grant."""

from zoneinfo import ZoneInfo

from domain.budgets import DailyLimit
from marketplaces.ebay.settings import EbaySettings

ORDERS = "ebay"
REFRESHES = "ebay_refreshes"
NOTIFICATIONS = "ebay_notifications"
IDENTITY = "ebay_identity"
CONSENTS = "ebay_consents"
APPLICATION_TOKENS = "ebay_application_tokens"
TRADING = "ebay_trading"
INVENTORY = "ebay_inventory"

_ZONE = ZoneInfo("America/Los_Angeles")
# Small, since a visit usually finds a token, or gets one that the next poll would have needed.
_REFRESH_RESERVE = 0.01
# Subscribing many sellers must leave calls for looking up keys, and for sellers who connect.
_RESERVE = 0.1

# The limit is for each listing, and counts revisions through either API.
REVISIONS = DailyLimit("ebay_revisions", 250, _ZONE, _RESERVE)


def limits(settings: EbaySettings) -> tuple[DailyLimit, ...]:
    kept = settings.sell_out_reserve
    return (
        DailyLimit(ORDERS, settings.calls_per_day, _ZONE, settings.visit_reserve),
        DailyLimit(REFRESHES, settings.refreshes_per_day, _ZONE, _REFRESH_RESERVE),
        DailyLimit(NOTIFICATIONS, settings.notification_calls_per_day, _ZONE, _RESERVE, aside=True),
        DailyLimit(IDENTITY, settings.identity_calls_per_day, _ZONE, _RESERVE, aside=True),
        DailyLimit(CONSENTS, 10_000, _ZONE, aside=True),
        DailyLimit(APPLICATION_TOKENS, 1_000, _ZONE, aside=True),
        DailyLimit(TRADING, settings.trading_calls_per_day, _ZONE, kept, aside=True),
        DailyLimit(INVENTORY, settings.inventory_calls_per_day, _ZONE, kept, aside=True),
    )
