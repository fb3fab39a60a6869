"""Classify a failed call to a platform. Every caller uses this one classification."""

from datetime import timedelta
from enum import Enum, auto

from domain import errors
from domain.retries import capped_wait


class Failure(Enum):
    # No call is left for now, according to Sooner's budget or to the platform.
    QUOTA = auto()
    # The credentials are dead, and the channel has been disabled until it gets new ones.
    DISABLED = auto()
    # The credentials are good, but do not cover this call.
    DENIED = auto()
    # The same call would get the same useless answer.
    UNUSABLE = auto()
    # The fault is in Sooner's own settings or keys.
    MISCONFIGURED = auto()
    # Trying again may help.
    UNAVAILABLE = auto()


_KINDS = {
    Failure.QUOTA: (errors.OverBudget, errors.QuotaSpent),
    Failure.DISABLED: (errors.AccessRevoked,),
    Failure.DENIED: (errors.AccessDenied,),
    Failure.UNUSABLE: (errors.EndlessList, errors.ShipmentRefused, errors.BadPayload),
    Failure.MISCONFIGURED: (errors.Misconfigured,),
}
# These prove that nothing was written. After a timeout or a 500, a write may have landed.
_UNWRITTEN = (
    *(errors.ShipmentRefused, errors.AccessDenied, errors.AccessRevoked, errors.QuotaSpent),
    *(errors.Throttled, errors.OverBudget, errors.TooLate),
)


class CallFailed(errors.SoonerError):
    """A call failed with the client's error, `cause`. A `verdict` from Sooner overrides it."""

    def __init__(self, cause: errors.SoonerError, verdict: errors.SoonerError | None) -> None:
        self.cause, self.error = cause, verdict or cause
        super().__init__(str(self.error))
        kinds = (kind for kind, types in _KINDS.items() if isinstance(self.error, types))
        self.kind = next(kinds, Failure.UNAVAILABLE)
        self.blames_our_keys = isinstance(verdict, errors.Misconfigured)
        self.wrote_nothing = isinstance(cause, _UNWRITTEN)
        self.retry_after = capped_wait(getattr(cause, "retry_after_seconds", 0))

    def wait(self, backoff: timedelta) -> timedelta:
        """Return the backoff, or longer if the platform has asked for that."""
        return max(backoff, self.retry_after)
