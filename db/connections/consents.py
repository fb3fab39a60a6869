"""Consent links that are waiting for their seller, and the channel that one ends in."""

import hashlib
import secrets
from datetime import datetime, timedelta

from sqlalchemy import delete, insert

from db.connections import channels
from db.connections.channel_setup import ChannelSetup
from db.database import Lock, Transaction, lock
from db.polling import poll_requests
from db.tables import consents
from domain.channels import Channel, ChannelPatch, ChannelSpec
from domain.consents import ConsentRequest, channel_to_mend, check_unambiguous
from domain.errors import Conflict
from domain.orders import FoundBy
from domain.platforms import Grant, Platform


async def begin(
    tx: Transaction, request: ConsentRequest, platform: Platform, now: datetime
) -> tuple[str, datetime]:
    """Returns the state and its expiry. What would fail after the seller has agreed fails here."""
    customers = await _customers(tx, request)
    check_unambiguous(request, customers)
    if not (request.only_mends and any(request.channel in (None, c.key) for c in customers)):
        platform.accept(_new_spec(request))
    state, expires_at = secrets.token_urlsafe(32), now + timedelta(seconds=request.valid_seconds)
    row = {"state": _hashed(state), "request": request, "expires_at": expires_at}
    await tx.execute(insert(consents), row | {"platform": request.platform})
    return state, expires_at


async def take(
    tx: Transaction, platform: str, state: str
) -> tuple[ConsentRequest, datetime] | None:
    """The request and its expiry. Only one caller ever gets them."""
    which = (consents.c.state == _hashed(state), consents.c.platform == platform)
    row = (await tx.execute(delete(consents).where(*which).returning(consents))).first()
    return (ConsentRequest.model_validate(row.request), row.expires_at) if row else None


async def connect(
    tx: Transaction, setup: ChannelSetup, request: ConsentRequest, grant: Grant, now: datetime
) -> Channel | None:
    """Mend or create the channel, and make it due. None if it is another account's."""
    # Two links that are followed at once must not make two channels.
    await lock(tx, Lock.CONSENTS, request.customer)
    known = channel_to_mend(request, grant.account, await _customers(tx, request))
    if known and known.account.aliases and not known.belongs_to(grant.account):
        return None
    if not known and request.only_mends:
        return None
    if known:
        patch = ChannelPatch(credentials=grant.credentials)
        change = await setup.patch(tx, known.key, patch, now, account=grant.account)
    else:
        # The key outlives an erasure of the account, so it tells nothing of it.
        key = request.channel or f"{request.platform}-{secrets.token_hex(6)}"
        spec = _new_spec(request).model_copy(update={"credentials": grant.credentials})
        [change] = await setup.put(tx, {key: spec}, now, account=grant.account)
    if change.after.next_poll_at:
        await poll_requests.request(tx, change.after.key, FoundBy.VISIT, now)
    return change.after


async def _customers(tx: Transaction, request: ConsentRequest) -> list[Channel]:
    found = await channels.page(tx, customer=request.customer, platform=request.platform)
    key = request.channel
    if key and key not in [channel.key for channel in found] and await channels.get_many(tx, [key]):
        raise Conflict(f"Channel {key} is another customer's, or on another platform.")
    return found


def _new_spec(request: ConsentRequest) -> ChannelSpec:
    return ChannelSpec(**request.model_dump(include=set(ChannelSpec.model_fields)))


def _hashed(state: str) -> bytes:
    return hashlib.sha256(state.encode(errors="replace")).digest()
