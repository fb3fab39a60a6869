"""Turn the refusals of the Admin API and of the token service into Sooner's errors."""

import re
from collections.abc import Iterable

from domain.errors import AccessDenied, PlatformUnavailable, TokenRefused
from marketplaces.http import Reply

_SHUT = {402: "frozen for an unpaid bill", 404: "not found", 423: "locked"}
_SHUT_SHOP_RETRY_SECONDS = 3600


class NotApproved(AccessDenied):
    """The app lacks an approval, which no merchant can give."""


def denied(messages: Iterable[object]) -> AccessDenied:
    """Tell a missing approval from a missing scope, which have the same code."""
    said = " ".join(map(str, messages))
    if "not approved" in said:
        return NotApproved(
            "Shopify has not approved the app for protected customer data. Request that, with the "
            "fields Name and Address, in the Partner Dashboard under API access requests."
        )
    scope = re.search(r"`((?:read|write)_[a-z_]{1,60})`", said)
    return AccessDenied(f"The app lacks {scope[1] if scope else 'a scope'} (ACCESS_DENIED).")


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
