"""Create the webhooks that a channel lacks in its shop, and re-enable disabled ones.

A shop disables a webhook at its seventh failure in a row. Enabling it again keeps that count until
a delivery succeeds, so a single further failure disables it again.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import unquote

from pydantic import BaseModel, HttpUrl, TypeAdapter, ValidationError

from domain.connections.channels import Catalogue
from domain.connections.tokens import Access
from domain.errors import AccessDenied, PlatformUnavailable
from domain.shops.reconciliation import Subscribed
from marketplaces.http import webhook_url
from marketplaces.woocommerce.rest import Credentials, Rest
from marketplaces.woocommerce.shapes import Id

EVENTS = ("created", "updated", "deleted", "restored")


class _Webhook(BaseModel):
    id: Id
    topic: str
    status: str
    delivery_url: str


_WEBHOOKS = TypeAdapter(list[_Webhook])
# The counter to increase, the path to write to, and the fields to write.
_Repair = tuple[str, str, dict[str, str]]


class Subscriptions:
    def __init__(self, rest: Rest, public_url: HttpUrl | None) -> None:
        self._rest, self._public_url = rest, public_url

    async def repair(self, access: Access) -> Subscribed:
        done: Counter[str] = Counter()
        problems: list[str] = []
        # Without its own address, Sooner cannot be sure that a webhook is not another's.
        secret = Credentials(**access.tokens.credentials).webhook_secret
        signing = {"secret": secret} if self._public_url else {}
        try:
            ours, missing = await self._survey(access)
            problems += [f"Its owner has paused {h.topic}." for h in ours if h.status == "paused"]
            if missing and not self._public_url:
                problems.append(f"No webhook sends {', '.join(missing)}. Set SOONER_PUBLIC_URL.")
            for kind, path, fields in self._repairs(access, ours, missing):
                await self._rest.write(access, path, **fields, **signing)
                done[kind] += 1
            if signing:
                await self._sign(access, [h for h in ours if h.status != "disabled"], secret)
        except (AccessDenied, PlatformUnavailable) as error:
            # A host that blocks these routes must not keep the orders from being compared.
            problems.append(f"Its webhooks could not be set up. {error}")
        return Subscribed(done["created"], tuple(problems), done["restored"])

    async def _survey(self, access: Access) -> tuple[list[_Webhook], list[str]]:
        """Return the channel's webhooks, and the topics that none of them sends."""
        resources = ["order"] + ["product"] * (access.channel.catalogue is Catalogue.PRODUCTS)
        topics = [f"{resource}.{event}" for resource in resources for event in EVENTS]
        listed = await self._listed(access)
        ours = [hook for hook in listed if hook.topic in topics and self._is_ours(access, hook)]
        return ours, [topic for topic in topics if topic not in {hook.topic for hook in ours}]

    def _repairs(
        self, access: Access, ours: list[_Webhook], missing: list[str]
    ) -> Iterator[_Repair]:
        for hook in ours:
            if hook.status == "disabled":
                yield "restored", f"webhooks/{hook.id}", {"status": "active"}
        for topic in missing if self._public_url else ():
            made = {"name": f"Sooner: {topic}", "topic": topic, "delivery_url": self._url(access)}
            yield "created", "webhooks", made

    async def _sign(self, access: Access, hooks: list[_Webhook], secret: str) -> None:
        """Set the webhooks' secret on every run, since the shop never shows which one they have."""
        # With a read-only key, the shop's owner must maintain the webhooks.
        with suppress(AccessDenied):
            for hook in hooks:
                await self._rest.write(access, f"webhooks/{hook.id}", secret=secret)

    async def _listed(self, access: Access) -> list[_Webhook]:
        try:
            return _WEBHOOKS.validate_python(await self._rest.every(access, "webhooks"))
        except ValidationError:
            raise PlatformUnavailable("The shop's list of webhooks could not be read.") from None

    def _url(self, access: Access) -> str:
        return webhook_url(self._public_url or "", "woocommerce", access.channel.key)

    def _is_ours(self, access: Access, hook: _Webhook) -> bool:
        return unquote(hook.delivery_url).rstrip("/").endswith(unquote(self._url(access)))
