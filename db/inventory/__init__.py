"""Inventory: the user's counts, what orders take from them, and what each listing shows.

Whoever changes a count, an order, a portfolio or a channel only notes it in `changes`. Listings
are written under the lock LISTINGS: a recount holds it alone, and a turn or a check shares it and
locks its channel's row in `inventory_channels`. Each holds it for a bounded number of listings,
since everybody else waits. None of them locks a channel or an order.
"""
