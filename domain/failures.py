"""The one classification of a failed call to a platform."""

from datetime import timedelta
from enum import Enum, auto

from domain import errors
from domain.retries import capped_wait


class Failure(Enum):
    # No call is left for now, in Sooner's budget or by the platform's word.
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
# After any other, such as a timeout or a 500, the platform may have taken a write.
_UNWRITTEN = (
    *(errors.ShipmentRefused, errors.AccessDenied, errors.AccessRevoked, errors.QuotaSpent),
    *(errors.Throttled, errors.OverBudget, errors.TooLate),
)


class CallFailed(errors.SoonerError):
    """`cause` is what the client raised. `verdict` replaces it where Sooner knows better."""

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
