"""A run shows in Temporal's UI whose it is, what it is doing, and any trouble."""

from dataclasses import dataclass
from enum import StrEnum

from domain.failures import CallFailed, Failure
from domain.values import inert

# The search attributes, which are all keywords.
CHANNEL = "SoonerChannel"
CUSTOMER = "SoonerCustomer"
PLATFORM = "SoonerPlatform"
TROUBLE = "SoonerTrouble"
ATTRIBUTES = (CHANNEL, CUSTOMER, PLATFORM, TROUBLE)


class RunTrouble(StrEnum):
    # What it calls is failing, or refuses a part of the work.
    FAILING = "failing"
    NEEDS_RECONNECTING = "needs_reconnecting"
    QUOTA = "quota"
    SHIPMENT_FAILED = "shipment_failed"


@dataclass(frozen=True)
class RunStatus:
    """A step reports its run's state. This is stored in the history, so it quotes no payload."""

    sentence: str
    trouble: RunTrouble | None = None
    # For a failure that the workflow retries itself, so that it can show the trouble meanwhile.
    retry_in_seconds: float | None = None
    # The worker fills in these two, since a workflow may not read its settings.
    link: str | None = None
    searchable: bool = False

    @classmethod
    def failing(cls, why: object) -> "RunStatus":
        return cls(f"It failed, and is tried again: {why}", RunTrouble.FAILING)

    @classmethod
    def of(cls, failure: CallFailed) -> "RunStatus":
        if failure.kind is Failure.DISABLED:
            stopped = f"Stopped until the seller reconnects: {failure}"
            return cls(stopped, RunTrouble.NEEDS_RECONNECTING)
        if failure.kind is Failure.QUOTA:
            return cls(f"Put off: {failure}", RunTrouble.QUOTA)
        return cls.failing(failure)

    @property
    def markdown(self) -> str:
        return "\n\n".join(filter(None, [inert(self.sentence), link_to(self.link)]))


def link_to(url: str | None) -> str | None:
    return url and f"[Open in Sooner]({url})"
