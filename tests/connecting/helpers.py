"""A seller's browser, a step at a time."""

import httpx

PUBLIC_URL = "https://sooner.test"
BACK = "https://app.example.com/settings"
NO_KEY = {"Authorization": ""}


async def reachable(start, **settings):
    """A Sooner to which the stand-ins send their sellers back, and their keys."""
    sooner = await start(**{"public_url": PUBLIC_URL} | settings)
    sooner.stand_ins.register(PUBLIC_URL)

    async def post_keys(url, body):
        return (await sooner.api.post(url, json=body, headers=NO_KEY)).status_code

    sooner.stand_ins.woocommerce.post_keys = post_keys
    return sooner


def request_for(shop, **fields):
    """`shop` is a stand-in's, or None for eBay."""
    if shop is None:
        its = {"platform": "ebay"}
    elif hasattr(shop, "cipher"):
        its = {"platform": "tiktok"}
    elif hasattr(shop, "domain"):
        its = {"platform": "shopify", "shop": shop.domain, "catalogue": "products"}
    else:
        its = {"platform": "woocommerce", "shop": shop.url}
    return {"customer": "acme", "return_url": BACK, "portfolio_only": False} | its | fields


async def link(sooner, shop, **fields):
    made = await sooner.call("POST", "/v1/consents", request_for(shop, **fields))
    # Sooner has looked at a WooCommerce shop by now. The tests ask what it does next.
    sooner.stand_ins.woocommerce.calls.clear()
    return made["url"]


async def refusal(sooner, shop, **fields):
    reply = await sooner.api.post("/v1/consents", json=request_for(shop, **fields))
    return f"{reply.status_code} {reply.json().get('detail')}"


async def at_platform(url, **choice):
    """Where the consent page sends the browser. By default the seller agrees."""
    choice = choice or {"agree": 1, "seller": "mugmaker"}
    async with httpx.AsyncClient(trust_env=False) as browser:
        reply = await browser.get(httpx.URL(url).copy_merge_params(choice))
    assert reply.is_redirect, reply.text
    return httpx.URL(reply.headers["location"])


async def visit(sooner, url):
    return await sooner.api.get(url, headers=NO_KEY)


async def come_back(sooner, callback):
    """What the user's app is told."""
    reply = await visit(sooner, callback)
    assert reply.status_code == 303, reply.text
    return dict(httpx.URL(reply.headers["location"]).params)


async def consent(sooner, shop, **fields):
    return await come_back(sooner, await at_platform(await link(sooner, shop, **fields)))


async def connected(sooner, shop, **fields):
    back = await consent(sooner, shop, **fields)
    assert back["status"] == "connected"
    return await sooner.channel(back["channel"])


async def install(sooner, name):
    """The last page of an installation that begins in Shopify's app store."""
    admin = sooner.env["SOONER_SHOPIFY__ADMIN_URL"].removesuffix("{shop}")
    opened = await visit(sooner, await at_platform(f"{admin}stand-in/shops/{name}/install"))
    return await visit(sooner, await at_platform(opened.headers["location"]))


async def channels(sooner):
    return (await sooner.get("/v1/channels"))["items"]


async def counted(sooner):
    await sooner.backend.intake.report_counts()
    return (await sooner.get("/v1/reports/calls"))["gates"]["consents"]
