"""Run the simulators alone with `python -m simulator`, to try Sooner without any account."""

import json
import shlex
from typing import Annotated

import httpx
import typer
import uvicorn
from starlette.responses import PlainTextResponse
from starlette.routing import Route

from simulator.ebay import by_hand as ebay_by_hand
from simulator.pager import Page
from simulator.receiver import Delivery
from simulator.shopify import by_hand as shopify_by_hand
from simulator.shopify.webhooks import Courier
from simulator.stand_ins import StandIns
from simulator.tiktok import by_hand as tiktok_by_hand
from simulator.tiktok import webhooks as tiktok
from simulator.woocommerce import by_hand as woocommerce_by_hand
from simulator.woocommerce import webhooks as woocommerce


def main(
    port: Annotated[int, typer.Option(help="On loopback.")] = 9000,
    sooner_port: Annotated[int, typer.Option(help="Where Sooner will listen.")] = 8000,
    env_file: Annotated[
        typer.FileTextWrite | None,
        typer.Option(help="Write the settings here, for a shell to source.", lazy=False),
    ] = None,
) -> None:
    simulators, url = StandIns(), f"http://127.0.0.1:{port}"
    shopify = simulators.shopify
    ebay, http = simulators.ebay, httpx.AsyncClient(trust_env=False)
    sooner_url = f"http://127.0.0.1:{sooner_port}"
    shopify.courier = Courier(http, shopify.client_secret)
    simulators.woocommerce.courier = woocommerce.Courier(http)
    simulators.tiktok.courier = tiktok.Courier(http)
    ebay.notifier.http = http
    simulators.register(sooner_url)
    simulators.pager.before_reply = _show
    simulators.receiver.answer = _show_event
    settings = simulators.listening_at(url) | {
        "SOONER_SHOPIFY__SUBSCRIBE_TO": "all",
        "SOONER_EBAY__VERIFICATION_TOKEN": "the-stand-in-takes-any-token-of-this-length",
        "SOONER_PUBLIC_URL": sooner_url,
        "SOONER_PORT": str(sooner_port),
    }
    for name, value in settings.items():
        typer.echo(f"export {name}={shlex.quote(value)}", env_file)
    commands = (
        "# An eBay seller's refresh token is the seller's NAME. To place an order:\n"
        f"#   curl -X POST '{url}/stand-in/sellers/NAME/orders?sku=MUG-BLUE'\n"
        "# To withdraw a seller's access, and to delete a buyer's or a seller's account:\n"
        f"#   curl -X DELETE '{url}/stand-in/sellers/NAME/access'\n"
        f"#   curl -X DELETE '{url}/stand-in/users/NAME'\n"
        "# NAME.myshopify.com has the refresh token shprt_NAME. To set stock, and to order:\n"
        f"#   curl -X POST '{url}/shopify/stand-in/shops/NAME/stock/MUG-BLUE?quantity=3'\n"
        f"#   curl -X POST '{url}/shopify/stand-in/shops/NAME/orders?sku=MUG-BLUE'\n"
        f"# {url}/woocommerce/NAME has the keys ck_NAME and cs_NAME. Likewise, and to trash:\n"
        f"#   curl -X POST '{url}/woocommerce/stand-in/shops/NAME/stock/MUG-BLUE?quantity=3'\n"
        f"#   curl -X POST '{url}/woocommerce/stand-in/shops/NAME/orders?sku=MUG-BLUE'\n"
        f"#   curl -X POST '{url}/woocommerce/stand-in/shops/NAME/orders/ID/trash'\n"
        "# To see what an order's buyer was mailed:\n"
        f"#   curl '{url}/woocommerce/stand-in/shops/NAME/orders/ID/mails'\n"
        "# To install the Shopify app from the store, open this in a browser:\n"
        f"#   {url}/shopify/stand-in/shops/NAME/install\n"
        "# To uninstall it, and to revoke a WooCommerce shop's keys:\n"
        f"#   curl -X DELETE '{url}/shopify/stand-in/shops/NAME/install'\n"
        f"#   curl -X DELETE '{url}/woocommerce/stand-in/shops/NAME/keys'\n"
        "# For a TikTok shop's id and refresh token, to place an order that is on hold until\n"
        "# it is released, and to withdraw the seller's access:\n"
        f"#   curl '{url}/tiktok/stand-in/shops/NAME'\n"
        f"#   curl -X POST '{url}/tiktok/stand-in/shops/NAME/orders?sku=MUG-BLUE'\n"
        f"#   curl -X DELETE '{url}/tiktok/stand-in/shops/NAME/access'\n"
        f"{_order_help(url)}"
        "# To list goods at ebay, shopify, woocommerce or tiktok. A GET shows their numbers:\n"
        f"#   curl -X POST '{url}/stand-in/listings/PLATFORM/NAME?sku=MUG-BLUE&quantity=10'\n"
        "# To approve a link, add &seller=NAME at eBay and TikTok, and &agree=1 at the others.\n"
        "# To stock a box of cards at Rakuten, or likewise under /amazon:\n"
        f"#   curl -X POST '{url}/rakuten/stand-in/items/CODE?price=5400&in_stock=true'\n"
        f"# Notifications to {simulators.pager.url()} are printed here.\n"
        "# So are the events for an endpoint that is PUT as:\n"
        f"#   {json.dumps(simulators.receiver.endpoint())}"
    )
    typer.echo(f"{commands}\n# This list is also at {url}/")
    if env_file:
        typer.echo(f"# The settings are in {env_file.name}")
    app = simulators.create_app()
    app.routes.insert(0, Route("/", PlainTextResponse(f"{commands}\n")))
    uvicorn.run(app, port=port, date_header=False, log_level="warning")


def _order_help(url: str) -> str:
    platforms = (
        ("eBay", f"{url}/stand-in/sellers", ebay_by_hand.KINDS),
        ("Shopify", f"{url}/shopify/stand-in/shops", shopify_by_hand.KINDS),
        ("WooCommerce", f"{url}/woocommerce/stand-in/shops", woocommerce_by_hand.KINDS),
        ("TikTok Shop", f"{url}/tiktok/stand-in/shops", tiktok_by_hand.KINDS),
    )
    lines = ["An order takes several of sku=, a quantity=, and a kind=. Its reply has its ID."]
    for name, sellers, kinds in platforms:
        edit = "street=7+New+Road" if name in ("eBay", "TikTok Shop") else "sku=JUG&quantity=2"
        changes = (f"edit?{edit}", "refund?sku=MUG-BLUE", "refund?amount=2.50", "hold", "release")
        lines.append(f"To change an order at {name}, whose kinds are {', '.join(kinds)}:")
        lines += [
            f"  curl -X POST '{sellers}/NAME/orders/ID/{change}'"
            for change in (*changes, "ship?tracking_number=1Z999AA10123456784", "cancel")
        ]
    lines.append("A GET of .../NAME/orders/ID shows the order as its shop has it.")
    lines.append("At a Shopify shop with a fulfillment service, the merchant can also:")
    lines += [
        f"  curl -X POST '{url}/shopify/stand-in/shops/NAME/orders/ID/{change}'"
        for change in ("request", "ask-to-cancel", "cancel-request", "move")
    ]
    lines.append("eBay pushes no change, so run `sooner poll CHANNEL` after one.")
    return "".join(f"# {line}\n" for line in lines)


async def _show(page: Page) -> None:
    typer.echo(f"\n{page.title}\n{page.message}")


async def _show_event(delivery: Delivery) -> None:
    typer.echo("{id} {type} {key}".format_map(delivery.event))


typer.run(main)
