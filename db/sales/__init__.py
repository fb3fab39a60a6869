"""Store, judge, find, export and erase orders, and take the user's shipments and rejections.

Storing and judging work under the channel's row lock, then take the advisory lock BUYERS or
SHOP_ORDERS, and last the orders' rows. `submitting` locks no channel, but the orders and then their
writer rows. `untaken` locks the endpoints first. `dropping` can lock orders by themselves.
"""
