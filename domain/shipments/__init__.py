"""Telling a platform that a parcel has gone.

records     a shipment, as it is submitted, kept and shown
accepting   what a PUT may do, by what Sooner knows of the order
deciding    what to write next, by what the platform has
progress    how it stands after each reading, write and error
"""
