"""Find Shopify tokens that do not expire, which Shopify refuses to a public app from 2027-01-01."""

from db.connections import channels, credentials
from db.database import Transaction
from domain.connections.channels import State
from domain.reporting.findings import Finding, Trouble, warning
from marketplaces.shopify.settings import prefix_of
from runtime.services import Services


async def of_lasting_tokens(tx: Transaction, services: Services) -> list[Finding]:
    custom = {name for name, app in services.settings.shopify.every_app().items() if app.custom_app}
    connected = await channels.page(tx, platform="shopify", state=State.CONNECTED)
    of_public_apps = {c.key: c for c in connected if (c.app or "") not in custom}
    held = await credentials.current(tx, services.cipher, of_public_apps)
    return [
        warning(
            Trouble.ACCESS_EXPIRING,
            f"channel {key}",
            "Its token is of the kind that does not expire. From 2027-01-01 Shopify refuses "
            "those, unless the app is a custom one.",
            "Have the merchant connect again, by a link from POST /v1/consents. "
            f"For a custom app, set {prefix_of(channel.app)}CUSTOM_APP=true.",
        )
        for key, channel in of_public_apps.items()
        if held.get(key, {}).keys() == {"access_token"}
    ]
