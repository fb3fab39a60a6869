"""A shop asks its fulfillment service for some of an order's units, and may ask for them back."""

from collections import Counter
from collections.abc import Iterable
from enum import StrEnum

from pydantic import Field

from domain.values import Instant, Record


class RequestState(StrEnum):
    UNREQUESTED = "unrequested"
    # The merchant has it on hold, or scheduled for later, so it cannot be requested yet.
    ON_HOLD = "on_hold"
    SUBMITTED = "submitted"
    ACCEPTED = "accepted"
    CANCEL_REQUESTED = "cancel_requested"
    # It was rejected, closed or cancelled, so its units are the merchant's to decide on.
    RETURNED = "returned"


# The service has these to answer or to ship. Units that can go are given to them in this order.
WITH_US = (RequestState.ACCEPTED, RequestState.SUBMITTED, RequestState.CANCEL_REQUESTED)


class FulfillmentRequest(Record):
    """These units are at the user's location. Its id may not last, so only lines are keys."""

    id: str
    state: RequestState
    # By line id, the units that the platform does not have as shipped.
    lines: dict[str, int] = Field(default_factory=dict)
    sent_at: Instant | None = None


# By id, the state of each of an order's requests that is not returned.
RequestStates = dict[str, RequestState]


def units_in(requests: Iterable[FulfillmentRequest], *states: RequestState) -> Counter[str]:
    return sum((Counter(each.lines) for each in requests if each.state in states), Counter[str]())


def states_of(requests: Iterable[FulfillmentRequest]) -> RequestStates:
    return {each.id: each.state for each in requests if each.state is not RequestState.RETURNED}


def has_news(stored: RequestStates, listed: RequestStates) -> bool:
    """Return whether a poll's list shows a change. It may leave out what nobody has requested."""
    ours = {id_ for id_, state in stored.items() if state in WITH_US}
    return not (listed.items() <= stored.items() and ours <= listed.keys())
