"""Label runs, so that Temporal's UI can find them and link to the dashboard.

Temporal refuses a start with an unregistered attribute, so if that is uncertain a run gets none.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import suppress
from typing import Any

import structlog
from temporalio.api.enums.v1 import IndexedValueType
from temporalio.api.operatorservice.v1 import (
    AddSearchAttributesRequest,
    ListSearchAttributesRequest,
)
from temporalio.client import Client
from temporalio.common import SearchAttributeKey, SearchAttributePair, TypedSearchAttributes
from temporalio.service import RPCError, RPCStatusCode

from domain.errors import SoonerError
from domain.work import (
    ChannelPoll,
    ChannelRef,
    EndpointRef,
    InventoryRef,
    Lane,
    OrderRef,
    Patrol,
    PlatformRef,
    ShipStep,
    TargetRef,
    run_status,
)
from network.urls import path
from scheduling.client import PROBE_TIMEOUT, TEMPORAL_ERRORS

# Looks up each channel's customer and platform.
Owners = Callable[[Collection[str]], Awaitable[Mapping[str, tuple[str, str]]]]

_TRUSTED_SECONDS = 10
_LOOKUP_SECONDS = 1


class Labels:
    def __init__(
        self, client: Client, owners: Owners, dashboard_url: str | None, *, wanted: bool
    ) -> None:
        self.dashboard_url = dashboard_url
        self._client = client
        self._owners = owners
        self._wanted = wanted
        self._registered = False
        self._ask_at = 0.0
        self._asking = asyncio.Lock()

    def link(self, subject: object) -> str | None:
        return self.dashboard_url and self.dashboard_url + page_about(subject)

    async def are_searchable(self) -> bool:
        async with self._asking:
            if self._wanted and time.monotonic() >= self._ask_at:
                with suppress(*TEMPORAL_ERRORS):
                    self._registered = await are_registered(self._client)
                self._ask_at = time.monotonic() + _TRUSTED_SECONDS
        return self._registered

    async def of_channels(self, keys: Collection[str]) -> dict[str, dict[str, str]]:
        """Return each channel's search attributes, leaving out any that would delay its run."""
        if not (keys and await self.are_searchable()):
            return {}
        found = {key: {run_status.CHANNEL: key} for key in keys}
        with suppress(SoonerError, TimeoutError):
            async with asyncio.timeout(_LOOKUP_SECONDS):
                for key, (customer, platform) in (await self._owners(keys)).items():
                    found[key] |= {run_status.CUSTOMER: customer, run_status.PLATFORM: platform}
        return found

    async def for_start(self, subject: object, channel: str | None) -> dict[str, Any]:
        options: dict[str, Any] = {"static_details": run_status.link_to(self.link(subject))}
        if channel and (its := (await self.of_channels([channel])).get(channel)):
            options["search_attributes"] = TypedSearchAttributes(
                [SearchAttributePair(SearchAttributeKey.for_keyword(n), its[n]) for n in its]
            )
        return options


async def are_registered(client: Client) -> bool:
    """Test for the search attributes by a search, since only an operator may list them."""
    query = " AND ".join(f"{name} = '-'" for name in run_status.ATTRIBUTES)
    try:
        await client.count_workflows(query, rpc_timeout=PROBE_TIMEOUT)
    except RPCError as error:
        if error.status is RPCStatusCode.INVALID_ARGUMENT:
            return False
        raise
    return True


async def register(client: Client) -> None:
    """Register the search attributes, if this client is allowed to. Repeating is safe."""
    service, namespace, timeout = client.operator_service, client.namespace, 5 * PROBE_TIMEOUT
    try:
        listing = ListSearchAttributesRequest(namespace=namespace)
        known = (await service.list_search_attributes(listing, timeout=timeout)).custom_attributes
        if missing := [name for name in run_status.ATTRIBUTES if name not in known]:
            keywords = dict.fromkeys(missing, IndexedValueType.INDEXED_VALUE_TYPE_KEYWORD)
            adding = AddSearchAttributesRequest(namespace=namespace, search_attributes=keywords)
            await service.add_search_attributes(adding, timeout=timeout)
    except RPCError as error:
        structlog.get_logger().warning("search_attributes.not_registered", why=error.status.name)


def page_about(subject: object) -> str:
    """Return the path of the dashboard's page about a workflow's or an activity's argument."""
    match subject:
        case ChannelPoll(channel=key) | ChannelRef(channel=key):
            return path("channels", key)
        case OrderRef(id=row) | ShipStep(order=row):
            return path("orders", row)
        case PlatformRef(platform=platform):
            return path("shipments", state="pending", platform=platform)
        case EndpointRef(endpoint=key):
            return path("endpoints", key)
        case Patrol(monitor=key):
            return path("monitors", key)
        case InventoryRef():
            return path("inventory")
        case TargetRef():
            return path("restocks")
        case Lane():
            return path("inbox", state="pending")
    return path()
