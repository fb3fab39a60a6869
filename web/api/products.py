from typing import Annotated

from fastapi import Query

from db.pagination import Page, page_of
from db.shops import products
from domain.shops.products import ProductView
from domain.values import OptionalName
from web.access import api_router
from web.context import DEFAULT_LIMIT, Limit, Sooner

router = api_router("products")


@router.get("/products")
async def list_products(
    sooner: Sooner,
    channel: OptionalName = None,
    platform_product_id: OptionalName = None,
    after: Annotated[str, Query(pattern=r"^[^\x00]*$", description="The last `next`.")] = "",
    limit: Limit = DEFAULT_LIMIT,
) -> Page[ProductView]:
    """List the products that are in their channel's catalogue now."""
    last_channel, _, last_id = after.partition("/")
    async with sooner.db.transaction() as tx:
        found = await products.page(
            tx,
            after=(last_channel, last_id),
            limit=limit + 1,
            channel=channel,
            platform_product_id=platform_product_id,
        )
    return page_of([(f"{p.channel}/{p.platform_product_id}", p) for p in found], limit)
