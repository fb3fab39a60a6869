"""Report to a platform that a parcel has gone, or that some units will not.

records     a shipment, as it is submitted, kept and shown
rejections  units that the user will not supply, likewise
accepting   what a PUT may do, by what Sooner knows of the order
deciding    what to write next, by what the platform has
progress    a shipment's state after each reading, write and error
"""
