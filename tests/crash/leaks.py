"""What must stay private, and the places that it must stay out of."""

import base64
import re
from collections.abc import Iterable
from urllib.parse import urlsplit

import httpx

from simulator.stand_ins import StandIns
from tests.crash.cluster import Cluster

# The shapes of the stand-ins' tokens and keys, the targets' URLs, and every invented buyer.
_SHAPES = (
    *(
        r"v(\^|%5E)1\.1",
        "shpat_",
        "shprt_",
        "tt[acr]_",
        "(ck|cs|wh)_woo",
        "whsec_",
        "/pager/",
        "/receiver/",
    ),
    *("Sample Buyer", r"buyer_?\d*@", r"buyer_\d", "Example Street", "555 ?0100", "LS1 1AA"),
)


def private_things(stand_ins: StandIns, cluster: Cluster) -> re.Pattern[bytes]:
    ebay, env = stand_ins.ebay, cluster.env
    logins = [
        f"{ebay.client_id}:{ebay.client_secret}",
        *(":".join(shop.keys) for shop in stand_ins.woocommerce.shops.values()),
    ]
    secrets = [
        *(value for name, value in env.items() if re.match("SOONER_.*_(SECRET|KEY|TOKEN)$", name)),
        *(base64.b64encode(login.encode()).decode() for login in logins),
        *stand_ins.amazon.tokens,
        str(urlsplit(env["SOONER_DATABASE_URL"]).password),
    ]
    return re.compile("|".join([*_SHAPES, *map(re.escape, secrets)]).encode())


async def public_places(cluster: Cluster) -> dict[str, bytes]:
    """Temporal's store is read as bytes: it holds each history, schedule and summary as sent."""
    async with httpx.AsyncClient(headers=cluster.api.headers, trust_env=False) as http:
        metrics = [(await http.get(url)).raise_for_status().content for url in cluster.metrics_urls]
    folder = cluster.home.path
    return {
        "histories": _joined(path.read_bytes() for path in folder.glob("*temporal.db*")),
        "logs": _joined(path.read_bytes() for path in folder.glob("*.log")),
        "metrics": _joined(metrics),
    }


def _joined(parts: Iterable[bytes]) -> bytes:
    return b"\n".join(parts)
