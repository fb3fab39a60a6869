"""Store shipments and rejections, together called reports, and each attempt to send them.

An order's row in `order_writers` is locked before any of its reports is changed. Only resuming a
channel's reports and erasing them go without that lock. `db.sales.submitting` takes reports from
the user, and locks the order's own row first.
"""
