import asyncio
import json
from dataclasses import replace
from unittest import mock

import pytest

from cli.children import free_port
from db.shops import inbox
from domain.intake.inbox import MAX_BODY_BYTES
from simulator.shopify.goods import Product
from simulator.shopify.webhooks import Webhook
from tests.inbox.helpers import stock_webhook


@pytest.fixture
def webhook(shop):
    return stock_webhook(shop, Product(description="<b>Salt & pepper</b> 塩"), 10, 0)


async def report(sooner):
    return await sooner.get("/v1/reports/inbox")


async def test_a_signed_webhook_is_committed_before_it_is_acknowledged(sooner, webhook):
    reply = await sooner.post_webhook(webhook)

    assert reply.status_code == 200
    assert await sooner.scalar("SELECT body FROM inbox") == webhook.body
    assert (await report(sooner))["pending"] == 1


async def test_any_other_signature_gets_401_and_is_counted(sooner, shopify, webhook):
    good = webhook.headers(shopify.client_secret)
    unsigned = {k: v for k, v in good.items() if "Hmac" not in k}
    forgeries = [
        (webhook.body, webhook.headers("another secret")),
        (webhook.body, unsigned),
        (webhook.body, unsigned | {"X-Shopify-Hmac-Sha256": "é".encode("latin-1")}),
        (json.dumps(json.loads(webhook.body)).encode(), good),
    ]

    for body, headers in forgeries:
        reply = await sooner.api.post("/webhooks/shopify", content=body, headers=headers)
        assert reply.status_code == 401

    assert await sooner.rows() == []
    assert (await report(sooner))["outcomes"] == {"bad_signature": 4}


async def test_without_a_secret_nothing_is_taken(start, webhook):
    sooner = await start(shopify__client_secret="")
    headers = webhook.headers("")

    reply = await sooner.api.post("/webhooks/shopify", content=webhook.body, headers=headers)

    assert reply.status_code == 401


@pytest.mark.parametrize(
    ("path", "accepted"),
    [("", {"old", "b2b new", "b2b old"}), ("/b2b", {"b2b new", "b2b old"}), ("/nobody", set())],
)
async def test_each_app_has_a_current_and_a_previous_secret(start, webhook, path, accepted):
    sooner = await start(
        shopify__previous_client_secret="old",
        shopify__apps__b2b__client_secret="b2b new",
        shopify__apps__b2b__previous_client_secret="b2b old",
    )

    for secret in ("old", "b2b new", "b2b old"):
        reply = await sooner.post_webhook(webhook, secret, f"/webhooks/shopify{path}")
        assert reply.status_code == (200 if secret in accepted else 401)


async def test_a_repeat_is_one_row_unless_it_is_another_shops(start, webhook):
    one, other = await start(), await start()

    await asyncio.gather(*(process.send(webhook) for process in (one, other) * 5))
    await one.send(replace(webhook, shop="other.myshopify.com"))

    assert [row["shop"] for row in await one.rows()] == [webhook.shop, "other.myshopify.com"]
    await other.backend.intake.report_counts()
    assert (await report(one))["outcomes"] == {"duplicate": 9}


async def test_without_an_id_only_the_very_same_delivery_is_a_repeat(sooner, shop):
    product = Product()
    first, second = (replace(stock_webhook(shop, product, n, 0), id="") for n in (1, 2))

    await sooner.send(first, second, first)

    assert len(await sooner.rows()) == 2


async def test_requests_that_come_together_share_a_commit(sooner, shop):
    burst = [stock_webhook(shop, Product(), 1, 0) for _ in range(40)]

    with mock.patch.object(inbox, "take_in", wraps=inbox.take_in) as take_in:
        await asyncio.gather(*map(sooner.send, burst))

    assert len(await sooner.rows()) == 40
    assert take_in.call_count < 10


async def test_without_the_database_the_sender_is_told_to_try_again(start, webhook):
    sooner = await start(database_url=f"postgres://sooner@127.0.0.1:{free_port()}/gone")

    assert (await sooner.post_webhook(webhook)).status_code == 503


