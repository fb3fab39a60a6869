"""Provide `sooner doctor`. Where one check fails, those that do not depend on it still run."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Annotated

import typer

from cli import output
from cli.doctor import channel as one_channel
from cli.doctor import temporal
from cli.doctor.privacy import of_others_buyers
from cli.doctor.settings import Review, of_database_url, of_woocommerce_shops, review
from cli.doctor.tokens import of_lasting_tokens
from db import restoring, schema
from db.connections import channels, credentials
from db.limits import BULK
from db.monitoring import monitors
from domain.connections.channels import State
from domain.errors import Misconfigured, SoonerError
from domain.reporting.diagnosing import diagnose
from domain.reporting.findings import Diagnosis, Finding, Trouble, by_kind, fault
from runtime import process
from runtime.home import Home
from runtime.services import Services
from scheduling.client import TEMPORAL_ERRORS

_SHOWN_OF_A_KIND = 20


def doctor(
    as_json: output.AsJson = False,
    test_alert: Annotated[
        bool, typer.Option("--test-alert", help="Also send a message to each alert URL.")
    ] = False,
    channel: Annotated[
        str | None,
        typer.Option(metavar="KEY", help="Only try this channel's access, by reads."),
    ] = None,
) -> None:
    """Check settings, connections, schedules, workers and credentials. Exits 1 on a fault."""
    if channel:
        diagnosis = process.run(lambda services: one_channel.examine(services, channel))
    else:
        diagnosis = process.run(lambda services: _Doctor(services).examine(test_alert))
    if as_json:
        output.print_json(diagnosis)
    else:
        _show(diagnosis)
    raise typer.Exit(0 if diagnosis.healthy else 1)


def _show(diagnosis: Diagnosis) -> None:
    for alike in by_kind(diagnosis.findings):
        for found in alike[:_SHOWN_OF_A_KIND]:
            output.say(
                f"{found.level}: {found.subject}", f"  {found.problem}", f"  {found.remedy}", ""
            )
        if len(alike) > _SHOWN_OF_A_KIND:
            output.say(
                f"And {len(alike) - _SHOWN_OF_A_KIND:,} more like it, which --json lists.", ""
            )
    verdict = " No fault was found." * diagnosis.healthy
    output.say(f"Checked: {', '.join(diagnosis.checked)}.{verdict}")


@dataclass
class _Doctor:
    services: Services
    checked: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    async def examine(self, test_alert: bool) -> Diagnosis:
        published = Home(self.services.settings.home).published_review()
        settings = (
            Review.model_validate_json(published) if published else await review(self.services)
        )
        self._add("settings", *settings.findings)
        if test_alert:
            await self._alert_urls()
        if has_database := await self._database():
            await self._credentials()
            await self._work(settings)
        try:
            await self._temporal(has_database)
        except (Misconfigured, *TEMPORAL_ERRORS) as error:
            problem = str(error) if isinstance(error, Misconfigured) else "It stopped answering."
            self._add("Temporal", fault(Trouble.SETUP, "Temporal", problem, "Then run this again."))
        return Diagnosis(checked=list(dict.fromkeys(self.checked)), findings=self.findings)

    async def _alert_urls(self) -> None:
        urls, remedy = self.services.settings.alerts.urls, "Check SOONER_ALERTS__NOTIFY."
        if not urls:
            self._add("alerts", fault(Trouble.SETUP, "alerts", "No URL is set here.", remedy))
        # A URL is named by its number, since it holds a password.
        for number, url in enumerate(urls, 1):
            error = await self.services.notifier.send(url, "Sooner: a test", "Alerts reach you.")
            subject = f"alert URL {number}"
            self._add("alerts", fault(Trouble.SETUP, subject, error, remedy) if error else None)

    async def _database(self) -> bool:
        try:
            async with self.services.db.transaction() as tx:
                if not await schema.is_current(tx):
                    raise Misconfigured("The database is not up to date. Run: sooner migrate")
        except SoonerError as error:
            remedy = "See that it runs, and that SOONER_DATABASE_URL names it."
            remedy = (
                "Run this again once that is done." if isinstance(error, Misconfigured) else remedy
            )
            self._add("PostgreSQL", fault(Trouble.SETUP, "PostgreSQL", str(error), remedy))
            return False
        self._add("PostgreSQL", of_database_url(self.services.db.url))
        return True

    async def _credentials(self) -> None:
        if self.services.settings.secret_key is None:
            return
        try:
            async with self.services.db.transaction() as tx:
                await credentials.check_key(tx, self.services.cipher)
                self._add("credentials", *await of_lasting_tokens(tx, self.services))
        except Misconfigured as error:
            remedy = (
                "Set SOONER_PREVIOUS_SECRET_KEY to the old key, and run: sooner reseal. "
                "If it is lost, PATCH each channel's credentials again."
            )
            self._add("credentials", fault(Trouble.SETUP, "credentials", str(error), remedy))
        self._add("credentials")

    async def _work(self, settings: Review) -> None:
        await restoring.notice(self.services.db)
        async with self.services.db.transaction(BULK) as tx:
            self._add("privacy", *await of_others_buyers(tx))
            status = await self.services.checkup.status(tx, datetime.now(UTC))
            in_use = {monitor.source for monitor in await monitors.page(tx)}
            woocommerce = await channels.page(tx, platform="woocommerce")
        shops = [each.shop for each in woocommerce if each.shop and each.state != State.CLOSED]
        self._add("settings", of_woocommerce_shops(settings.public_origin, shops))
        in_use |= {platform for platform, state in status.channels if state != State.CLOSED}
        lacking = [
            fault(
                Trouble.SETUP, f"platform {name}", problem, "Set it for every process, and restart."
            )
            for name, problem in settings.off.items()
            if name in in_use
        ]
        found = diagnose(status, self.services.settings.alerts)
        self._add("channels, budgets, the inbox, endpoints, monitors", *lacking, *found)

    async def _temporal(self, has_database: bool) -> None:
        services, client = self.services, await self.services.temporal()
        unreachable = await temporal.of_connection(client, services.settings.temporal())
        self._add("Temporal", unreachable)
        if not unreachable:
            jobs = [
                *services.schedules,
                *(await services.patrol_schedules() if has_database else ()),
            ]
            self._add("schedules", *[found async for found in temporal.of_schedules(client, jobs)])
            self._add("workers", await temporal.of_workers(client))
            if services.settings.temporal_search_attributes:
                self._add("Temporal", await temporal.of_search_attributes(client))

    def _add(self, checked: str, *found: Finding | None) -> None:
        self.checked.append(checked)
        self.findings += filter(None, found)
