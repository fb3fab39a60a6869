"""The client and the stand-in, each against what Shopify publishes."""

import gzip
import json
from functools import cache

import graphql
import pytest

from marketplaces.shopify import queries, shipping_queries, stock_queries, topics
from marketplaces.shopify.service import queries as service_queries
from simulator.shopify import admin, bodies
from simulator.shopify.goods import Product
from simulator.shopify.webhooks import Webhook
from tests.harness import shared_data


@cache
def official(version):
    with gzip.open(shared_data(f"shopify/schema/admin_{version}.json.gz")) as file:
        return graphql.build_client_schema(json.load(file)["data"], assume_valid=True)


def sample(topic):
    return shared_data(f"shopify/bodies/{topic.replace('/', '.')}.json").read_bytes()


def sample_webhook(shop, topic):
    return Webhook(shop.domain, topic, sample(topic).replace(b"{shop}", b"shop"))


def paths(value, prefix=""):
    if isinstance(value, dict):
        return {prefix}.union(*(paths(v, f"{prefix}.{k}") for k, v in value.items()))
    return (
        {prefix}.union(*(paths(v, prefix) for v in value)) if isinstance(value, list) else {prefix}
    )


@pytest.mark.parametrize("version", ["2026-07", "2026-10"])
def test_every_query_and_topic_is_valid_and_uses_nothing_deprecated(version):
    schema, rules = official(version), [*graphql.specified_rules, graphql.NoDeprecatedCustomRule]
    modules = (queries, shipping_queries, stock_queries, service_queries)
    ours = [q for module in modules for q in vars(module).values() if isinstance(q, queries.Query)]
    ours += service_queries.ANSWERS.values()
    assert len(ours) > 30

    for query in ours:
        assert graphql.validate(schema, graphql.parse(query.text), rules) == []
    known = schema.type_map["WebhookSubscriptionTopic"].values
    assert {topics.in_graphql(topic) for topic in topics.SUBSCRIBABLE} <= known.keys()


def test_the_stand_ins_schema_is_a_part_of_the_official_one():
    for name, ours in admin.schema().type_map.items():
        if name.startswith("__"):
            continue
        theirs = official("2026-10").type_map[name]
        assert type(ours) is type(theirs)
        assert getattr(ours, "values", {}).keys() <= getattr(theirs, "values", {}).keys()
        for field_name, field in getattr(ours, "fields", {}).items():
            real = theirs.fields[field_name]
            assert str(field.type) == str(real.type), (name, field_name)
            for argument, given in getattr(field, "args", {}).items():
                assert str(given.type) == str(real.args[argument].type), (field_name, argument)


def test_the_stand_ins_bodies_have_only_fields_that_the_samples_have(shop):
    product = Product(images=[])
    made = {
        "products/update": bodies.product(product) | {"options": []},
        "product_listings/update": bodies.listing(product),
        "orders/create": bodies.order(order := shop.order()),
        "inventory_levels/update": bodies.inventory_level(
            product.variants[0], 1, 5, order.created_at
        ),
        "customers/redact": json.loads(shop.redact_buyer(order.buyer)[0].body),
        "customers/data_request": json.loads(shop.request_data(order.buyer)[0].body),
    }

    for topic, body in made.items():
        assert paths(body) - paths(json.loads(sample(topic))) == set(), topic


async def test_the_official_sample_of_every_topic_is_understood(sooner, shop):
    await sooner.connect_shop()
    await sooner.connect_shop("listed", "shop", catalogue="listings")

    async def deliver(*names):
        await sooner.deliver([sample_webhook(shop, topic) for topic in names])

    await deliver(*topics.LISTINGS[:2], *topics.PRODUCTS[:2], *topics.ORDERS[:4], *topics.INVENTORY)
    assert await sooner.quantities() == await sooner.quantities("listed") == [75, 50]
    assert (await sooner.products())[0]["tags"] == ["example", "mens", "t-shirt"]
    [order] = await sooner.orders()
    assert (order["skip_reason"], order["status"], order["total"]) == (
        "test",
        "cancelled",
        "404.95",
    )
    assert (order["ship_to"]["name"], order["ship_to"]["state"]) == ("Steve Shipper", "KY")

    await deliver(topics.LISTINGS[2], topics.PRODUCTS[2], topics.ORDERS[4])
    assert await sooner.products() == await sooner.products("listed") == []

    await deliver(topics.UNINSTALLED, *topics.PRIVACY)
    assert {row["state"] for row in await sooner.rows()} == {"done"}
    assert len(await sooner.events("privacy.")) == 3
    assert "Shipper" not in await sooner.everything_stored()
