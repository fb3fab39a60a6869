"""Enforce budgets of calls: so many a day, or one every so many seconds.

Only a budget's own row, its waiters and its counters are locked. They come last in any transaction.
"""