async def test_a_commit_that_fails_is_not_acknowledged(sooner, webhook):
    await sooner.sql("""
        CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''no''; END'
    """)
    await sooner.sql("""
        CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON inbox DEFERRABLE INITIALLY DEFERRED
        FOR EACH ROW EXECUTE FUNCTION refuse()
    """)

    assert (await sooner.post_webhook(webhook)).status_code == 503
    assert (await report(sooner))["outcomes"] == {"not_committed": 1}


async def test_without_temporal_the_sender_notices_nothing(start, webhook):
    sooner = await start(temporal_address=f"127.0.0.1:{free_port()}")

    await sooner.send(webhook)

    assert (await report(sooner))["pending"] == 1


async def test_ten_megabytes_pass_and_more_is_refused_unread(sooner, shop, webhook):
    await sooner.connect_shop()
    await sooner.deliver(replace(webhook, body=webhook.body.ljust(MAX_BODY_BYTES)))
    sent = 0

    async def endless():
        nonlocal sent
        while True:
            sent += 2**20
            yield b" " * 2**20

    reply = await sooner.api.post("/webhooks/shopify", content=endless())

    assert (reply.status_code, sent) == (413, MAX_BODY_BYTES + 2**20)
    assert (await report(sooner))["outcomes"] == {"applied": 1, "too_large": 1}


async def test_what_cannot_be_used_is_acknowledged_counted_and_kept(sooner, shop, webhook):
    await sooner.connect_shop()

    await sooner.deliver(
        Webhook(shop.domain, "products/update", b"<html>\xff\x00"),
        Webhook(shop.domain, "products/update", b"[" * 100_000),
        Webhook(shop.domain, "product_listings/delete", b"{}"),
        Webhook(shop.domain, "products/update", b'{"id": 1, "updated_at": "soon"}'),
        replace(webhook, shop="stranger.myshopify.com"),
    )

    rows = await sooner.rows()
    assert [(row["state"], row["outcome"]) for row in rows] == [
        ("ignored", "not_json"),
        ("ignored", "not_json"),
        ("ignored", "unknown_topic"),
        ("dead", "unreadable"),
        ("waiting", "unknown_shop"),
    ]
    assert rows[3]["problem"].startswith("updated_at: ")
    assert (await sooner.get(f"/v1/inbox/{rows[0]['id']}"))["body"].startswith("<html>")
    counted = await report(sooner)
    assert (counted["pending"], counted["dead"], counted["waiting"]) == (0, 1, 1)
    assert sum(counted["outcomes"].values()) == 5


async def test_an_unknown_shops_rows_are_replayed_when_its_channel_is_created(sooner, shop):
    order = shop.order()
    await sooner.deliver(shop.add(Product()), shop.place(order))
    assert set(await sooner.outcomes()) == {"unknown_shop"}

    await sooner.connect_shop()
    await sooner.drain()

    assert await sooner.quantities() == [10]
    imported = await sooner.order(order)
    assert (imported["imported"], imported["wait_seconds"]) == (True, None)


async def test_nul_characters_half_emoji_and_long_ids_survive(sooner, shop):
    await sooner.connect_shop()
    product = Product(title="a\0b HALF", id=788032119674292922)
    product.variants[0].sku = "SKU\0"
    order = shop.order(product, note="ring\0twice")
    sent = [*shop.add(product), *shop.place(order)]

    await sooner.deliver([replace(w, body=w.body.replace(b"HALF", rb"\ud83d")) for w in sent])

    [stored], imported = await sooner.products(), await sooner.order(order)
    assert (stored["platform_product_id"], stored["title"]) == ("788032119674292922", "a\0b ?")
    assert imported["buyer_note"] == "ring\0twice"
    assert imported["lines"][0]["listing_id"] == "788032119674292922"
    assert [event["data"] for event in await sooner.events("product.")] == [stored]
