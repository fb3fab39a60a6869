"""Orders: storing a copy, judging whether it is ours to ship, and erasing its buyer.

Works under the channel's row lock. Then takes the advisory locks BUYERS (a platform's) and
SHOP_ORDERS (for split orders), and last the orders' rows.
"""
