"""Set up the demo's monitor, and simulate a shop whose boxes of cards come and go."""

import asyncio
import itertools
from datetime import UTC, datetime

import httpx

from cli import output
from simulator.pager import Page, Pager
from simulator.stock.rakuten import Rakuten

WATCHES = 12

_CODES = [f"cardshop:{1000 + number}" for number in range(WATCHES)]
# Fair, a resale, fair again, and too good to be true.
_PRICES = (5400, 14_800, 5400, 980)


async def watch(api: httpx.AsyncClient, rakuten: Rakuten, pager: Pager) -> None:
    for number, code in enumerate(_CODES, 1):
        rakuten.stock(code, title=f"サンプルカード 拡張パック 第{number}弾 BOX")
    pager.before_reply = _show
    monitor = {
        "source": "rakuten_ichiba",
        "priority": "urgent",
        "every_seconds": 2,
        "notify": [pager.url()],
        "watches": [{"code": c, "search": "拡張パック", "official_price": "5400"} for c in _CODES],
    }
    (await api.put("/v1/monitors/card-boxes", json=monitor)).raise_for_status()


async def trade(rakuten: Rakuten) -> None:
    for code, price in zip(itertools.cycle(_CODES), itertools.cycle(_PRICES), strict=False):
        rakuten.stock(code, price=price, in_stock=True)
        await asyncio.sleep(6)
        rakuten.stock(code, in_stock=False)


async def _show(page: Page) -> None:
    price = page.message.splitlines()[1]
    output.say(f"{datetime.now(UTC):%H:%M:%S}  {'notification':<16} {page.title}  {price}")
