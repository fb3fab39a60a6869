"""Shipments and rejections: taking them from the user, and each attempt to tell their platform.

Locks an order's row in `order_writers` before it changes any of that order's reports. Only
a change to their channel, whose row is locked first, wakes or erases them without. What changes
the order's units locks the order's own row before that.
"""
