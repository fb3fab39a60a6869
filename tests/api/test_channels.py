import pytest

from tests.harness import ago, instant


async def test_a_channel_is_due_at_once_and_never_shows_its_credentials(sooner):
    before = ago()

    channel = await sooner.connect()

    assert (channel["tier"], channel["state"], channel["mode"]) == ("active", "connected", "live")
    assert before <= instant(channel["next_poll_at"]) <= ago()
    assert "v^1.1" not in str([channel, await sooner.channel(), await sooner.events("")])


async def test_a_repeated_put_changes_nothing(sooner, ebay):
    await sooner.connect()
    await sooner.poll()
    polled = await sooner.channel()

    assert await sooner.connect() == polled
    await sooner.poll()

    assert await sooner.event_types("") == ["channel.connected"]
    assert "lastmodifieddate" in ebay.asked()[-1].query["filter"]
    assert len(ebay.asked("token")) == 1


async def test_patch_changes_only_what_it_names(sooner):
    before = await sooner.connect(portfolio_only=True, mode="shadow")

    assert await sooner.patch(customer="globex") == before | {"customer": "globex"}


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"portfolio_only": None}, "portfolio_only: is required"),
        ({"platform": "etsy"}, "platform: must be one of ebay"),
        ({"credentials": None}, "credentials: a new channel needs them"),
        ({"credentials": {"access_token": "x"}}, "credentials.refresh_token"),
        ({"mdoe": "shadow"}, "mdoe"),
        ({"import_from": "2026-01-01T00:00:00"}, "import_from: Input should have timezone"),
        ({"customer": "a\0b"}, "customer: control characters"),
    ],
)
async def test_a_bad_channel_is_refused_whole(sooner, change, said):
    reply = await sooner.api.put("/v1/channels/shop", json=sooner.ebay_channel("shop") | change)

    assert reply.status_code == 422
    assert said in reply.json()["detail"]
    assert (await sooner.api.get("/v1/channels/shop")).status_code == 404


async def test_closing_keeps_the_orders_and_erases_the_credentials(sooner, ebay):
    await sooner.connect()
    ebay.sell("shop")
    await sooner.poll()

    await sooner.call("DELETE", "/v1/channels/shop", force=True)

    closed = await sooner.channel()
    assert (closed["state"], closed["tier"], closed["next_poll_at"]) == ("closed", None, None)
    assert len(await sooner.orders(channel="shop")) == 1
    assert await sooner.scalar("SELECT count(*) FROM credentials") == 0
    assert (await sooner.api.post("/v1/channels/shop/poll")).status_code == 409

    await sooner.connect()
    await sooner.poll()
    assert await sooner.event_types() == ["order.imported"]


async def test_lists_are_paged(sooner):
    keys = ["B", "a", "a b", "é", "店"]
    for key in keys:
        await sooner.connect(key)

    seen, cursor = [], ""
    while cursor is not None:
        page = await sooner.get("/v1/channels", limit=2, after=cursor)
        seen.append([channel["key"] for channel in page["items"]])
        cursor = page["next"]

    assert seen == [keys[:2], keys[2:4], keys[4:]]
    assert (await sooner.api.get("/v1/channels?limit=1001")).status_code == 422


async def test_products_are_put_and_deleted_one_at_a_time(sooner):
    await sooner.connect()
    await sooner.set_portfolio({"product": "mug", "sku": "MUG"}, {"product": "cup", "sku": "CUP"})
    path = "/v1/channels/shop/portfolio"

    await sooner.call("PUT", f"{path}/lamp/brass", {"listing_id": 110000000003})
    await sooner.call("DELETE", f"{path}/cup")

    assert (await sooner.get(path))["items"] == [
        {"product": "mug", "sku": "MUG", "listing_id": None, "contains": []},
        {"product": "lamp/brass", "sku": None, "listing_id": "110000000003", "contains": []},
    ]


@pytest.mark.parametrize(
    ("items", "said"),
    [
        ([{"product": "a"}], "give a sku, a listing_id or both"),
        ([{"product": "a", "sku": "X"}, {"product": "b", "sku": "X"}], "could not tell them apart"),
    ],
)
async def test_a_bad_portfolio_leaves_the_old_one(sooner, items, said):
    await sooner.connect()
    await sooner.set_portfolio({"product": "mug", "sku": "MUG"})

    reply = await sooner.api.put("/v1/channels/shop/portfolio", json={"items": items})

    assert said in reply.json()["detail"]
    assert len((await sooner.get("/v1/channels/shop/portfolio"))["items"]) == 1
