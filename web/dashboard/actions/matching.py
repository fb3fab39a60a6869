from fastapi import Response

from db.reporting import matching
from domain.connections.channels import ChannelSpec
from domain.errors import validated
from domain.values import Key, Name, OptionalName
from web.api import channels, portfolio
from web.context import Now, Sooner
from web.dashboard.actions.routers import for_operators
from web.dashboard.notices import Notice
from web.dashboard.rendering import go_back
from web.dashboard.sessions import Form


@for_operators.post("/channels/{key}/map")
async def map_to_product(
    key: Key,
    form: Form,
    sooner: Sooner,
    now: Now,
    sku: OptionalName = None,
    listing_id: OptionalName = None,
) -> Response:
    item = validated(
        portfolio.Product, product=form.get("product", ""), sku=sku, listing_id=listing_id
    )
    async with sooner.db.transaction() as tx:
        name = await matching.product_called(tx, item.product or "")
        known = {"product": name, "contains": await matching.contents(tx, name, key)}
    await portfolio.put_product(key, name, item.model_copy(update=known), sooner, now)
    return go_back(form, Notice.MAPPED)


@for_operators.post("/channels/{key}/exclude")
async def exclude_sku(
    key: Key, sku: Name, form: Form, sooner: Sooner, now: Now, undo: bool = False
) -> Response:
    excluded = set((await channels.get_channel(key, sooner, now)).excluded_skus)
    spec = validated(ChannelSpec, excluded_skus=excluded - {sku} if undo else excluded | {sku})
    await channels.put_channel(key, spec, sooner, now)
    return go_back(form, Notice.INCLUDED if undo else Notice.EXCLUDED)
