"""Enforce budgets of calls: so many a day, or one every so many seconds.

Only a budget's own row, its waiters and its counters are locked. They come last in any transaction.

Budgets count HTTP calls. Temporal's own rate limits would not do: they count activity starts, and
know nothing of pages, retries or the user's other programs. A call is counted before it is made, so
none is made while the database is down.
"""
