"""Channels as they are stored, with their credentials and the portfolios that they sell.

It locks a channel's row before changing it, and takes the advisory locks SHOP_TOKENS (a shop's,
while a token is got for it) and SHARED_PORTFOLIO.
"""
