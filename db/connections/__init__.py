"""Channels: how each is connected, its credentials, and the portfolio that it sells.

Locks a channel's row before changing it. Takes the advisory locks CONSENTS (a customer's),
REFUSALS, SHOP_TOKENS (a shop's, while a token is got for it) and SHARED_PORTFOLIO.
"""
