"""Be a Shopify shop's fulfillment service.

Shopify takes an answer only for a whole request. Its schema does not say whether an accepted one
can be held or split, so Sooner does neither, and closes any rest after the last parcel.

Nor does it say whether a parcel can be reported while a cancellation is asked for, or whether an
order's edits reach an accepted request. So Sooner declines the cancellation first, and offers only
the units that both the order and the request still have.
"""
