import httpx
from starlette.responses import HTMLResponse, Response

from simulator.woocommerce.goods import Order
from simulator.woocommerce.webhooks import Courier, Subscription
from tests.harness import ago, app_for

URL = "https://sooner.example/webhooks/woocommerce/shop"


def subscribed(shop, topic, url=URL, **fields):
    made = Subscription(topic, url, "by hand", **fields)
    shop.subscriptions[made.id] = made
    return made


async def test_webhooks_are_made_and_switched_on_again_after_failures(sooner, shop, woocommerce):
    http = httpx.AsyncClient(transport=httpx.ASGITransport(app_for(sooner.backend)))
    woocommerce.courier = courier = Courier(http)
    assert (await sooner.reconcile())["last"]["drift"] == {"subscriptions_added": 8}
    [created] = [each for each in shop.subscriptions.values() if each.topic == "order.created"]
    created.secret = "mistyped"
    for _ in range(7):
        shop.place(Order())
    await courier.finish()
    assert (courier.counts["pinged"], created.status) == (8, "disabled")

    drift = (await sooner.reconcile())["last"]["drift"]
    shop.place(Order())
    await courier.finish()
    await sooner.drain()

    assert drift == {"subscriptions_restored": 1, "orders_added": 7}
    assert (await sooner.orders())[-1]["found_by"] == "push"


async def test_anothers_webhook_and_a_paused_one_are_left_off(sooner, shop):
    await sooner.patch(catalogue="none")
    paused = subscribed(shop, "order.created", status="paused")
    others = [
        subscribed(shop, "order.updated", url, status="disabled")
        for url in (URL.replace("sooner.", "staging."), f"{URL}-2")
    ]

    last = (await sooner.reconcile())["last"]

    assert {(other.status, other.secret) for other in others} == {("disabled", "by hand")}
    assert (paused.status, last["problems"]) == ("paused", ["Its owner has paused order.created."])
    assert last["drift"] == {"subscriptions_added": 3}


async def test_a_new_secret_is_given_to_the_shop_even_if_the_first_try_fails(sooner, shop):
    await sooner.reconcile()
    await sooner.patch(credentials=shop.credentials() | {"webhook_secret": "rotated"})
    shop.faults.extend([None, None, Response(status_code=503)])
    assert "503" in (await sooner.reconcile())["last"]["problems"][0]

    await sooner.reconcile()

    assert {each.secret for each in shop.subscriptions.values()} == {"rotated"}


async def test_without_a_public_url_webhooks_made_by_hand_are_still_restored(start, shop):
    sooner = await start()
    await sooner.connect_woo()
    disabled = subscribed(shop, "order.created", status="disabled")

    [problem] = (await sooner.reconcile())["last"]["problems"]

    assert (disabled.status, disabled.secret, len(shop.subscriptions)) == ("active", "by hand", 1)
    assert "SOONER_PUBLIC_URL" in problem


async def test_a_key_that_may_only_read_is_reported_and_the_rest_goes_on(sooner, shop):
    shop.may_write = False
    shop.place(Order())

    last = (await sooner.reconcile())["last"]

    assert "may not write" in last["problems"][0]
    assert (last["drift"], (await sooner.channel())["state"]) == ({"orders_added": 1}, "connected")


async def test_webhooks_made_by_hand_need_no_key_that_may_write(sooner, shop):
    await sooner.reconcile()
    shop.may_write = False

    assert (await sooner.reconcile())["last"]["problems"] == []


async def test_a_host_that_hides_its_webhooks_is_compared_all_the_same(sooner, shop):
    shop.blocked["webhooks"] = HTMLResponse("Forbidden", 403)
    shop.place(Order())

    last = (await sooner.reconcile())["last"]

    assert ("403" in last["problems"][0], last["drift"]) == (True, {"orders_added": 1})


async def test_an_open_order_that_vanished_unannounced_is_asked_for(sooner, shop):
    shop.dates_the_trash = False
    orders = deleted, trashed, _ = [Order(modified_at=ago(days=5)) for _ in range(3)]
    await sooner.deliver([shop.place(order) for order in orders])
    await sooner.deliver(shop.place(Order(status="pending", modified_at=ago(days=5))))
    await sooner.reconcile()
    shop.delete(deleted), shop.trash(trashed)

    await sooner.reconcile()
    shop.host.calls.clear()
    await sooner.refetch()

    assert [o["status"] for o in await sooner.orders()] == ["cancelled"] * 2 + ["open"] * 2
    assert len(shop.host.calls) == 2
