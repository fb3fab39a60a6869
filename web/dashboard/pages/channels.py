"""Show the list of channels, one channel, and a customer's channels."""

from typing import Literal

from fastapi import Request, Response

from db.connections import channels
from db.inventory import checks
from db.reporting import listings, lookups, why
from db.shops import reconciliations
from domain.connections.consents import ConsentLink
from domain.errors import Misconfigured, NotFound
from domain.intake.inbox import RowState, lane_of
from domain.polling.tiers import Tier
from domain.reporting.status import NEEDING_ATTENTION, ChannelHealth
from domain.sales.order_filters import OrderSearch
from domain.values import Key, Name, OptionalName
from web.context import Now, Sooner
from web.dashboard.parameters import OrBlank, PageNumber, filters_of
from web.dashboard.rendering import go_to, own_page, page_router, render

router = page_router()

_LATEST = 15


@router.get("/channels")
async def channel_list(
    request: Request,
    sooner: Sooner,
    now: Now,
    state: OrBlank[ChannelHealth | Literal["needs_attention"]] = None,
    platform: OptionalName = None,
    customer: OptionalName = None,
    tier: OrBlank[Tier] = None,
    q: OptionalName = None,
    page: PageNumber = 1,
) -> Response:
    any_of = NEEDING_ATTENTION if state == "needs_attention" else [state] if state else []
    async with sooner.db.transaction() as tx:
        whole, partly = await lookups.channels_called(tx, q) if q else ([], [])
        listed = await listings.of_channels(
            tx,
            await sooner.checkup.healths(tx, now),
            page,
            any_of=any_of,
            also=[channels.in_tier(tier, sooner.polling, now)] if tier else [],
            keys=whole + partly if q else None,
            platform=platform,
            customer=await filters_of(request, tx).customers(customer),
        )
    return render(request, "channels", listed=listed, healths=list(ChannelHealth))


@router.get("/channels/{key}")
async def channel(
    key: Key, request: Request, sooner: Sooner, now: Now, page: PageNumber = 1
) -> Response:
    its, shipping = OrderSearch(channel=key), sooner.checkup.shipping
    unapplied = (RowState.DEAD, RowState.WAITING)
    async with sooner.db.transaction() as tx:
        found = await channels.get(tx, key)
        healths = await sooner.checkup.healths(tx, now)
        [(_, health)] = (await listings.of_channels(tx, healths, 1, key=key)).items
        return render(
            request,
            "channel",
            channel=found.view(sooner.polling, now),
            health=health,
            lane=lane_of(found.inbox_shop),
            story=await why.describe_channel(tx, found, now),
            orders=await listings.of_orders(
                tx, listings.order_conditions(its, shipping, now), 1, _LATEST
            ),
            stuck=await listings.of_shipments(
                tx, 1, _LATEST, stuck_by=(shipping, now), channel=key
            ),
            listings_error=(await checks.latest(tx, [key])).get(key, (None, None))[1],
            too_early=await listings.too_early(tx, key),
            polls=await listings.of_polls(tx, key, page, _LATEST),
            reconciliation=await reconciliations.find(tx, key),
            rows={
                state: await listings.of_inbox(tx, state, 1, _LATEST, shop=found.inbox_shop)
                for state in (unapplied if found.shop else ())
            },
        )


@router.get("/channels/{key}/link")
async def link(
    key: Key, sealed: str, request: Request, sooner: Sooner, back: str = "/"
) -> Response:
    """Show a link that a button has made. It is sealed, since addresses are logged."""
    try:
        made = ConsentLink.model_validate(sooner.cipher.unseal(sealed.encode())[key])
    except (Misconfigured, LookupError, TypeError, ValueError):
        raise NotFound("This address has no link. Make one on the channel's page.") from None
    async with sooner.db.transaction() as tx:
        found = await channels.get(tx, key)
    return render(request, "link", channel=found, link=made, back=own_page(back))


@router.get("/customer")
async def customer(
    name: Name, request: Request, sooner: Sooner, now: Now, page: PageNumber = 1
) -> Response:
    """Show a customer. The name is not in the path, since it may have a slash."""
    theirs, shipping = OrderSearch(customer=name), sooner.checkup.shipping
    async with sooner.db.transaction() as tx:
        healths = await sooner.checkup.healths(tx, now)
        listed = await listings.of_channels(tx, healths, page, customer=name)
        if not listed.total:
            if len(like := await filters_of(request, tx).customers(name) or []) == 1:
                return go_to("/customer", name=like[0])
            raise NotFound(f"No channel has the customer {name!r}.")
        troubled = await listings.of_channels(
            tx, healths, 1, 1, any_of=NEEDING_ATTENTION, customer=name
        )
        return render(
            request,
            "customer",
            name=name,
            channels=listed,
            troubled=troubled.total,
            orders=await listings.of_orders(
                tx, listings.order_conditions(theirs, shipping, now), 1, _LATEST
            ),
            stuck=await listings.of_shipments(
                tx, 1, _LATEST, stuck_by=(shipping, now), customer=name
            ),
        )
