"""Provide `sooner restored`."""

from cli import output
from cli.embedded import postgres
from db import restoring
from runtime import process
from runtime.home import Home
from runtime.services import Services


def restored() -> None:
    """Say that the database is from a backup, so that what it may get wrong is held back."""

    async def record(services: Services) -> None:
        home = Home(services.settings.home)
        if services.settings.database_url is None and postgres.has_data(home):
            postgres.record_restored(home)
        else:
            await restoring.check(services.db, restored=True)

    process.run(record)
    output.say(
        "Recorded. Every channel will be read again, and until you act:",
        "  no listing rises. Load a new stock count;",
        "  no pending shipment or rejection is sent. PUT each again, or delete it.",
    )
