"""Apply a PUT to a channel."""

from dataclasses import replace
from datetime import datetime

from domain.connections.channels import Channel, ChannelSpec, Mode, State, counting, promoted
from domain.errors import Conflict, InvalidInput
from domain.polling.tiers import Polling
from domain.values import LONG_AGO


def configure(
    before: Channel,
    spec: ChannelSpec,
    *,
    new_credentials: bool,
    polled: bool,
    polling: Polling,
    now: datetime,
) -> Channel:
    """Return the channel with `spec` applied. Applying the same spec again changes nothing."""
    if spec.shop != before.shop:
        raise Conflict(f"Channel {before.key} cannot move to another shop.")
    new_orders = [at for at in [spec.last_order_at] if at and before.is_latest_order(at)]
    given = spec.given()
    if spec.ship_unpaid:
        given["ship_unpaid"] = tuple(sorted(set(spec.ship_unpaid)))
    if spec.excluded_skus:
        given["excluded_skus"] = tuple(sorted(set(spec.excluded_skus)))
    as_given = {name: given[name] for name in given.keys() - {"credentials", "last_order_at"}}
    after = _with_service(before, replace(counting(before, new_orders), **as_given), spec, now)
    after = replace(after, awaits_cutover=_awaits_cutover(before, after.mode, spec.import_from))
    if after.mode is Mode.LIVE and after.awaits_cutover:
        raise Conflict(
            f"Channel {before.key} has been in shadow mode. To go live it needs import_from: "
            "the time from which orders are Sooner's, and no longer the other system's."
        )
    if installed_at := _installed_at(before, after, new_credentials, now):
        after = replace(after, state=State.CONNECTED, last_error=None, installed_at=installed_at)
        # A new grant has scopes of its own, and may be another account's.
        after = replace(after, permissions=None, access_expires_at=None)
        after = replace(after, required_permissions=(), access_problems=(), zeroing_since=None)
        after = replace(after, account_id=None, account_name=None, push=None, push_checked_at=None)
    after = after.with_problems(after.access_problems)

    if not after.running:
        return after.stopped(after.state, after.last_error)
    if not (polled or after.fulfillment_service):
        return replace(after, next_poll_at=None)
    if new_credentials or before.next_poll_at is None:
        return replace(after, next_poll_at=now)
    return promoted(before, after, polling, now)


def _with_service(before: Channel, after: Channel, spec: ChannelSpec, now: datetime) -> Channel:
    if not after.fulfillment_service:
        if spec.request_fulfillment:
            raise InvalidInput("needs a fulfillment_service", field="request_fulfillment")
        return replace(after, request_fulfillment=False, service_location=None, service_from=None)
    if spec.inventory_location:
        problem = "must be left out, since a fulfillment_service has its own location"
        raise InvalidInput(problem, field="inventory_location")
    if after.fulfillment_service == before.fulfillment_service:
        return after
    # A channel that has been shipping goes on as it was, until its service is in place.
    since = LONG_AGO if before.added_at == now else before.service_from
    return replace(after, service_location=None, service_from=since)


def _installed_at(
    before: Channel, after: Channel, new_credentials: bool, now: datetime
) -> datetime | None:
    """Return the time of the new install that the change implies, or None if there is none."""
    is_first = before.added_at == now
    dated = is_first or after.connected_at > max(before.connected_at, before.installed_at)
    if new_credentials:
        return after.connected_at if dated else now
    # Some credentials survive a reinstall, so a later `connected_at` also implies one.
    return after.connected_at if dated and before.state is State.UNINSTALLED else None


def _awaits_cutover(before: Channel, mode: Mode, import_from: datetime | None) -> bool:
    if import_from and (mode is Mode.LIVE or import_from != before.import_from):
        return False
    # A time left from an earlier cutover does not count: the other system has shipped since.
    return before.awaits_cutover or (mode is Mode.SHADOW and before.mode is not Mode.SHADOW)
