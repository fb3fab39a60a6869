"""Store endpoints as the user sets them up, and show their state."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from sqlalchemy import delete, func, insert, select, true, update

from db import jobs
from db.cipher import Cipher
from db.database import Transaction
from db.jobs import JobKind
from db.locks import Lock, lock
from db.outbox import deliveries
from db.outbox.deliveries import DISMISSED, FAILED
from db.statements import among
from db.tables import deliveries as delivery_rows
from db.tables import endpoints
from domain.errors import Conflict, InvalidInput, Misconfigured, NotFound
from domain.outbox.endpoints import (
    MAX_ENDPOINTS,
    Destination,
    EndpointSpec,
    EndpointState,
    EndpointView,
)
from domain.roles import Role

_NO_BACKOFF = {"unanswered": 0, "rest_until": None}


async def put(
    tx: Transaction, cipher: Cipher, key: str, spec: EndpointSpec, now: datetime
) -> str | None:
    """Create or change an endpoint, and return its secret if one had to be generated."""
    # The lock makes an endpoint begin between two batches of the feed.
    await lock(tx, Lock.SEQUENCER)
    row, before = await find(tx, key, lock=True), None
    if row:
        # If the secret key was lost, the user must still be able to submit the endpoint again.
        with suppress(Misconfigured):
            before = destination(cipher, row)
    after = Destination.of(spec, before, now)
    types = spec.given().get("types", row and row.types)
    types = types and list(dict.fromkeys(types))
    values = {"types": types, "destination": cipher.seal(after.model_dump(mode="json"))}

    if row is None:
        if (await tx.scalar(select(func.count()).select_from(endpoints)) or 0) >= MAX_ENDPOINTS:
            raise InvalidInput(f"There may be at most {MAX_ENDPOINTS} endpoints.")
        await tx.execute(insert(endpoints).values(key=key, **values))
    else:
        await _set(tx, key, **values)
        if types:
            await deliveries.drop(tx, key, ~among(delivery_rows.c.type, types), "withdrawn", now)
        if after != before or row.disabled_at:
            await _set(tx, key, disabled_at=None, **_NO_BACKOFF)
            await interrupt(tx, [key])
            await deliveries.hurry(tx, key, now)
    return None if spec.secret or before else after.secret


async def remove(tx: Transaction, key: str, now: datetime) -> None:
    await get(tx, key, lock=True)
    await deliveries.drop(tx, key, true(), "withdrawn", now)
    await tx.execute(delete(endpoints).where(endpoints.c.key == key))
    await interrupt(tx, [key])


async def interrupt(tx: Transaction, locked: Sequence[str]) -> None:
    """End the senders' claims, so that what is in flight is disregarded, and sent again."""
    await jobs.forget(tx, JobKind.DELIVER, locked)


async def replay(tx: Transaction, key: str, ids: Sequence[int] | None, now: datetime) -> int:
    """Replay failed events. Without ids, also retry at once whatever was waiting for a retry."""
    if (await get(tx, key, lock=True)).disabled_at:
        raise Conflict(f"Endpoint {key} answered 410, and is disabled. PUT it again to enable it.")
    replayed = await deliveries.replay(tx, key, ids, now)
    await _set(tx, key, **_NO_BACKOFF)
    await interrupt(tx, [key] if replayed else [])
    if ids is None:
        await deliveries.hurry(tx, key, now)
    return replayed


async def find(tx: Transaction, key: str, *, lock: bool = False) -> Any:
    query = select(endpoints).where(endpoints.c.key == key)
    return (await tx.execute(query.with_for_update(key_share=True) if lock else query)).first()


async def get(tx: Transaction, key: str, *, lock: bool = False) -> Any:
    if row := await find(tx, key, lock=lock):
        return row
    raise NotFound(f"There is no endpoint {key!r}.")


async def any_exist(tx: Transaction) -> bool:
    return await tx.scalar(select(endpoints.c.key).limit(1)) is not None


async def disabled(tx: Transaction) -> set[str]:
    return set(
        await tx.scalars(select(endpoints.c.key).where(endpoints.c.disabled_at.is_not(None)))
    )


def destination(cipher: Cipher, row: Any) -> Destination:
    return Destination.model_validate(cipher.unseal(row.destination))


async def view(
    tx: Transaction, cipher: Cipher, key: str, now: datetime, reader: Role
) -> EndpointView:
    row = await get(tx, key)
    found = await state_of(tx, row, now)
    to = destination(cipher, row)
    url = to.shown_url if reader is Role.OPERATOR else to.shown_origin
    return EndpointView(**dict(found), url=url, batch_size=to.batch_size)


async def keys(tx: Transaction, *, after: str = "", limit: int | None = None) -> list[str]:
    key = endpoints.c.key
    return list(await tx.scalars(select(key).where(key > after).order_by(key).limit(limit)))


async def states(tx: Transaction, now: datetime) -> list[EndpointState]:
    rows = await tx.execute(select(endpoints).order_by(endpoints.c.key))
    return [await state_of(tx, row, now) for row in rows]


async def state_of(tx: Transaction, row: Any, now: datetime) -> EndpointState:
    counts = select(
        func.count().filter(~FAILED),
        func.min(delivery_rows.c.occurred_at).filter(~FAILED),
        func.count().filter(FAILED & ~DISMISSED),
    )
    found = await tx.execute(counts.where(delivery_rows.c.endpoint == row.key))
    pending, oldest, failed = found.one()
    waited = max(0, (now - oldest).total_seconds()) if oldest else None
    return EndpointState(
        **row._mapping, pending=pending, oldest_pending_seconds=waited, failed=failed
    )


async def _set(tx: Transaction, key: str, **values: object) -> None:
    await tx.execute(update(endpoints).where(endpoints.c.key == key).values(values))
