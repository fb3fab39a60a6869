"""`sooner web`, except that a webhook is checked, read and then thrown away."""

from unittest import mock

from cli.main import web
from domain.intake.inbox import Webhook
from web.intake import Intake


async def _throw_away(_intake: Intake, _delivery: Webhook) -> None:
    pass


if __name__ == "__main__":
    with mock.patch.object(Intake, "commit", _throw_away):
        web()
