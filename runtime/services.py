"""Build the services that every kind of process needs from the settings."""

from collections.abc import AsyncIterator, Collection, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from functools import cached_property

from temporalio.client import Client

from db.calling import Caller
from db.cipher import Cipher
from db.connections import channels
from db.database import Database
from db.lifecycle.channel_setup import ChannelSetup
from db.monitoring import monitors
from db.outbox.listener import Listener
from db.reporting.status import Checkup
from domain.monitors import StockSources
from domain.platforms import Platforms
from marketplaces import registry
from marketplaces.http import Connections
from outbound.notifications import AppriseNotifier
from runtime.settings import Settings
from scheduling import client, patrol_schedules, schedules
from scheduling.labels import Labels
from scheduling.schedules import Recurring
from scheduling.signals import Signals

_INTAKE_CONNECTIONS = 3


class Services:
    """Each service is made at first use, so that a command needs only the settings that it uses."""

    def __init__(self, settings: Settings, cleanup: AsyncExitStack) -> None:
        self.settings = settings
        self._cleanup = cleanup

    @cached_property
    def db(self) -> Database:
        settings = self.settings
        db = Database(settings.secret("database_url"), pool_size=settings.database_pool_size)
        self._cleanup.push_async_callback(db.close)
        return db

    @cached_property
    def intake_db(self) -> Database:
        """Return a pool that only webhooks use, so that nothing else can keep them waiting."""
        db = Database(self.settings.secret("database_url"), pool_size=_INTAKE_CONNECTIONS)
        self._cleanup.push_async_callback(db.close)
        return db

    @cached_property
    def listener(self) -> Listener:
        listener = Listener(self.db)
        self._cleanup.push_async_callback(listener.close)
        return listener

    @cached_property
    def cipher(self) -> Cipher:
        previous = self.settings.previous_secret_key
        return Cipher(
            self.settings.secret("secret_key"), previous.get_secret_value() if previous else None
        )

    @cached_property
    def _http(self) -> Connections:
        connections = Connections()
        self._cleanup.push_async_callback(connections.aclose)
        return connections

    @cached_property
    def platforms(self) -> Platforms:
        return registry.platforms(self.settings, self._http)

    @cached_property
    def sources(self) -> StockSources:
        return registry.stock_sources(self.settings, self._http)

    @cached_property
    def notifier(self) -> AppriseNotifier:
        return AppriseNotifier(self.settings.alerts.timeout_seconds)

    @cached_property
    def caller(self) -> Caller:
        return Caller(self.db, self.cipher, self.platforms, self.settings.polling)

    @cached_property
    def channel_setup(self) -> ChannelSetup:
        return ChannelSetup(self.platforms, self.settings.polling, self.cipher)

    @cached_property
    def schedules(self) -> list[Recurring]:
        return self._linked(schedules.wanted(self.settings.polling, self.settings.retention))

    @cached_property
    def checkup(self) -> Checkup:
        intervals = {job.id: job.every.total_seconds() for job in self.schedules}
        return Checkup(
            self.platforms,
            self.sources,
            self.settings.polling,
            intervals,
            self.settings.shipments,
            self.settings.inventory,
        )

    async def patrol_schedules(self) -> list[Recurring]:
        async with self.db.transaction() as tx:
            return self._linked(map(patrol_schedules.of, await monitors.page(tx)))

    async def temporal(self) -> Client:
        return await client.connect(self.settings.temporal())

    async def signals(self, temporal: Client | None = None) -> Signals:
        temporal = temporal or await self.temporal()
        return Signals(temporal, self.labels(temporal))

    def labels(self, temporal: Client) -> Labels:
        async def owners(keys: Collection[str]) -> dict[str, tuple[str, str]]:
            async with self.db.one_statement() as tx:
                return await channels.owners(tx, keys)

        wanted = self.settings.temporal_search_attributes
        return Labels(temporal, owners, self.settings.dashboard(), wanted=wanted)

    def _linked(self, jobs: Iterable[Recurring]) -> list[Recurring]:
        return [replace(job, dashboard_url=self.settings.dashboard()) for job in jobs]


@asynccontextmanager
async def open_services(settings: Settings) -> AsyncIterator[Services]:
    async with AsyncExitStack() as cleanup:
        yield Services(settings, cleanup)
