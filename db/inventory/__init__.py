"""Keep the user's stock counts, what orders take from them, and what each listing shows.

A change to a count, an order, a portfolio or a channel only adds a pending recount (`db.recounts`).
Listings are written under the advisory lock LISTINGS. A recount holds it alone. A write batch or a
check shares it, and locks its channel's row in `inventory_channels`. Each handles a bounded number
of listings, since the others wait, and locks no channel or order. Loading counts takes
STOCK_COUNTS.

The recount is a step of its own so that an order's import never waits for a listing.
"""
