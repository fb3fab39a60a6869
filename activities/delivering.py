"""Send one endpoint its events: in order for each subject, and many subjects at once."""

import asyncio
from dataclasses import dataclass, field
from datetime import UTC, datetime

import structlog
from temporalio import activity

from activities.deadlines import Deadline
from db.cipher import Cipher
from db.database import Database
from db.jobs import Claim
from db.outbox import sending
from domain.outbox.deliveries import (
    Delivering,
    Outgoing,
    Sender,
    Tried,
    in_batches,
    is_down,
    is_open,
)
from domain.outbox.endpoints import Destination, Health
from domain.work import EndpointRef, Progress
from domain.work.run_status import RunStatus, RunTrouble
from outbound.webhooks import open_sender

log = structlog.get_logger()

_STEP_SECONDS = 60
# How many subjects may be in progress at once, sending or waiting for a connection.
_SUBJECTS = 200
# For an endpoint that takes batches, the trips to the database would otherwise set the pace.
_SUBJECTS_IN_BATCHES = 2000
# How often answers are recorded and more events taken. A slow answer delays only its subject.
_ROUND_SECONDS = 0.1


@dataclass(frozen=True)
class DeliverActivities:
    db: Database
    cipher: Cipher
    rules: Delivering

    @activity.defn
    async def deliver(self, to: EndpointRef) -> Progress:
        async with self.db.transaction() as tx:
            claimed = await sending.claim(tx, self.cipher, to.endpoint)
        if claimed is None:
            return Progress()
        async with open_sender(self.rules) as sender:
            lane = _Lane(*claimed, sender, asyncio.Semaphore(self.rules.concurrency))
            try:
                return await self._send_what_is_due(lane)
            finally:
                await lane.abandon()

    async def _send_what_is_due(self, lane: "_Lane") -> Progress:
        key, done, deadline = lane.claim.job.subject, 0, Deadline(_STEP_SECONDS)
        batch_size = lane.destination.batch_size or 1
        subjects = min(max(_SUBJECTS, self.rules.concurrency * batch_size), _SUBJECTS_IN_BATCHES)
        while True:
            tried, now = lane.collect(), datetime.now(UTC)
            async with self.db.transaction() as tx:
                health = await sending.settle(tx, lane.claim, tried, self.rules, now)
                if health is None:
                    break
                done += sum(answer.error is None for _, answer in tried)
                lane.halted |= not is_open(health, now) or deadline.passed
                room = (1 if is_down(health) else subjects) - len(lane.busy)
                runs = []
                if room > 0 and not lane.halted:
                    runs = await sending.take(tx, key, room, lane.busy, now)
                if not (runs or lane.busy):
                    await sending.release(tx, key)
                    due_at = await sending.next_due(tx, key, health)
                    return Progress.until(due_at, now, done, _status(health, waiting=bool(due_at)))
            if errors := [answer.error for _, answer in tried if answer.error]:
                log.warning("delivery.refused", endpoint=key, events=len(errors), last=errors[-1])
            # Only after the commit, or a crash could repeat an event after the one behind it.
            lane.start(runs)
            await asyncio.wait(set(lane.busy.values()), timeout=_ROUND_SECONDS)

        # What is in flight must land before a later claim sends its subject's next event.
        lane.halted = True
        await asyncio.gather(*lane.busy.values())
        return Progress(done, again_in_seconds=0)


def _status(health: Health, *, waiting: bool) -> RunStatus:
    if health.disabled_at:
        return RunStatus("The endpoint answered 410, and is disabled.", RunTrouble.FAILING)
    if health.failing_since:
        return RunStatus(f"The endpoint is failing: {health.last_error}", RunTrouble.FAILING)
    return RunStatus(
        "Sending events, or waiting to try some again." if waiting else "Nothing is due."
    )


@dataclass
class _Lane:
    claim: Claim
    destination: Destination
    sender: Sender
    connections: asyncio.Semaphore
    # Tasks by subject. A subject stays busy until its answers are collected.
    busy: dict[str, asyncio.Task[None]] = field(default_factory=dict)
    halted: bool = False
    _tried: list[Tried] = field(default_factory=list)

    def start(self, runs: list[list[Outgoing]]) -> None:
        if size := self.destination.batch_size:
            send, groups = self._send_together, in_batches(runs, size)
        else:
            send, groups = self._send_in_order, runs
        for group in groups:
            task = asyncio.create_task(send(group))
            self.busy |= {outgoing.event.key: task for outgoing in group}

    def collect(self) -> list[Tried]:
        for key in [key for key, task in self.busy.items() if task.done()]:
            self.busy.pop(key).result()
        tried, self._tried = self._tried, []
        return tried

    async def abandon(self) -> None:
        for task in self.busy.values():
            task.cancel()
        await asyncio.gather(*self.busy.values(), return_exceptions=True)

    async def _send_in_order(self, run: list[Outgoing], /) -> None:
        for outgoing in run:
            async with self.connections:
                if self.halted:
                    return
                answer = await self.sender.send(self.destination, outgoing.event)
                self.halted |= answer.halts
            self._tried.append((outgoing, answer))
            if answer.error:
                return

    async def _send_together(self, batch: list[Outgoing], /) -> None:
        async with self.connections:
            if self.halted:
                return
            events = [outgoing.event for outgoing in batch]
            answer = await self.sender.send_batch(self.destination, events)
            self.halted |= answer.halts
        if answer.error:
            # Only a subject's first event is refused. The rest wait behind it, as if never sent.
            batch = list({outgoing.event.key: outgoing for outgoing in reversed(batch)}.values())
        self._tried += [(outgoing, answer) for outgoing in batch]
