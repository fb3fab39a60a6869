"""Make one write batch's calls: read the listings, poll for any sales, and write."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from db.calling import Call
from db.inventory.write_batches import WriteBatch
from domain.errors import PlatformUnavailable
from domain.failures import CallFailed, Failure
from domain.inventory import deciding
from domain.inventory.deciding import DueListing
from domain.inventory.records import NewLevels, Result, ShopListing

# A listing, as it was just read where the platform allows that.
_Write = tuple[DueListing, ShopListing | None]


@dataclass
class BatchCalls:
    """This makes one batch's calls. Its fields keep what is known so far, even if one raises."""

    call: Call
    work: WriteBatch
    # When the sender woke. A poll from before then was for some earlier change.
    awake_since: datetime
    # Polls the channel, and returns by id what the batch's listings should then show.
    poll: Callable[[], Awaitable[dict[str, int]]]
    # Results by listing id. A listing that has none is unconfirmed.
    results: dict[str, Result] = field(default_factory=dict)
    # The ids of the listings that the latest call was for.
    latest: Sequence[str] = ()
    is_polling: bool = False

    async def make(self) -> None:
        writes = await self._read()
        fresh_from = max(self.awake_since, datetime.now(UTC) - deciding.POLL_STAYS_FRESH)
        uncertain = [
            due
            for due, fresh in writes
            if deciding.needs_poll(due, fresh, self.work.polled_at, fresh_from)
        ]
        if uncertain and any(not due.should_show for due, _ in writes):
            # A sell-out waits for no poll. The others keep their place in the line.
            writes, uncertain = [(due, fresh) for due, fresh in writes if due not in uncertain], []
        numbers = {due.found.id: due.should_show for due, _ in writes}
        if uncertain:
            self.latest, self.is_polling = [due.found.id for due in uncertain], True
            after = await self.poll()
            # A number that the poll has raised waits for the next batch.
            numbers = {id_: min(n, after[id_]) for id_, n in numbers.items() if id_ in after}
            self.is_polling = False
        batch = []
        for due, fresh in writes:
            number = numbers.get(due.found.id)
            if fresh and number == fresh.shows:
                self.results[due.found.id] = Result(number)
            elif number is not None:
                batch.append((fresh or due.found, number))
        if batch:
            await self._write(batch)

    def suspects(self, failure: CallFailed) -> tuple[Sequence[str], bool]:
        """Return the listings that may have caused the failure, and whether they surely did."""
        if self.is_polling:
            return self.latest, True
        if failure.kind is not Failure.UNAVAILABLE or failure.wrote_nothing:
            return (), False
        [first, *others] = (due.listing for due in self.work.batch if due.found.id in self.latest)
        return self.latest, not others and first.failures > 0

    async def _read(self) -> list[_Write]:
        """Return the listings that are to be written to."""
        batch = self.work.batch
        self.latest = [due.found.id for due in batch]
        self.results |= dict.fromkeys(self.latest, Result())
        async with self.call as access:
            read = await self.call.platform.inventory.read(access, [due.found for due in batch])
        if read is None:
            # This platform cannot be read first. If the seller has reused a listing for other
            # goods, Sooner learns that only at the shop's next listing check.
            return [(due, None) for due in batch]
        fresh = {found.id: found for found in read}
        decided = {due.found.id: deciding.decide(due, fresh.get(due.found.id)) for due in batch}
        self.results |= {id_: result for id_, result in decided.items() if result}
        return [(due, fresh[due.found.id]) for due in batch if not decided[due.found.id]]

    async def _write(self, batch: NewLevels) -> None:
        self.latest = [found.id for found, _ in batch]
        untouched = {id_: self.results.pop(id_) for id_ in self.latest}
        try:
            async with self.call as access:
                self.results |= await self.call.platform.inventory.write(access, batch)
                if not untouched.keys() & self.results.keys():
                    raise PlatformUnavailable("The platform did not say what came of any listing.")
        except CallFailed as failure:
            self.results |= untouched if failure.wrote_nothing else {}
            raise
