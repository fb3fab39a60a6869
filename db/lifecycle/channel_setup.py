"""Create and change channels as the user asks, one or thousands at a time."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from db import recounts
from db.cipher import Cipher
from db.connections import channels, credentials, installations, shared_portfolio
from db.database import Transaction
from db.lifecycle import closing, conflicts
from db.lifecycle.conflicts import blaming
from db.outbox import events
from db.sales import erasures, orders
from db.shipping import shipments
from db.shops import inbox, reconciliations
from domain.connections.access import Permission
from domain.connections.channels import (
    Catalogue,
    Channel,
    ChannelSpec,
    State,
    moment_of_connection,
)
from domain.connections.configuring import configure
from domain.connections.tokens import Grant
from domain.errors import Conflict, InvalidInput
from domain.events import EventType
from domain.platforms import Platforms, check_service
from domain.polling.tiers import Polling
from domain.shops.reconciliation import Cause


@dataclass(frozen=True, slots=True)
class ChannelChange:
    before: Channel | None
    after: Channel
    new_credentials: bool

    @property
    def connects(self) -> bool:
        was_connected = self.before is not None and self.before.state is State.CONNECTED
        return self.after.state is State.CONNECTED and not was_connected

    @property
    def may_import_more(self) -> bool:
        before, after = self.before, self.after
        was_closed = before is None or before.state is State.CLOSED
        is_moved = before is not None and before.import_from != after.import_from
        return after.state is not State.CLOSED and (was_closed or is_moved)

    @property
    def restarts(self) -> bool:
        before, after = self.before, self.after
        was_running = before is not None and before.running and before.mode is after.mode
        return after.running and (self.new_credentials or not was_running)

    @property
    def changes_service(self) -> bool:
        return self.after.fulfillment_service != (self.before and self.before.fulfillment_service)

    @property
    def joins_shared_portfolio(self) -> bool:
        return self.after.shared_portfolio and not (self.before and self.before.shared_portfolio)

    @property
    def begins_sending(self) -> bool:
        was_sending = self.before and self.before.sends_inventory and not self.before.zeroing_since
        return self.after.sends_inventory and not (was_sending or self.after.zeroing_since)

    @property
    def for_inventory(self) -> recounts.Trigger | None:
        before, after = self.before, self.after
        if before is None or _location(before) != _location(after):
            return recounts.Trigger.RELOCATED
        if before.syncs_inventory and not after.syncs_inventory:
            return recounts.Trigger.RELOCATED
        if self.restarts or self.begins_sending:
            return recounts.Trigger.CHECK
        return recounts.Trigger.SETTINGS if _stocking(before) != _stocking(after) else None

    @property
    def may_have_missed_webhooks(self) -> bool:
        before, after = self.before, self.after
        if not after.running:
            return False
        if before is None or not before.running or self.new_credentials:
            return True
        # A reconciliation also sets the service up, and tries its scopes.
        if after.fulfillment_service and _serving(before) != _serving(after):
            return True
        return self.changes_service or (before.app, before.catalogue) != (
            after.app,
            after.catalogue,
        )


@dataclass(frozen=True)
class ChannelSetup:
    platforms: Platforms
    polling: Polling
    cipher: Cipher

    async def put(
        self,
        tx: Transaction,
        given: Mapping[str, ChannelSpec],
        now: datetime,
        *,
        connected_by_default: datetime | None = None,
        grant: Grant | None = None,
    ) -> list[ChannelChange]:
        """Create or change channels. `grant` is the consent, if any, that gave the credentials."""
        known, blanks = await channels.get_many(tx, given), []
        # They are created in the order of their keys, so that two bulk loads cannot deadlock.
        for key in sorted(given.keys() - known):
            with blaming(key):
                blanks.append(self._blank(key, given[key], connected_by_default or now, grant, now))
        created = await channels.create_missing(tx, blanks) if blanks else set()
        stored = await channels.get_many(tx, given, lock=True)
        # Any credentials open a closed channel again, even those that it still has.
        still_open = [key for key, channel in stored.items() if channel.state is not State.CLOSED]
        submitted = await credentials.last_submitted(tx, self.cipher, still_open)

        changes, specs = [], {}
        for key, channel in stored.items():
            with blaming(key):
                specs[key] = spec = self._accepted(given[key], channel, submitted.get(key, {}))
                is_new = spec.credentials is not None and spec.credentials != submitted.get(key)
                after = configure(
                    channel,
                    spec,
                    new_credentials=is_new,
                    polled=self.platforms[channel.platform].order_source is not None,
                    polling=self.polling,
                    now=now,
                )
            if key in created:
                after = replace(after, import_from=after.import_from or moment_of_connection(now))
            if grant:
                after = _granted(after, grant, channel.permissions or ())
            changes.append(ChannelChange(None if key in created else stored[key], after, is_new))
        await conflicts.refuse_doubles(tx, [c.after for c in changes if c.may_import_more])
        await conflicts.refuse_shared_services(tx, [c.after for c in changes])
        for change in changes:
            if change.before and change.before.service_location and change.changes_service:
                await conflicts.refuse_leaving_requests(tx, change.before)
        await self._write(tx, changes, specs, now)
        return changes

    def _blank(
        self,
        key: str,
        given: ChannelSpec,
        connected_at: datetime,
        grant: Grant | None,
        now: datetime,
    ) -> Channel:
        spec = self.platforms.accept_new(given)
        if spec.credentials is None:
            raise InvalidInput("a new channel needs them", field="credentials")
        return Channel(
            key=key,
            **spec.model_dump(include={"platform", "customer", "shop"}),
            catalogue=spec.catalogue or Catalogue.NONE,
            shop_from_seller=grant is not None,
            id_scope=self.platforms[spec.platform or ""].id_scope,
            connected_at=connected_at,
            added_at=now,
        )

    def _accepted(
        self, given: ChannelSpec, stored: Channel, submitted: Mapping[str, Any]
    ) -> ChannelSpec:
        if given.platform not in (None, stored.platform):
            raise Conflict(f"Channel {stored.key} cannot move to another platform.")
        platform, spec = self.platforms[stored.platform], given.for_channel(stored)
        if spec.credentials:
            kept = {name: submitted[name] for name in submitted.keys() & platform.kept_credentials}
            spec = spec.model_copy(update={"credentials": kept | spec.credentials})
        check_service(platform, spec.fulfillment_service)
        return platform.accept(spec)

    async def _write(
        self,
        tx: Transaction,
        changes: list[ChannelChange],
        specs: Mapping[str, ChannelSpec],
        now: datetime,
    ) -> None:
        if any(change.joins_shared_portfolio for change in changes):
            await shared_portfolio.hold_still(tx)
        renewed = [c.after for c in changes if c.new_credentials]
        await credentials.submit(
            tx, self.cipher, {c.key: specs[c.key].credentials for c in renewed}
        )
        await installations.supersede(tx, renewed)
        # New credentials may be another account's, whose open orders only a full poll would find.
        await channels.save(tx, *renewed, failures=0, swept_at=None)
        await channels.overtake_polls(tx, [c.key for c in renewed])
        await channels.save(
            tx, *(c.after for c in changes if not c.new_credentials and c.after != c.before)
        )
        connected = [
            channels.news(EventType.CHANNEL_CONNECTED, c.after, self.polling, now)
            for c in changes
            if c.connects
        ]
        await events.append(tx, connected, now)
        for change in changes:
            if change.before and _rules(change.before) != _rules(change.after):
                await orders.judge_again(tx, change.after, now)
        await shipments.resume(tx, [c.after for c in changes if c.before and c.restarts], now)
        for kind in filter(None, {change.for_inventory for change in changes}):
            keys = [change.after.key for change in changes if change.for_inventory is kind]
            await recounts.for_channels(tx, kind, keys)
        await closing.make_way(tx, sending := [c.after for c in changes if c.begins_sending])
        await conflicts.refuse_second_writers(tx, sending)
        for change in changes:
            if change.connects and change.before and change.before.state is State.CLOSED:
                await closing.reserve_again(tx, change.after, now)
        await erasures.lift_from_shops(tx, [c.after for c in changes if c.connects])
        if behind := [c.after for c in changes if self.catches_up(c)]:
            await inbox.release(tx, {channel.inbox_shop for channel in behind})
            keys = [channel.key for channel in behind]
            await reconciliations.start_over(tx, keys, Cause.CONNECTED, now)

    def catches_up(self, change: ChannelChange) -> bool:
        """Return whether the change replays the shop's waiting webhooks and reconciles it."""
        reconciled = self.platforms[change.after.platform].shop_source is not None
        return reconciled and change.may_have_missed_webhooks


def _granted(channel: Channel, grant: Grant, had: Collection[Permission]) -> Channel:
    """Apply a grant. A permission that nobody is known to want may be missing, as no problem."""
    granted = replace(
        channel,
        required_permissions=tuple(sorted({*grant.required, *had})),
        account_id=grant.account.id,
        account_name=grant.account.name,
        permissions=grant.permissions,
        access_expires_at=grant.expires_at,
    )
    return granted.with_problems(grant.problems)


def _location(channel: Channel) -> tuple[object, ...]:
    return channel.inventory_location, channel.service_location


def _serving(channel: Channel) -> tuple[object, ...]:
    return channel.mode, channel.request_fulfillment


def _stocking(channel: Channel) -> tuple[object, ...]:
    numbers = channel.inventory_cap, channel.inventory_buffer
    matching = channel.shared_portfolio, channel.excluded_skus
    return channel.syncs_inventory, channel.sends_inventory, matching, numbers


def _rules(channel: Channel) -> tuple[object, ...]:
    matching = channel.portfolio_only, channel.shared_portfolio, channel.excluded_skus
    return (
        channel.mode,
        channel.import_from,
        channel.ship_unpaid,
        channel.request_fulfillment,
        matching,
    )
