"""Keep a shop's inbox rows, products, refetches and reconciliations.

Receiving a webhook locks no channel or lane. Products and refetches are written under their
channel's row lock. A reconciliation locks the channel before its own row and its job.
"""
