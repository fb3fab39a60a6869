"""Store, judge, find, export and erase orders, and take the user's shipments and rejections.

Storing and judging work under the channel's row lock, then take the advisory lock BUYERS or
SHOP_ORDERS, and last the orders' rows. `submitting` locks no channel, but the orders and then their
writer rows. `untaken` locks the endpoints first. `dropping` can lock orders by themselves.

The channel is locked first so that no order is judged by a mode or a setting that somebody has just
replaced. A change to a portfolio takes no such lock, since it can be large or concern thousands of
channels. `rejudging` judges their orders again once it has committed.
"""
