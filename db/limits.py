"""How long anything may be held in PostgreSQL. The server sees to it: a holder can freeze."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Limits:
    """In seconds. None is no limit."""

    # Waiting for one lock.
    lock: float | None
    # Between two statements of a transaction.
    idle: float | None
    transaction: float | None

    def as_sql(self, server_version: int, *, local: bool) -> str:
        settings = [
            ("lock_timeout", self.lock),
            ("idle_in_transaction_session_timeout", self.idle),
            ("statement_timeout", self.transaction),
            # For a reader that froze in the middle of a large result.
            ("tcp_user_timeout", self.idle),
        ]
        if server_version >= 17:
            # A timer that is running keeps its old time unless it is switched off first.
            settings += [("transaction_timeout", None), ("transaction_timeout", self.transaction)]
        scope = "LOCAL" if local else "SESSION"
        return ";".join(f"SET {scope} {name} = {round(1000 * (s or 0))}" for name, s in settings)


IDLE_SECONDS = 15

USUAL = Limits(lock=5, idle=IDLE_SECONDS, transaction=25)
# Its work can be left for later, and other work is waiting behind it.
IMPATIENT = Limits(lock=2, idle=IDLE_SECONDS, transaction=25)
# It stays open during a call to somebody else.
CALLING_OUT = Limits(lock=45, idle=40, transaction=120)
# Its work grows with a shop or a portfolio.
BULK = Limits(lock=5, idle=IDLE_SECONDS, transaction=300)
# A person has started it and is waiting: a load, an export or a migration.
ATTENDED = Limits(lock=60, idle=60, transaction=None)
