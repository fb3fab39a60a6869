"""Decide whether an order is the user's to ship, and where each of its units is.

A platform's reader says only what one copy tells. Whatever depends on earlier copies, the portfolio
or the user's parcels is worked out here from the stored record, by one rule for all platforms.

An order that is unreadable or not known to be paid waits, since an import is never taken back. One
that lacks only its address, a price or its date is imported with a caution. A line is shipped
unless it is known to need no parcel.
"""
