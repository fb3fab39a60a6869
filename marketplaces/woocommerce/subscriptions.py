"""A shop's webhooks for one channel: making those that it lacks, and switching them on again."""

from collections import Counter
from collections.abc import Iterator
from urllib.parse import unquote

from pydantic import BaseModel, HttpUrl, TypeAdapter, ValidationError

from domain.channels import Catalogue
from domain.errors import AccessDenied, PlatformUnavailable
from domain.platforms import Access
from domain.reconciliation import Subscribed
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
# What it counts as, where it is written, and what is.
_Repair = tuple[str, str, dict[str, str]]


class Subscriptions:
    def __init__(self, rest: Rest, public_url: HttpUrl | None) -> None:
        self._rest, self._public_url = rest, public_url

    async def mend(self, access: Access, *, anew: bool) -> Subscribed:
        resources = ["order"] + ["product"] * (access.channel.catalogue is Catalogue.PRODUCTS)
        topics = [f"{resource}.{event}" for resource in resources for event in EVENTS]
        ours = [hook for hook in await self._listed(access) if self._is_ours(access, hook)]
        ours = [hook for hook in ours if hook.topic in topics]
        missing = [topic for topic in topics if topic not in {hook.topic for hook in ours}]

        problems = [f"Its owner has paused {h.topic}." for h in ours if h.status == "paused"]
        if missing and not self._public_url:
            problems.append(f"No webhook sends {', '.join(missing)}. Set SOONER_PUBLIC_URL.")
        done: Counter[str] = Counter()
        try:
            for kind, path, fields in self._repairs(access, ours, missing, anew):
                await self._rest.write(access, path, **fields)
                done[kind] += 1
        except (AccessDenied, PlatformUnavailable) as error:
            # A host that blocks writes must not keep the orders from being compared.
            problems.append(f"Its webhooks could not be set up. {error}")
        return Subscribed(done["created"], tuple(problems), done["restored"])

    def _repairs(
        self, access: Access, ours: list[_Webhook], missing: list[str], anew: bool
    ) -> Iterator[_Repair]:
        # Without its own address, Sooner cannot be sure that a webhook is not another's.
        secret = Credentials(**access.tokens.credentials).webhook_secret
        signing = {"secret": secret} if self._public_url else {}
        for hook in ours:
            if hook.status == "disabled":
                yield "restored", f"webhooks/{hook.id}", {"status": "active"} | signing
            elif anew and signing:
                # The shop never shows a secret, so there is no telling whether it has this one.
                yield "signed", f"webhooks/{hook.id}", signing
        for topic in missing if self._public_url else ():
            made = {"name": f"Sooner: {topic}", "topic": topic, "delivery_url": self._url(access)}
            yield "created", "webhooks", made | signing

    async def _listed(self, access: Access) -> list[_Webhook]:
        try:
            return _WEBHOOKS.validate_python(await self._rest.every(access, "webhooks"))
        except ValidationError:
            raise PlatformUnavailable("The shop's list of webhooks could not be read.") from None

    def _url(self, access: Access) -> str:
        return webhook_url(self._public_url or "", "woocommerce", access.channel.key)

    def _is_ours(self, access: Access, hook: _Webhook) -> bool:
        return unquote(hook.delivery_url).rstrip("/").endswith(unquote(self._url(access)))
