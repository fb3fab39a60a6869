"""Limit how long anything is held in PostgreSQL. The server enforces it: a holder can freeze."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Limits:
    """Each limit is in seconds, and None means no limit."""

    # This limits the wait for one lock.
    lock: float | None
    # This limits the time between two statements of a transaction.
    idle: float | None
    # Before PostgreSQL 17, the server can apply this only to each statement.
    transaction: float | None

    def as_sql(self, server_version: int, *, local: bool) -> str:
        settings = [
            ("lock_timeout", self.lock),
            ("idle_in_transaction_session_timeout", self.idle),
            ("statement_timeout", self.transaction),
            # This catches a reader that froze in the middle of a large result.
            ("tcp_user_timeout", self.idle),
        ]
        if server_version >= 17:
            # A timer that is running keeps its old time unless it is switched off first.
            settings += [("transaction_timeout", None), ("transaction_timeout", self.transaction)]
        scope = "LOCAL" if local else "SESSION"
        return ";".join(f"SET {scope} {name} = {round(1000 * (s or 0))}" for name, s in settings)


IDLE_SECONDS = 15

USUAL = Limits(lock=5, idle=IDLE_SECONDS, transaction=25)
# Use this for work that can be left for later, while other work waits behind it.
IMPATIENT = Limits(lock=2, idle=IDLE_SECONDS, transaction=25)
# Use this for a transaction that stays open during a call to another service.
CALLING_OUT = Limits(lock=45, idle=40, transaction=120)
# Use this for work that grows with a shop or a portfolio.
BULK = Limits(lock=5, idle=IDLE_SECONDS, transaction=300)
# Use this for what a person has started and is waiting for, such as a load or an export.
ATTENDED = Limits(lock=60, idle=60, transaction=None)
