"""Budgets of calls: so many a day, or one every so many seconds.

Locks only a budget's own row and its counters. They come last in any transaction.
"""
