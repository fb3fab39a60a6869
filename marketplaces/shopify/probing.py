"""Find out which scopes and approvals a Shopify shop's grant lacks, and who can change that."""

from collections.abc import Collection
from dataclasses import dataclass

from pydantic import BaseModel

from domain.connections.access import AccessProblem, Permission
from domain.connections.tokens import Access
from domain.errors import AccessDenied
from marketplaces.fields import at
from marketplaces.shopify import queries, scopes
from marketplaces.shopify.admin import Admin
from marketplaces.shopify.pages import shaped
from marketplaces.shopify.refusals import NotApproved
from marketplaces.shopify.service.fulfiller import ShopifyFulfiller

_STOCK_CALLBACK = AccessProblem(
    permission=Permission.INVENTORY,
    message=(
        "Shopify takes the service's stock from its callbackUrl, over Sooner's numbers. "
        "Set its inventoryManagement to false, with fulfillmentServiceUpdate."
    ),
    fixed_by="you",
)


class _Scope(BaseModel):
    handle: str


class _Installation(BaseModel):
    granted: list[_Scope] = at("accessScopes")
    declared: list[_Scope] = at("app.requestedAccessScopes")


@dataclass(frozen=True, slots=True)
class Scopes:
    granted: set[str]
    # Those in the app's configuration. If there are any, Shopify ignores what a link asks for.
    declared: set[str]

    def problem(self, permission: Permission | None, needed: list[str]) -> AccessProblem | None:
        if not (missing := [scope for scope in needed if scope not in self.granted]):
            return None
        names = ", ".join(missing)
        if self.declared and not self.declared.issuperset(missing):
            message = (
                f"The Shopify app lacks {names}. Add that to `scopes` in shopify.app.toml, deploy "
                "it, and then send the merchant a new link."
            )
            return AccessProblem(permission=permission, message=message, fixed_by="you")
        message = f"The merchant has not granted {names}. Send a link, and have all of it approved."
        return AccessProblem(permission=permission, message=message, fixed_by="seller")


async def scopes_of(admin: Admin, access: Access) -> Scopes:
    found = shaped(_Installation, (await admin.ask(access, queries.SCOPES)).root)
    lists = (found.granted, found.declared)
    return Scopes(*(scopes.with_implied(scope.handle for scope in each) for each in lists))


async def probe(
    admin: Admin, access: Access, wanted: Collection[Permission]
) -> list[AccessProblem]:
    # A new grant, or a new approval, may allow the fields that were denied.
    admin.forget_withheld(access)
    has, channel = await scopes_of(admin, access), access.channel
    needed = {p: scopes.needed(channel.catalogue, [p]) for p in (None, *sorted(wanted))}
    serves = bool(channel.fulfillment_service)
    needed[None] += scopes.for_service(serves=serves, submits=channel.request_fulfillment)
    found = [has.problem(*each) for each in needed.items()]
    if channel.service_location and channel.sends_inventory and not any(found):
        service = await ShopifyFulfiller(admin).find(access)
        found += [_STOCK_CALLBACK] if service and service.is_asked_for_stock else []
    if scopes.ORDERS.scope in has.granted:
        try:
            await admin.ask(access, queries.AN_ORDER)
        except AccessDenied as error:
            whose = "you" if isinstance(error, NotApproved) else "seller"
            found.append(AccessProblem(permission=None, message=str(error), fixed_by=whose))
    if retired := admin.retired_version:
        found.append(AccessProblem(permission=None, message=retired, fixed_by="you", blocks=False))
    return [problem for problem in found if problem]
