"""Events on their way to the user's system: the feed, endpoints, deliveries and receipts.

Writing an event takes no lock. Numbering events takes the advisory lock SEQUENCER, then the
endpoints' rows, and last their deliveries and the receipts.
"""
