from dataclasses import replace

import pytest

from simulator.shopify.goods import Product
from tests.harness import ago


async def test_an_uninstall_stops_the_channel_until_it_has_new_credentials(sooner, shop):
    await sooner.connect_shop()
    order = shop.order()
    on_its_way = shop.place(order)

    await sooner.deliver(shop.uninstall(), shop.uninstall())
    await sooner.deliver(on_its_way)

    assert (await sooner.connect_shop())["state"] == "uninstalled"
    assert (await sooner.api.post("/v1/channels/shop/reconcile")).status_code == 409
    assert (await sooner.order(order))["imported"]
    await sooner.connect_shop(credentials={"access_token": shop.mint(3600)})
    assert await sooner.event_types("channel.") == [
        "channel.connected",
        "channel.uninstalled",
        "channel.connected",
    ]


async def test_an_uninstall_older_than_the_current_install_is_ignored(sooner, shop):
    await sooner.connect_shop()
    late = shop.uninstall()
    await sooner.connect_shop(credentials={"access_token": shop.mint(3600)})

    await sooner.deliver(late)

    assert ((await sooner.channel())["state"], await sooner.outcomes()) == ("connected", ["stale"])


async def test_connected_at_dates_the_install(sooner, shop):
    await sooner.connect_shop(connected_at=ago(days=2))
    await sooner.deliver(replace(shop.uninstall()[0], triggered_at=ago(days=1)))
    assert (await sooner.channel())["state"] == "uninstalled"

    assert (await sooner.patch(connected_at=ago(hours=1)))["state"] == "connected"


async def test_listings_and_uninstalls_belong_to_the_app_that_sent_them(start, shop):
    sooner = await start(shopify__apps__b2b__client_secret="b2b secret")
    await sooner.connect_shop(catalogue="listings")
    await sooner.connect_shop("trade", "shop", catalogue="listings", app="B2B")

    await sooner.deliver(shop.add(Product()), shop.uninstall(), secret="b2b secret")

    assert (await sooner.quantities(), await sooner.quantities("trade")) == ([], [10])
    states = [(await sooner.channel(key))["state"] for key in ("shop", "trade")]
    assert states == ["connected", "uninstalled"]


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"shop": "shop.example.com"}, "shop: "),
        ({"shop": "shop.myshopify.com.example.com"}, "shop: "),
        ({"shop": "example.com/shop.myshopify.com"}, "shop: "),
        ({"shop": "user@shop.myshopify.com"}, "shop: "),
        ({"shop": None}, "shop: "),
        ({"catalogue": None}, "catalogue: "),
        ({"app": "nobody"}, "app: "),
        ({"credentials": {"token": "s3cret"}}, "credentials: give an access_token"),
        ({"credentials": {"access_token": "s3cret\r\nHost: x"}}, "credentials.access_token: "),
    ],
    ids=str,
)
async def test_a_channel_that_does_not_suit_shopify_is_refused(sooner, fields, said):
    channel = {
        "platform": "shopify",
        "customer": "acme",
        "shop": "shop.myshopify.com",
        "catalogue": "none",
        "credentials": {"access_token": "s3cret"},
    }

    reply = await sooner.api.put("/v1/channels/shop", json=channel | fields)

    assert (reply.status_code, reply.json()["detail"][: len(said)]) == (422, said)
    assert "s3cret" not in reply.text


async def test_a_shop_is_named_as_people_paste_it_and_is_never_polled(sooner):
    channel = await sooner.connect_shop(shop="https://Shop.myshopify.com/")

    assert (channel["shop"], channel["next_poll_at"]) == ("shop.myshopify.com", None)
    assert await sooner.visit() == 0
    assert (await sooner.api.post("/v1/channels/shop/poll")).status_code == 409


async def test_shops_load_from_csv(sooner, shop, tmp_path):
    shop.add(Product())
    (path := tmp_path / "channels.csv").write_text(
        "key,platform,customer,shop,catalog,access_token,portfolio_only\n"
        f"shop,Shopify,acme,{shop.domain},Products,{shop.lasting_token},no\n"
    )

    assert (await sooner.command("import", "channels", path)).exit_code == 0
    await sooner.reconcile()

    assert await sooner.quantities() == [10]
