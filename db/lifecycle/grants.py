"""Give a seller's grant to the channels that it is for."""

import secrets
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from db.connections import channels, credentials, installations
from db.database import Transaction
from db.lifecycle.channel_setup import ChannelSetup
from db.lifecycle.conflicts import refuse_doubles, refuse_shared_services
from db.locks import Lock, lock
from db.polling import poll_requests
from domain.connections.accounts import Account
from domain.connections.channels import Channel, ChannelSpec, State
from domain.connections.consents import (
    ConsentRequest,
    GrantRequest,
    Terms,
    aimed,
    channel_to_reconnect,
    check_unambiguous,
    covering,
    for_each_shop,
    is_anothers,
)
from domain.connections.tokens import Grant
from domain.errors import Conflict, InvalidInput
from domain.orders import FoundBy
from domain.platforms import Platform, check_service


async def foresee(
    tx: Transaction, given: ConsentRequest, platform: Platform, now: datetime
) -> ConsentRequest:
    """Complete the request. Raise what `connect` would, before the seller takes any trouble."""
    check_service(platform, given.fulfillment_service)
    customers = await _customers(tx, given)
    check_unambiguous(given, customers)
    request = aimed(given.model_copy(update={"app": given.app and given.app.lower()}), customers)
    if request.only_reconnects and any(request.channel in (None, c.key) for c in customers):
        return request
    known = channel_to_reconnect(request, Account(), customers) if request.shop else None
    await _refuse_taken(tx, request, Account(), known)
    if known and len({known.fulfillment_service, request.fulfillment_service} - {None}) > 1:
        raise Conflict(
            f"Channel {known.key} is this shop's service {known.fulfillment_service!r}. "
            "Another name would make a second one, so only a PUT of the channel can give it."
        )
    if request.submits and not request.serves:
        raise InvalidInput("needs a fulfillment_service", field="request_fulfillment")
    its = request.model_dump(include={"platform", "customer", "shop", "fulfillment_service"})
    foreseen = Channel(key=known.key if known else "", connected_at=now, import_from=now, **its)
    await refuse_shared_services(tx, [foreseen])
    if not known:
        platform.accept(request.new_channel()).for_new_channel()
        await refuse_doubles(tx, [foreseen])
    if platform.consent and platform.consent.replaces_grants:
        return covering(request, await sharers(tx, request))
    return request


async def connect_all(
    tx: Transaction, setup: ChannelSetup, request: ConsentRequest, grant: Grant, now: datetime
) -> list[Channel]:
    """Connect a channel for each of the grant's shops, and any others that need the grant."""
    connected = []
    for each in for_each_shop(request, grant.shops, await _lock(tx, request, grant)):
        if channel := await connect(tx, setup, each, grant, now):
            connected += [channel, *await share(tx, setup, each, grant, now, but=channel.key)]
    return connected


async def connect(
    tx: Transaction, setup: ChannelSetup, request: ConsentRequest, grant: Grant, now: datetime
) -> Channel | None:
    """Reconnect or create the channel, and make it due. Return None if it is another account's."""
    known = channel_to_reconnect(request, grant.account, await _lock(tx, request, grant))
    if is_anothers(known, request, grant.account) if known else request.only_reconnects:
        return None
    await _refuse_taken(tx, request, grant.account, known)
    if known:
        return await _reconnect(tx, setup, known.key, grant, now, **request.changes())
    # The key is random, since it outlives an erasure of the account.
    key = request.channel or f"{request.platform}-{secrets.token_hex(6)}"
    spec = request.new_channel(credentials=grant.credentials)
    [change] = await setup.put(tx, {key: spec}, now, grant=grant)
    return await _start(tx, setup, change.after, grant, now)


