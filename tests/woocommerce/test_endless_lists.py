import pytest
from starlette.responses import JSONResponse
from temporalio.exceptions import ApplicationError

from domain.shops import reconciliation
from marketplaces.woocommerce import order_lists
from simulator.woocommerce.goods import Order

ENDLESS = {"X-WP-TotalPages": "999999999"}


@pytest.mark.parametrize("path", ["orders", "products"])
async def test_a_scan_that_brings_nothing_new_is_ended(sooner, shop, monkeypatch, path):
    monkeypatch.setattr(reconciliation, "MOST_IDLE_PAGES", 5)
    shop.blocked[path] = JSONResponse([{"id": 1}] if path == "orders" else [], headers=ENDLESS)

    state = await sooner.reconcile()

    assert (state["running"], state["last_error"]) == (
        None,
        f"{path}: The shop's list went on for 5 pages with nothing new.",
    )


async def test_a_short_list_that_claims_no_end_is_not_followed(sooner, shop):
    shop.blocked["webhooks"] = JSONResponse([], headers=ENDLESS)

    [problem] = (await sooner.reconcile())["last"]["problems"]

    assert problem.endswith("A list of the shop's has over 2,000 pages.")
    assert [call.path for call in shop.host.calls].count("webhooks") == 1


async def test_an_endless_poll_fails_and_keeps_its_cursor(sooner, shop, monkeypatch):
    monkeypatch.setattr(order_lists, "MAX_PAGES", 5)
    shop.place(Order())
    shop.blocked["orders"] = JSONResponse([], headers=ENDLESS)
    cursor = await sooner.scalar("SELECT cursor FROM channels")

    with pytest.raises(ApplicationError):
        await sooner.poll()

    assert (await sooner.channel())["last_error"] == "The shop's list of orders ran past 5 pages."
    assert await sooner.scalar("SELECT cursor FROM channels") == cursor
