"""Run `sooner demo`: the real stack, simulated sellers and shops, and a reader of the feed."""

import asyncio
import secrets
import time
from contextlib import suppress
from typing import Any

import httpx

from cli import output
from cli import report_tables as reports
from cli.children import free_port
from cli.demo import resellers, sellers, shelves, shops, tiktok, warehouse, woocommerce
from cli.embedded import binaries
from cli.sandbox import sandbox
from domain.errors import Misconfigured
from domain.reporting.reports import (
    CallsReport,
    DriftReport,
    FunnelReport,
    InboxReport,
    InventoryReport,
    RevisitReport,
    ShipmentsReport,
    WaitReport,
)
from domain.values import duration
from runtime.settings import Embedded, Settings
from simulator.ebay.market import Ebay
from simulator.shopify.market import Shopify
from simulator.stand_ins import StandIns

_INTERVALS = {
    "SOONER_POLLING__TICK_SECONDS": "5",
    "SOONER_POLLING__ACTIVE_EVERY_SECONDS": "15",
    "SOONER_POLLING__QUIET_DAY_EVERY_SECONDS": "120",
    "SOONER_POLLING__QUIET_NIGHT_EVERY_SECONDS": "180",
    # Or every channel would end up active, which is more polls than two cores can make.
    "SOONER_POLLING__ACTIVE_AFTER_ORDER_SECONDS": "90",
    "SOONER_POLLING__VISIT_COOLDOWN_SECONDS": "10",
    "SOONER_ALERTS__FLAP_WINDOW_SECONDS": "60",
    "SOONER_RECONCILE__EVERY_SECONDS": "20",
    "SOONER_SHOPIFY__SUBSCRIBE_TO": "all",
}


async def demo(settings: Settings, seconds: float | None) -> None:
    ebay = Ebay(latency_seconds=0.2, limits={"orders": 10**7, "token": 10**7})
    shopify = Shopify(latency_seconds=0.1)
    simulators = StandIns(ebay, shopify)
    chosen = {"SOONER_HOST": settings.host, "SOONER_PORT": str(free_port(settings.port))}
    if settings.api_key:
        chosen["SOONER_API_KEY"] = settings.secret("api_key")
    support_key = settings.support_key and settings.support_key.get_secret_value()
    chosen["SOONER_SUPPORT_KEY"] = support_key or secrets.token_hex(16)
    for name, path in settings.shareable().get("embedded", {}).items():
        chosen[f"SOONER_EMBEDDED__{name.upper()}"] = str(path.absolute())

    output.say("Starting PostgreSQL, Temporal and Sooner. The first run downloads the two servers.")
    fetching = asyncio.create_task(_fetch_servers(settings.embedded))
    async with sandbox(simulators, _INTERVALS | chosen) as running:
        await fetching
        api = running.api
        output.say(
            "",
            f"  Dashboard    {api.base_url}/?last=10m",
            f"  API key      {running.env['SOONER_API_KEY']}  (it signs you in, too)",
            f"  Support key  {running.env['SOONER_SUPPORT_KEY']}",
            f"  Temporal UI  {running.home.published()['temporal_ui_url']}",
            f"  Commands     SOONER_HOME={running.home.path} sooner report wait",
            "",
            f"Connecting {sellers.ACTIVE_CHANNELS} active and {sellers.QUIET_CHANNELS} quiet eBay "
            f"channels, {shops.SHOPS} Shopify shops, a WooCommerce shop and a TikTok shop. "
            "Time is sped up: "
            "active channels are polled every 15 s and quiet ones every few minutes. The shops' "
            "webhooks come late, twice or never, and the night's reconciliation comes every 20 s. "
            "A warehouse ships each order, and its platform is notified. Four more resellers "
            "list the same last kettles. A monitor patrols "
            f"{shelves.WATCHES} boxes of cards at Rakuten, within its real limit.",
        )
        endpoint = simulators.receiver.endpoint()
        (await api.put("/v1/endpoints/warehouse", json=endpoint)).raise_for_status()
        output.say("Events, as your system would read them from /v1/events. Ctrl-C stops.", "")
        imported: asyncio.Queue[dict[str, Any]] = asyncio.Queue()
        until = time.monotonic() + seconds if seconds else float("inf")
        trading = asyncio.create_task(_trade(api, simulators, imported))
        following = asyncio.create_task(_follow_feed(api, imported, until))
        try:
            ended, _ = await asyncio.wait([trading, following], return_when=asyncio.FIRST_COMPLETED)
            ended.pop().result()
        except asyncio.CancelledError:
            # Ctrl-C ends with the reports too.
            pass
        finally:
            trading.cancel()
            following.cancel()
            await asyncio.wait([trading, following])
        await _show_reports(api)


