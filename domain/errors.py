"""Define every error that Sooner raises on purpose.

SoonerError
    InvalidInput            the caller sent something unusable
    NotFound
    Conflict                the request is well formed, but not possible in this state
        ShipmentRefused     Sooner or a platform will not take a shipment, for a named reason
    CursorLost              the feed cannot go on from a reader's cursor
    Misconfigured           the operator must change a setting
        UnusableDatabase    Sooner cannot work with that server or URL, and does not start
    DatabaseUnavailable     PostgreSQL cannot be reached just now
        Busy                another process holds what is needed
    PlatformUnavailable     trying again may help
        QuotaSpent          the platform's quota is spent, so other calls would fail too
        Throttled           the platform turned the call away without processing it
        TimedOut
            PageTooSlow     a page timed out, and a smaller one may succeed
        EndlessList         a list's pages did not come to an end
        PrivateAddress      the host resolves to a private address, so it was not called
        UnknownError        the platform gave a code that Sooner does not know
    OverBudget              Sooner's own budget refused a call, so it was not made
    TooLate                 a write had outlived its deadline, so it was not made
    AccessRevoked           only new credentials will help
        TokenRefused        a token was refused, perhaps because the app's own keys are wrong
            KeysRefused     the platform says that the app's own keys are wrong
    AccessDenied            the credentials are good, but do not cover this
    BadPayload              a platform sent something that no retry would make sense of
    CallFailed              any of these, once `domain.failures` has classified it
    BadSignature            a webhook or a callback is not from its platform

Their messages go into logs and Temporal histories, so they never hold a secret or a buyer's
details.
"""

from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ValidationError

M = TypeVar("M", bound=BaseModel)


class SoonerError(Exception):
    # Set where many channels are handled at once, to say which was at fault.
    channel: str | None = None


class InvalidInput(SoonerError):
    def __init__(self, problem: str, *, field: str | None = None) -> None:
        super().__init__(f"{field}: {problem}" if field else problem)
        self.problem = problem
        self.field = field

    @classmethod
    def of(cls, error: ValidationError, *, within: str = "") -> "InvalidInput":
        """Report pydantic's first error, without the input value that it would quote."""
        fault = error.errors(include_input=False)[0]
        path = ".".join(str(part) for part in (within, *fault["loc"]) if part != "")
        return cls(fault["msg"].removeprefix("Value error, "), field=path or None)


class NotFound(SoonerError):
    pass


class Conflict(SoonerError):
    pass


class ShipmentRefused(Conflict):
    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class CursorLost(SoonerError):
    def __init__(self, message: str, *, reason: Literal["pruned", "restored"], resume: str) -> None:
        super().__init__(message)
        self.reason = reason
        self.resume = resume


class Misconfigured(SoonerError):
    pass


class UnusableDatabase(Misconfigured):
    pass


class DatabaseUnavailable(SoonerError):
    pass


class Busy(DatabaseUnavailable):
    pass


class _Temporary(SoonerError):
    def __init__(self, message: str, *, retry_after_seconds: float = 0) -> None:
        super().__init__(message)
        self.retry_after_seconds = retry_after_seconds


class PlatformUnavailable(_Temporary):
    pass


class QuotaSpent(PlatformUnavailable):
    pass


class Throttled(PlatformUnavailable):
    pass


class TimedOut(PlatformUnavailable):
    pass


class PageTooSlow(TimedOut):
    def __init__(self, message: str, *, size: int) -> None:
        super().__init__(message)
        self.size = size


class ReplyTooLarge(PlatformUnavailable):
    pass


class EndlessList(PlatformUnavailable):
    pass


class PrivateAddress(PlatformUnavailable):
    pass


class UnknownError(PlatformUnavailable):
    def __init__(self, message: str, *, code: object, retry_after_seconds: float = 0) -> None:
        super().__init__(message, retry_after_seconds=retry_after_seconds)
        self.code = code


class OverBudget(_Temporary):
    pass


class TooLate(SoonerError):
    pass


class AccessRevoked(SoonerError):
    pass


class TokenRefused(AccessRevoked):
    def __init__(self, message: str, *, application: str) -> None:
        super().__init__(message)
        self.application = application


class KeysRefused(TokenRefused):
    pass


class AccessDenied(SoonerError):
    pass


class BadPayload(SoonerError):
    pass


class BadSignature(SoonerError):
    pass


def validated(model: type[M], **fields: Any) -> M:
    try:
        return model(**fields)
    except ValidationError as error:
        raise InvalidInput.of(error) from None
