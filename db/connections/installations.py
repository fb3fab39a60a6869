"""Hold the grants that began at the platform, until the user's app says whose they are."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import delete, select, text, update
from sqlalchemy.dialects.postgresql import insert

from db.cipher import Cipher
from db.database import Transaction
from db.statements import among, filters
from db.tables import installations
from domain.connections.channels import Channel
from domain.connections.consents import GrantRequest, Installation
from domain.connections.tokens import Grant
from domain.errors import NotFound
from domain.intake.inbox import Webhook

# An unclaimed grant is kept this long, unless it expires sooner.
_KEPT_FOR = timedelta(days=90)
_GRANT = TypeAdapter(Grant)
_UNCLAIMED = installations.c.channel.is_(None)


@dataclass(frozen=True, slots=True)
class Held:
    installation: Installation
    # An installation has a grant until it is claimed, and a channel afterwards.
    grant: Grant | None
    channel: str | None


async def keep(
    tx: Transaction, cipher: Cipher, asking: GrantRequest, grant: Grant, now: datetime
) -> str:
    """Store the grant, and return an id that stays the same if the merchant reopens the app."""
    latest = {
        "permissions": grant.permissions,
        "installed_at": now,
        "expires_at": min(grant.expires_at or now + _KEPT_FOR, now + _KEPT_FOR),
        "unclaimed": cipher.seal(_GRANT.dump_python(grant, mode="json")),
    }
    its = {"shop": asking.shop, "platform": asking.platform, "app": asking.app or ""}
    kept = (
        insert(installations)
        .values(id=secrets.token_hex(16), **its, **latest)
        .on_conflict_do_update(index_elements=its, index_where=text("channel IS NULL"), set_=latest)
    )
    return str(await tx.scalar(kept.returning(installations.c.id)))


async def page(
    tx: Transaction, now: datetime, *, after: str = "", limit: int | None = None, **equal: object
) -> list[Installation]:
    query = select(installations).where(_UNCLAIMED, installations.c.expires_at > now)
    query = query.where(installations.c.id > after, *filters(installations, equal))
    return [_view(row) for row in await tx.execute(query.order_by(installations.c.id).limit(limit))]


async def get(tx: Transaction, cipher: Cipher, id_: str, now: datetime) -> Held:
    its = (installations.c.id == id_, installations.c.expires_at > now)
    if (row := (await tx.execute(select(installations).where(*its))).first()) is None:
        raise NotFound("There is no such installation. It may have been uninstalled, or expired.")
    grant = _GRANT.validate_python(cipher.unseal(row.unclaimed)) if row.unclaimed else None
    return Held(_view(row), grant, row.channel)


async def record_claimed(tx: Transaction, id_: str, channel: str) -> None:
    """Drop the installation's grant but keep its row, so that a claim can be repeated."""
    its = update(installations).where(installations.c.id == id_)
    await tx.execute(its.values(unclaimed=None, channel=channel))


async def supersede(tx: Transaction, renewed: Sequence[Channel]) -> None:
    """Delete these channels' unclaimed grants, which would overwrite their newer credentials."""
    if theirs := {(c.platform, c.shop, c.app or "") for c in renewed if c.shop}:
        of_shops = among(installations.c.shop, [shop for _, shop, _ in theirs])
        rows = await tx.execute(select(installations).where(_UNCLAIMED, of_shops))
        if ids := [row.id for row in rows if (row.platform, row.shop, row.app) in theirs]:
            await tx.execute(delete(installations).where(among(installations.c.id, ids)))


async def uninstall(tx: Transaction, delivery: Webhook) -> bool:
    """Delete the shop's installations from before this webhook. Return whether there were any."""
    its = {"platform": delivery.platform, "shop": delivery.shop, "app": delivery.app}
    earlier = installations.c.installed_at <= delivery.triggered_at
    gone = await tx.execute(delete(installations).where(earlier, *filters(installations, its)))
    return bool(gone.rowcount)


def _view(row: Any) -> Installation:
    return Installation(**{**row._mapping, "app": row.app or None})
