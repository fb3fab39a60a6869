"""Find the faults that show in the settings alone."""

from collections.abc import Iterable, Iterator
from ipaddress import ip_address

from pydantic import HttpUrl

from db.urls import DatabaseUrl
from domain.errors import Misconfigured
from domain.monitors import StockSource
from domain.platforms import Platform
from domain.reporting.findings import Finding, Trouble, fault, warning
from domain.values import Record
from runtime.services import Services
from runtime.settings import SHORTEST_KEY, Settings

_WORDPRESS_PORTS = (80, 443, 8080)
_PRIVATE_DOMAINS = (".localhost", ".local", ".localdomain", ".internal", ".lan", ".home.arpa")


class Review(Record):
    """`sooner up` publishes its review, since a command in another terminal lacks its secrets."""

    findings: list[Finding]
    # What each platform and source lacks. That matters only if it is in use.
    off: dict[str, str]
    # The origin of SOONER_PUBLIC_URL, to be checked later against the shops connected by then.
    public_origin: HttpUrl | None = None


async def review(services: Services) -> Review:
    settings = services.settings
    findings = list(_of_keys(settings))
    for name in settings.unknown_names():
        findings.append(
            warning(
                Trouble.SETUP,
                f"setting {name}",
                "There is no such setting.",
                "Check its spelling in docs/reference/settings.md.",
            )
        )
    targets = "setting SOONER_ALERTS__NOTIFY"
    if not settings.alerts.urls:
        findings.append(
            warning(
                Trouble.SETUP,
                targets,
                "Nobody is notified of a trouble.",
                "Set it to one or more Apprise URLs.",
            )
        )
    for place, url in enumerate(settings.alerts.urls, 1):
        if not await services.notifier.accepts(url):
            findings.append(
                fault(
                    Trouble.SETUP,
                    targets,
                    f"Apprise does not know URL number {place}.",
                    "Correct it.",
                )
            )
    every: dict[str, Platform | StockSource] = {**services.platforms, **services.sources}
    public = settings.public_url
    return Review(
        findings=findings,
        off={name: one.why_off for name, one in every.items() if one.why_off},
        public_origin=public and HttpUrl(f"{public.scheme}://{public.host}:{public.port}"),
    )


def of_database_url(url: DatabaseUrl) -> Finding | None:
    if url.verifies_server or not _is_public(url.host):
        return None
    return warning(
        Trouble.SETUP,
        "setting SOONER_DATABASE_URL",
        "The server's certificate is not checked, so another could pose as it.",
        "Add sslmode=verify-full, and sslrootcert=FILE if your host has its own authority.",
    )


def of_woocommerce_shops(public: HttpUrl | None, shops: Iterable[str]) -> Finding | None:
    """Warn if a shop will not call the public URL. It accepts any, so nothing else shows this."""
    if public is None:
        return None
    for shop in shops:
        if reasons := _why_refused(public, HttpUrl(shop)):
            return warning(
                Trouble.SETUP,
                "setting SOONER_PUBLIC_URL",
                f"WooCommerce accepts webhooks to it and never sends them: {' and '.join(reasons)}."
                " New orders wait for a poll.",
                "Set it to a public address on port 80, 443 or 8080, restart, and run "
                "`sooner reconcile --all`.",
            )
    return None


def _why_refused(public: HttpUrl, shop: HttpUrl) -> list[str]:
    # A shop on this machine is a simulator, or a developer's own.
    if _is_loopback(shop) and _is_loopback(public):
        return []
    # WordPress makes an exception of the site's own host, and on it of the site's own port.
    own_host, reasons = public.host == shop.host, []
    if not (own_host or _is_public(_host(public))):
        reasons.append(f"{public.host} is not a public address")
    if public.port not in _WORDPRESS_PORTS and not (own_host and public.port == shop.port):
        reasons.append(f"its port is {public.port}")
    return reasons


def _is_public(host: str) -> bool:
    """Judge a host without resolving it, since a shop may resolve the name differently."""
    try:
        return ip_address(host).is_global
    except ValueError:
        return "." in host and not host.endswith(_PRIVATE_DOMAINS)


def _is_loopback(url: HttpUrl) -> bool:
    try:
        return ip_address(_host(url)).is_loopback
    except ValueError:
        return _host(url) == "localhost"


def _host(url: HttpUrl) -> str:
    return (url.host or "").strip("[].")


def _of_keys(settings: Settings) -> Iterator[Finding]:
    remedy = "Make a key with: openssl rand -hex 32"
    try:
        settings.secret("secret_key")
        settings.role_keys()
    except Misconfigured as error:
        yield fault(Trouble.SETUP, "keys", str(error), remedy)
    # A short one is not refused as other keys are, since stored data cannot be read without it.
    if settings.secret_key and len(settings.secret_key) < SHORTEST_KEY:
        problem = f"It has under {SHORTEST_KEY} characters, and could be guessed."
        yield warning(Trouble.SETUP, "setting SOONER_SECRET_KEY", problem, remedy)
