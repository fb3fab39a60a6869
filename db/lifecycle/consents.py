"""Create consent links, and count the tries that come back by each."""

import hashlib
import secrets
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, exists, insert, select, update

from db.database import Transaction
from db.lifecycle import grants
from db.tables import consents
from domain.connections.access import Permission
from domain.connections.channels import Catalogue
from domain.connections.consents import MOST_TRIES, ConsentRequest, GrantRequest, Link, covering
from domain.errors import Conflict, InvalidInput, NotFound
from domain.platforms import Platform


async def begin(
    tx: Transaction, request: ConsentRequest, platform: Platform, now: datetime
) -> tuple[str, datetime]:
    """Create a link, and return its state and expiry. What would fail after consent fails here."""
    asking = await grants.foresee(tx, request, platform, now)
    return await _add(tx, asking, request.permissions, now)


async def begin_at_platform(
    tx: Transaction, asking: GrantRequest, now: datetime
) -> tuple[str, datetime]:
    """Create a link like `begin`, for a seller whom the user's app may not know."""
    known = await grants.sharers(tx, asking)
    followed = (channel.catalogue for channel in known if channel.catalogue is not Catalogue.NONE)
    asking = asking.model_copy(update={"catalogue": next(followed, None)})
    return await _add(tx, covering(asking, known), (), now)


async def widened(tx: Transaction, link: Link, platform: Platform, now: datetime) -> GrantRequest:
    """Return what the link must ask for now. Its channel may have been allowed more since."""
    if not isinstance(asking := link.asking, ConsentRequest):
        return covering(asking, await grants.sharers(tx, asking))
    with suppress(Conflict, InvalidInput):
        needed = await grants.foresee(tx, asking, platform, now)
        names = ("permissions", "serves", "submits")
        return asking.model_copy(update={name: getattr(needed, name) for name in names})
    # Connecting by it fails for the same reason.
    return asking


async def replace(tx: Transaction, link: Link, asking: GrantRequest, now: datetime) -> str | None:
    """Use the link up, and return the state of a new one, or None if it was used already."""
    left = {"valid_seconds": (link.expires_at - now).total_seconds()}
    if not await take(tx, link):
        return None
    return (await _add(tx, asking.model_copy(update=left), link.required, now))[0]


async def get(tx: Transaction, platform: str, state: str) -> Link:
    row = (await tx.execute(select(consents).where(_is(platform, state)))).first()
    if row is None:
        raise NotFound("There is no such consent link.")
    kept = ("expires_at", "is_used", "channel", "shop_names", "tries", "failed_tries", "tried_at")
    asking = (ConsentRequest if "customer" in row.request else GrantRequest).model_validate(
        row.request
    )
    stored = {name: getattr(row, name) for name in kept}
    return Link(state=state, asking=asking, required=tuple(map(Permission, row.required)), **stored)


async def record_try(tx: Transaction, link: Link, now: datetime) -> bool:
    """Count a try of the link, or return False if it has none left."""
    has_one = _is(link.asking.platform, link.state) & (consents.c.tries < MOST_TRIES)
    counted = update(consents).where(has_one).values(tries=consents.c.tries + 1, tried_at=now)
    return bool((await tx.execute(counted)).rowcount)


async def record_failure(tx: Transaction, link: Link) -> None:
    its = update(consents).where(_is(link.asking.platform, link.state))
    await tx.execute(its.values(failed_tries=consents.c.failed_tries + 1))


async def take(tx: Transaction, link: Link) -> bool:
    """Use the link up. Return True to only one caller."""
    unused = update(consents).where(_is(link.asking.platform, link.state), ~consents.c.is_used)
    return bool((await tx.execute(unused.values(is_used=True))).rowcount)


async def record_channel(
    tx: Transaction, link: Link, key: str, shop_names: str | None, code: str
) -> None:
    its = update(consents).where(_is(link.asking.platform, link.state))
    await tx.execute(its.values(channel=key, shop_names=shop_names, code=_hashed(code)))


async def was_used_by(tx: Transaction, link: Link, code: str | None) -> bool:
    its = _is(link.asking.platform, link.state), consents.c.code == _hashed(code or "")
    return bool(await tx.scalar(select(exists().where(*its))))


async def _add(
    tx: Transaction, asking: GrantRequest, required: Sequence[Permission], now: datetime
) -> tuple[str, datetime]:
    state, expires_at = secrets.token_urlsafe(32), now + timedelta(seconds=asking.valid_seconds)
    request = asking.model_dump(mode="json", exclude_defaults=True)
    row = {"state": _hashed(state), "request": request, "expires_at": expires_at}
    await tx.execute(insert(consents), row | {"platform": asking.platform, "required": required})
    return state, expires_at


def _is(platform: str, state: str) -> ColumnElement[bool]:
    return (consents.c.state == _hashed(state)) & (consents.c.platform == platform)


def _hashed(state: str) -> bytes:
    return hashlib.sha256(state.encode(errors="replace")).digest()
