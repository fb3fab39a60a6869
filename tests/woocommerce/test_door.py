from dataclasses import replace

from simulator.woocommerce.goods import Order, Product


async def counted(sooner):
    await sooner.backend.intake.report_counts()
    return (await sooner.get("/v1/reports/inbox"))["outcomes"]


async def test_the_ping_gets_exactly_200_even_before_its_channel_exists(sooner):
    for key in ("shop", "coming-soon"):
        reply = await sooner.api.post(f"/webhooks/woocommerce/{key}", data={"webhook_id": 7})
        assert reply.status_code == 200

    assert (await sooner.rows(), await counted(sooner)) == ([], {"ping": 2})


async def test_only_the_channels_own_secret_is_taken(sooner, shop):
    await sooner.connect_woo("other")
    await sooner.connect_woo("closed")
    await sooner.call("DELETE", "/v1/channels/closed")
    await sooner.connect("seller")
    sent = shop.place(Order())

    replies = [
        await sooner.post_webhook(sent, "wh_other"),
        await sooner.post_webhook(sent, "wh_closed", "/webhooks/woocommerce/closed"),
        await sooner.api.post("/webhooks/woocommerce/shop", content=sent.body),
        *[
            await sooner.post_webhook(sent, path=f"/webhooks/woocommerce{key}")
            for key in ("/other", "/seller", "/nobody", "/%00", "")
        ],
    ]

    assert {reply.status_code for reply in replies} == {401}
    assert (await sooner.rows(), await counted(sooner)) == (
        [],
        {"bad_signature": 7, "channel_closed": 1},
    )


async def test_a_new_secret_counts_at_once_and_as_the_shop_decodes_it(sooner, shop):
    await sooner.patch(credentials=shop.credentials() | {"webhook_secret": "a&amp;b&copy;"})
    sent = shop.place(Order())

    assert (await sooner.post_webhook(sent)).status_code == 401
    assert (await sooner.post_webhook(sent, "a&b&copy;")).status_code == 200


async def test_orders_that_share_a_delivery_id_all_count_and_a_repeat_does_not(sooner, shop):
    first, second = shop.place(Order()), shop.place(Order())
    for sent, delivery_id in ((first, "same"), (second, "same"), (first, "later")):
        headers = sent.headers("wh_shop") | {"X-WC-Webhook-Delivery-ID": delivery_id}
        await sooner.api.post("/webhooks/woocommerce/shop", content=sent.body, headers=headers)
    await sooner.drain()

    assert await sooner.outcomes() == ["applied", "applied"]
    assert [order["found_by"] for order in await sooner.orders(imported=True)] == ["push"] * 2


async def test_a_staging_copys_webhook_only_makes_sooner_ask_the_real_shop(sooner, shop):
    shop.place(real := Order())
    trial = shop.emit("order.created", Order(id=real.id, street="1 Staging Road").body())

    await sooner.deliver(replace(trial, source="https://staging.example/shop"))
    assert await sooner.orders() == []
    await sooner.refetch()

    assert (await sooner.order(real))["ship_to"]["line1"] == real.street


async def test_a_signed_body_of_no_use_is_kept_with_its_reason(sooner, shop):
    await sooner.deliver(
        shop.emit("coupon.deleted", {"id": 16}),
        shop.emit("order.updated", {"code": "woocommerce_rest_cannot_view"}),
        shop.emit("order.updated", {"code": "woocommerce_rest_shop_order_invalid_id"}),
        shop.emit("product.updated", {"id": 5}),
        replace(shop.add(Product()), body=b"<html>"),
    )

    expected = ["unknown_topic", "unreadable", "stale", "unreadable", "not_json"]
    assert await sooner.outcomes() == expected


async def test_a_shop_connected_twice_imports_once_and_ids_are_by_shop(sooner, shop, woocommerce):
    await sooner.connect_woo("again", "shop")
    await sooner.connect_woo("other")
    sent = shop.place(order := Order())

    await sooner.deliver(sent, woocommerce.shop("other").place(Order(id=order.id)))
    await sooner.deliver(sent, path="/webhooks/woocommerce/again")
    await sooner.poll("again")

    assert sorted(event["key"] for event in await sooner.events()) == [
        f"order:woocommerce:{woocommerce.address}/{name}:{order.id}" for name in ("other", "shop")
    ]


async def test_one_shop_cannot_be_connected_with_and_without_www(sooner, shop):
    async def put(key, url, **fields):
        body = {"platform": "woocommerce", "customer": "acme", "shop": url, **fields}
        body |= {"credentials": shop.credentials(), "portfolio_only": False}
        return (await sooner.api.put(f"/v1/channels/{key}", json=body)).status_code

    assert await put("bare", "mugs.example", last_order_at="2026-01-01T00:00:00Z") == 200
    assert await put("www", "www.mugs.example") == 409
    await sooner.call("DELETE", "/v1/channels/bare")
    assert await put("www", "www.mugs.example", import_from="2026-01-01T00:00:00Z") == 409
    assert await put("www", "www.mugs.example") == 200
    assert await put("www", "www.mugs.example", import_from="2026-01-02T00:00:00Z") == 200
    assert await put("www", "www.mugs.example", import_from="2025-12-31T00:00:00Z") == 409
    assert await put("bare", "mugs.example") == 409
