"""Provide the helpers that the platforms' consent flows share."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from pydantic import HttpUrl

from domain.budgets import Budget
from domain.connections.addresses import below
from domain.connections.channels import Catalogue, Channel
from domain.connections.consents import GrantRequest
from domain.connections.tokens import Access, AccessToken, Grant, Renewal
from domain.errors import AccessDenied, Misconfigured


def callback_url(public_url: HttpUrl | None, platform: str) -> str:
    if public_url is None:
        raise Misconfigured("Set SOONER_PUBLIC_URL, to which the seller is sent back.")
    return below(public_url, f"/consents/{platform}/callback")


def on_trial(asking: GrantRequest, grant: Grant, budget: Budget) -> Access:
    """Build an `Access` for trying a grant that no channel has stored yet."""
    channel = Channel(
        key="",
        platform=asking.platform,
        customer="",
        connected_at=datetime.now(UTC),
        shop=next(iter(grant.shops), asking.shop),
        shop_from_seller=True,
        app=asking.app,
        catalogue=asking.catalogue or Catalogue.NONE,
        permissions=grant.permissions,
        fulfillment_service="on trial" if asking.serves else None,
        request_fulfillment=asking.submits,
    )
    return Access(channel, _Unstored(grant.credentials, grant.token), budget)


@dataclass
class _Unstored:
    credentials: Mapping[str, Any] = field(repr=False)
    access_token: AccessToken | None = None

    async def keep(self, token: AccessToken) -> None:
        self.access_token = token

    async def record_accepted(self) -> None:
        pass

    async def renew(
        self,
        grant: Callable[[Mapping[str, Any]], Awaitable[Renewal]],
        *,
        across_shops: bool = False,
    ) -> AccessToken:
        raise AccessDenied("The platform refused a token that it had just given.")