async def claim(
    tx: Transaction, setup: ChannelSetup, id_: str, terms: Terms, now: datetime
) -> list[Channel]:
    """Make an installation a customer's channel. This is safe to repeat."""
    shop = (await installations.get(tx, setup.cipher, id_, now)).installation.shop
    await lock(tx, Lock.SHOP_TOKENS, shop)
    # Read it again under the lock, since the merchant may have been granting anew.
    held = await installations.get(tx, setup.cipher, id_, now)
    if held.grant is None:
        channel = await channels.get(tx, held.channel or "")
        if channel.customer != terms.customer:
            raise Conflict(f"It was claimed for another customer, as channel {channel.key}.")
        return [channel]
    where = held.installation.model_dump(include={"platform", "shop", "app"})
    request = ConsentRequest(**terms.model_dump(), **where)
    # This comes first, or the channel's new credentials would supersede the installation.
    await installations.record_claimed(tx, id_, "")
    if not (connected := await connect_all(tx, setup, request, held.grant, now)):
        raise Conflict(f"Channel {terms.channel} is of another shop or app.")
    await installations.record_claimed(tx, id_, connected[0].key)
    return connected


async def share(
    tx: Transaction,
    setup: ChannelSetup,
    asking: GrantRequest,
    grant: Grant,
    now: datetime,
    but: str = "",
) -> list[Channel]:
    """Give the grant to the channels whose own grant it has just ended."""
    flow = setup.platforms[asking.platform].consent
    if not (flow and flow.replaces_grants):
        return []
    await channels.lock_concerned(tx, [asking.shop or ""])
    others = [channel for channel in await sharers(tx, asking) if channel.key != but]
    return [await _reconnect(tx, setup, channel.key, grant, now) for channel in others]


async def sharers(tx: Transaction, asking: GrantRequest) -> list[Channel]:
    """Return the open channels of this shop and app, whichever customer they belong to."""
    return [channel for channel in await _open_of_shop(tx, asking) if channel.app == asking.app]


async def _reconnect(
    tx: Transaction, setup: ChannelSetup, key: str, grant: Grant, now: datetime, **changes: Any
) -> Channel:
    old = (await credentials.last_submitted(tx, setup.cipher, [key])).get(key, {})
    kept = {name: old[name] for name in grant.made_up if name in old}
    spec = ChannelSpec(credentials=grant.credentials | kept, **changes)
    [change] = await setup.put(tx, {key: spec}, now, grant=grant)
    return await _start(tx, setup, change.after, grant, now)


async def _start(
    tx: Transaction, setup: ChannelSetup, channel: Channel, grant: Grant, now: datetime
) -> Channel:
    if grant.token:
        await credentials.keep_first_token(tx, setup.cipher, channel.key, grant.token)
    if channel.next_poll_at:
        await poll_requests.request(tx, channel.key, FoundBy.CONNECTION, now)
    return channel


async def _lock(tx: Transaction, request: ConsentRequest, grant: Grant) -> list[Channel]:
    """Lock so that two links at once cannot make two channels. Return the customer's channels."""
    shops = sorted({*grant.shops, request.shop or ""} - {""})
    for seller in shops or sorted(grant.account.aliases):
        await lock(tx, Lock.SHOP_TOKENS, seller)
    await lock(tx, Lock.CONSENTS, request.customer)
    await channels.lock_concerned(tx, shops)
    return await _customers(tx, request)


async def _customers(tx: Transaction, request: ConsentRequest) -> list[Channel]:
    found = await channels.page(tx, customer=request.customer, platform=request.platform)
    key = request.channel
    if key and key not in [channel.key for channel in found] and await channels.get_many(tx, [key]):
        raise Conflict(f"Channel {key} is another customer's, or on another platform.")
    return found


async def _refuse_taken(
    tx: Transaction, request: ConsentRequest, account: Account, own: Channel | None
) -> None:
    """Refuse another customer's shop: one could be billed for the other. Only a PUT may do that."""
    if own and own.state is not State.CLOSED and (own.shop or own.belongs_to(account)):
        return
    for channel in await channels.concerned(tx, filter(None, [request.shop]), account.aliases):
        is_same = channel.shop == request.shop if request.shop else channel.belongs_to(account)
        is_anothers_open = (
            channel.customer != request.customer and channel.state is not State.CLOSED
        )
        if is_same and is_anothers_open and channel.platform == request.platform:
            what = "shop" if request.shop else "account"
            raise Conflict(f"This {what} is another customer's, as channel {channel.key}.")


async def _open_of_shop(tx: Transaction, asking: GrantRequest) -> Sequence[Channel]:
    found = (
        await channels.page(tx, platform=asking.platform, shop=asking.shop) if asking.shop else []
    )
    return [channel for channel in found if channel.state is not State.CLOSED]
