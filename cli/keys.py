"""Provide `sooner key` and `sooner reseal`."""

import typer

from domain.errors import Misconfigured
from runtime import exits, settings


def key() -> None:
    """Print the API key."""
    with exits.in_one_line():
        typer.echo(settings.load().secret("api_key"))


def reseal() -> None:
    """Encrypt under SOONER_SECRET_KEY whatever is still under SOONER_PREVIOUS_SECRET_KEY."""
    # Imported here, since `sooner key` needs none of them.
    from db import key_rotation
    from runtime import process
    from runtime.services import Services

    async def run(services: Services) -> None:
        if not services.settings.previous_secret_key:
            # In a shell that knows only the old key, everything would look done.
            raise Misconfigured("Set SOONER_PREVIOUS_SECRET_KEY to the key that is being replaced.")
        moved, unreadable = await key_rotation.reseal(services.db, services.cipher)
        typer.echo(f"Encrypted anew: {moved:,}.")
        if unreadable:
            where = ", ".join(f"{count:,} in {table}" for table, count in unreadable.items())
            raise Misconfigured(
                "Neither SOONER_SECRET_KEY nor SOONER_PREVIOUS_SECRET_KEY opens some secrets "
                f"({where}). They are left as they were."
            )
        typer.echo("Every stored secret is under SOONER_SECRET_KEY.")

    process.run(run)
