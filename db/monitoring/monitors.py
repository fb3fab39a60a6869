"""Store monitors and their watches as the user sets them up."""

import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

from sqlalchemy import delete, func, select, update
from sqlalchemy.dialects.postgresql import insert

from db import jobs
from db.cipher import Cipher
from db.database import Database, Transaction
from db.jobs import JobKind
from db.locks import Lock, lock
from db.statements import among
from db.tables import monitors, watches
from domain.errors import Conflict, InvalidInput, Misconfigured, NotFound
from domain.monitoring.restocks import WatchState
from domain.monitors import MAX_WATCHES, Monitor, MonitorSpec, MonitorView, Target, Watch

_WATCH = list(Watch.model_fields)
_PUT_WATCH = insert(watches).on_conflict_do_update(
    index_elements=watches.primary_key,
    set_={name: insert(watches).excluded[name] for name in _WATCH},
)


def from_row(row: Any) -> Monitor:
    return Monitor(**{name: getattr(row, name) for name in Monitor.model_fields})


def watch_from_row(row: Any) -> tuple[Watch, WatchState]:
    watch = Watch(**{name: getattr(row, name) for name in _WATCH})
    return watch, WatchState.model_validate(row.state or {})


async def find(tx: Transaction, key: str, *, lock: bool = False) -> Monitor | None:
    query = select(monitors).where(monitors.c.key == key)
    row = (await tx.execute(query.with_for_update(key_share=True) if lock else query)).first()
    return from_row(row) if row else None


async def get(tx: Transaction, key: str, *, lock: bool = False) -> Monitor:
    if monitor := await find(tx, key, lock=lock):
        return monitor
    raise NotFound(f"There is no monitor {key!r}.")


async def page(tx: Transaction, *, after: str = "", limit: int | None = None) -> list[Monitor]:
    query = select(monitors).where(monitors.c.key > after).order_by(monitors.c.key).limit(limit)
    return [from_row(row) for row in await tx.execute(query)]


async def watches_of(tx: Transaction, key: str) -> list[tuple[Watch, WatchState]]:
    query = select(watches).where(watches.c.monitor == key).order_by(watches.c.position)
    return [watch_from_row(row) for row in await tx.execute(query)]


async def view(tx: Transaction, monitor: Monitor) -> MonitorView:
    return MonitorView(
        **monitor.model_dump(exclude={"targets"}),
        notify=[f"{target.scheme}://…{target.id}" for target in monitor.targets],
        watches=[state.view(monitor, watch) for watch, state in await watches_of(tx, monitor.key)],
    )


async def put(tx: Transaction, cipher: Cipher, key: str, spec: MonitorSpec) -> Monitor:
    if await find(tx, key) is None:
        new = insert(monitors).values(key=key, targets=[], target_urls=cipher.seal({}))
        await tx.execute(new.values(dict(spec.rules(None))).on_conflict_do_nothing())
    stored = await get(tx, key, lock=True)
    if spec.source not in (None, stored.source):
        raise Conflict(f"Monitor {key} cannot move to another source. Delete it first.")
    values, urls = dict(spec.rules(stored)), spec.notify
    if urls is not None:
        # A target that stays keeps its id, and with it the notifications on their way to it.
        ids = {}
        # If the secret key was lost, the user must still be able to submit the targets again.
        with suppress(Misconfigured):
            ids = {url: id_ for id_, url in (await target_urls(tx, cipher, key)).items()}
        kept = {ids.get(url) or secrets.token_hex(6): url for url in dict.fromkeys(urls)}
        targets = [Target(id=id_, scheme=url.partition("://")[0]) for id_, url in kept.items()]
        values |= {"targets": targets, "target_urls": cipher.seal(kept)}
    changed = update(monitors).where(monitors.c.key == key).returning(monitors)
    return from_row(
        (await tx.execute(changed.values(version=monitors.c.version + 1, **values))).one()
    )


async def target_urls(tx: Transaction, cipher: Cipher, key: str) -> dict[str, str]:
    """Return the monitor's decrypted target URLs, by target id."""
    sealed = await tx.scalar(select(monitors.c.target_urls).where(monitors.c.key == key))
    return dict(cipher.unseal(sealed)) if sealed else {}


async def put_watches(tx: Transaction, key: str, new: Sequence[Watch], *, replace: bool) -> None:
    """Store a locked monitor's watches. One that exists keeps its state and any omitted fields."""
    its = watches.c.monitor == key
    if replace:
        await tx.execute(delete(watches).where(its, ~among(watches.c.code, (w.code for w in new))))
    last = await tx.scalar(select(func.coalesce(func.max(watches.c.position), 0)).where(its))
    stored = {watch.code: watch for watch, _ in await watches_of(tx, key)}
    if rows := [
        dict(stored.get(watch.code, watch))
        | {name: getattr(watch, name) for name in watch.model_fields_set}
        | {"monitor": key, "position": place}
        for place, watch in enumerate(new, (last or 0) + 1)
    ]:
        await tx.execute(_PUT_WATCH, rows)
    if (await tx.scalar(select(func.count()).where(its)) or 0) > MAX_WATCHES:
        raise InvalidInput(f"Monitor {key} would have over {MAX_WATCHES:,} watches.")


async def remove(tx: Transaction, key: str) -> None:
    await get(tx, key, lock=True)
    await tx.execute(delete(monitors).where(monitors.c.key == key))
    await jobs.forget(tx, JobKind.PATROL, [key])


async def unscheduled(tx: Transaction) -> list[str]:
    behind = monitors.c.version != monitors.c.scheduled_version
    return list(await tx.scalars(select(monitors.c.key).where(behind)))


@asynccontextmanager
async def scheduling(db: Database, key: str) -> AsyncIterator[Monitor | None]:
    """Yield the current monitor to a block that updates its Temporal schedule, one at a time."""
    async with db.slow_transaction() as tx:
        await lock(tx, Lock.MONITOR_SCHEDULE, key)
        its = monitors.c.key == key
        row = (await tx.execute(select(monitors).where(its))).first()
        yield from_row(row) if row else None
        if row:
            await tx.execute(update(monitors).where(its).values(scheduled_version=row.version))