async def _fetch_servers(embedded: Embedded) -> None:
    """Download the servers while `sooner up` starts. On a failure, it retries and says why."""
    with suppress(Misconfigured, OSError):
        await binaries.postgres_bin_dir(embedded)
        await binaries.temporal_binary(embedded)


async def _trade(
    api: httpx.AsyncClient, simulators: StandIns, imported: asyncio.Queue[dict[str, Any]]
) -> None:
    """Let each kind of shop sell once it is connected, so the first order waits for no other."""
    async with asyncio.TaskGroup() as trades:
        trades.create_task(warehouse.ship(api, imported))
        await woocommerce.connect(api, simulators.woocommerce)
        trades.create_task(woocommerce.trade(simulators.woocommerce))
        await shops.connect(api, simulators.shopify)
        trades.create_task(shops.trade(simulators.shopify))
        await tiktok.connect(api, simulators.tiktok)
        trades.create_task(tiktok.trade(simulators.tiktok))
        trades.create_task(resellers.trade(api, await resellers.connect(api, simulators)))
        await shelves.watch(api, simulators.rakuten, simulators.pager)
        trades.create_task(shelves.trade(simulators.rakuten))
        await sellers.connect_and_trade(api, simulators.ebay)


async def _follow_feed(
    api: httpx.AsyncClient, imported: asyncio.Queue[dict[str, Any]], until: float
) -> None:
    cursor = ""
    while time.monotonic() < until:
        feed = await _get(api, "/v1/events", after=cursor, limit=1000, wait=1)
        cursor = feed["next"]
        for event in feed["items"]:
            if event["type"] == "order.imported":
                imported.put_nowait(event["data"])
            if line := _describe(event["type"], event["data"]):
                output.say(f"{event['occurred_at'][11:19]}  {event['type']:<18} {line}")


def _describe(type_: str, data: dict[str, Any]) -> str | None:
    if type_.startswith("product."):
        stock = f"{data['variants'][0]['quantity']} in stock" if "updated" in type_ else "unlisted"
        return f"{data['title']:<16} {data['channel']:<11} {stock}"
    if type_.startswith("shipment."):
        detail = data["message"] or f"{data['carrier']} {data['tracking_number']}"
        return f"{data['platform_order_id'][-16:]:<16} {data['channel']:<11} {detail}"
    if not type_.startswith("order."):
        return None
    line = f"{data['number'] or data['platform_order_id']:<16} {data['channel']:<11}"
    if type_ != "order.imported":
        return f"{line} now {data['status']}"
    wait = data["wait_seconds"]
    waited = "backlog" if wait is None else f"waited {duration(wait)}"
    return f"{line} {data['total']:>6} {data['currency']}  {waited:<18} found by {data['found_by']}"


async def _show_reports(api: httpx.AsyncClient) -> None:
    output.say("")
    reports.show_wait(WaitReport(**await _get(api, "/v1/reports/wait")))
    reports.show_revisit(RevisitReport(**await _get(api, "/v1/reports/revisit")), limit=5)
    reports.show_inbox(InboxReport(**await _get(api, "/v1/reports/inbox")))
    reports.show_drift(DriftReport(**await _get(api, "/v1/reports/drift")), limit=5)
    reports.show_funnel(FunnelReport(**await _get(api, "/v1/reports/funnel")))
    reports.show_shipments(ShipmentsReport(**await _get(api, "/v1/reports/shipments")))
    reports.show_inventory(InventoryReport(**await _get(api, "/v1/reports/inventory")))
    reports.show_calls(CallsReport(**await _get(api, "/v1/reports/calls")))


async def _get(api: httpx.AsyncClient, path: str, **query: str | int) -> Any:
    return (await api.get(path, params=query)).raise_for_status().json()
