"""Send events to the user's system, by the feed or to endpoints, and keep receipts of orders.

Writing an event takes no lock. Numbering or pruning events, or putting an endpoint, takes the
advisory lock SEQUENCER, then the endpoints' rows, and last their deliveries and the receipts.
"""
