"""Build the errors that the Admin API and the token service have in common."""

from domain.errors import PlatformUnavailable, TokenRefused
from marketplaces.http import Reply

_SHUT = {402: "frozen for an unpaid bill", 404: "not found", 423: "locked"}
_SHUT_SHOP_RETRY_SECONDS = 3600


def refused(what: str, application: str) -> TokenRefused:
    return TokenRefused(
        f"Shopify refused {what}. The merchant must connect the shop again.",
        application=application,
    )


def shut(state: str) -> PlatformUnavailable:
    return PlatformUnavailable(
        f"The shop is {state}.", retry_after_seconds=_SHUT_SHOP_RETRY_SECONDS
    )


def raise_if_shut(reply: Reply) -> None:
    if reply.status in _SHUT:
        raise shut(f"{_SHUT[reply.status]} ({reply.status})")
