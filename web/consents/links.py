"""The user's app calls these routes to have a seller connected."""

from db.connections import installations
from db.lifecycle import consents, grants
from db.limits import BULK
from db.pagination import Page, page_of
from db.quotas.budgets import Quotas
from domain.connections.channels import ChannelView
from domain.connections.consents import ConsentLink, ConsentRequest, Installation, Terms
from domain.errors import InvalidInput, Misconfigured
from domain.roles import Role
from domain.values import Name, OptionalName
from web.access import api_router, only_for
from web.consents.redeeming import flow_of, get_going
from web.context import DEFAULT_LIMIT, Limit, Now, Sooner

router = api_router("channels")


@router.post("/consents", status_code=201)
async def create_consent_link(request: ConsentRequest, sooner: Sooner, now: Now) -> ConsentLink:
    """Create a link by which a customer connects a shop, reconnects one, or allows more."""
    flow, platform = flow_of(sooner, request.platform), sooner.platforms[request.platform]
    if request.shop:
        shop = await flow.locate(request.shop, Quotas(sooner.db, platform.limits, "consent"))
        request = request.model_copy(update={"shop": shop})
    async with sooner.db.transaction() as tx:
        state, expires_at = await consents.begin(tx, request, platform, now)
        link = await consents.get(tx, request.platform, state)
        try:
            return ConsentLink(url=flow.link(state, link.asking), expires_at=expires_at)
        except Misconfigured as error:
            raise InvalidInput(str(error), field="platform") from None


# An id is all that a claim needs, so support does not see them.
@router.get("/installations", openapi_extra=only_for(Role.OPERATOR))
async def list_installations(
    sooner: Sooner,
    now: Now,
    shop: OptionalName = None,
    after: OptionalName = None,
    limit: Limit = DEFAULT_LIMIT,
) -> Page[Installation]:
    """List the shops that have installed your app, and that no customer has claimed."""
    async with sooner.db.transaction() as tx:
        its = shop and shop.lower()
        found = await installations.page(tx, now, after=after or "", limit=limit + 1, shop=its)
    return page_of([(each.id, each) for each in found], limit)


@router.get("/installations/{installation}", openapi_extra=only_for(Role.OPERATOR))
async def get_installation(installation: Name, sooner: Sooner, now: Now) -> Installation:
    """Get an unclaimed installation."""
    async with sooner.db.transaction() as tx:
        return (await installations.get(tx, sooner.cipher, installation, now)).installation


@router.post("/installations/{installation}/claim")
async def claim_installation(
    installation: Name, terms: Terms, sooner: Sooner, now: Now
) -> ChannelView:
    """Make the installation a channel of this customer. Safe to repeat."""
    async with sooner.db.transaction(BULK) as tx:
        connected = await grants.claim(tx, sooner.channel_setup, installation, terms, now)
    get_going(sooner, connected)
    return connected[0].view(sooner.polling, now)
