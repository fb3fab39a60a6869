from datetime import timedelta

from fastapi import HTTPException, Response

from db.connections import channels as channel_rows
from db.reporting import shipment_reports
from domain.connections.access import Permission
from domain.connections.channels import ChannelSpec, Mode, State
from domain.connections.consents import ConsentRequest
from domain.errors import Conflict
from domain.values import Instant, Key
from network.urls import path
from web.api import channels, inventory
from web.consents import links
from web.context import Now, Sooner
from web.dashboard.actions.routers import Acting, for_operators, for_support
from web.dashboard.notices import Notice
from web.dashboard.rendering import go_back, go_to, own_page
from web.dashboard.sessions import Form

# Long enough for a seller to find the mail.
_LINK_LASTS = timedelta(days=3)


@for_support.post("/channels/{key}/poll")
async def poll(key: Key, form: Form, sooner: Sooner, now: Now) -> Response:
    await channels.poll_channel(key, sooner, now)
    return go_back(form, Notice.POLL)


@for_support.post("/channels/{key}/reconcile")
async def reconcile(key: Key, form: Form, sooner: Sooner, now: Now) -> Response:
    await channels.reconcile_channel(key, sooner, now)
    return go_back(form, Notice.RECONCILE)


@for_support.post("/channels/{key}/listings/check")
async def check_listings(key: Key, form: Form, sooner: Sooner) -> Response:
    await inventory.check_listings(key, sooner)
    return go_back(form, Notice.CHECK)


@for_support.post("/channels/{key}/link")
async def make_link(key: Key, session: Acting, form: Form, sooner: Sooner, now: Now) -> Response:
    async with sooner.db.transaction() as tx:
        channel, ships = await channel_rows.get(tx, key), await shipment_reports.are_used(tx, key)
    if not session.may_reconnect(channel):
        raise HTTPException(403, f"Channel {key} is closed, or only an operator may reconnect it.")
    asked = ConsentRequest(
        platform=channel.platform,
        customer=channel.customer,
        channel=key,
        permissions=(Permission.SHIP,) * ships + (Permission.INVENTORY,) * channel.syncs_inventory,
        valid_seconds=_LINK_LASTS.total_seconds(),
    )
    link = await links.create_consent_link(asked, sooner, now)
    sealed = sooner.cipher.seal({key: link.model_dump(mode="json")}).decode()
    return go_to(path("channels", key, "link"), sealed=sealed, back=own_page(form.get("next")))


@for_operators.post("/channels/{key}/import")
async def import_earlier(
    key: Key, since: Instant, form: Form, sooner: Sooner, now: Now
) -> Response:
    channel = await channels.get_channel(key, sooner, now)
    if channel.mode is not Mode.LIVE or channel.state is State.CLOSED:
        # In shadow mode it would also settle the cutover.
        raise Conflict(f"Channel {key} is not live, so it imports nothing.")
    if channel.import_from and channel.import_from <= since:
        return go_back(form, Notice.DONE_ALREADY)
    await channels.put_channel(key, ChannelSpec(import_from=since), sooner, now)
    return go_back(form, Notice.IMPORTING)
