"""Inventory: the user's figures, what has been sold since, and what each listing shows.

Whoever changes a figure, an order, a portfolio or a channel only notes it in `changes`. Listings
are written under the lock LISTINGS: a recount holds it alone, and a turn or a check shares it and
locks its channel's row in `inventory_channels`. None of them locks a channel or an order.
"""
