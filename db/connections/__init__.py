"""Store channels, their credentials and portfolios, and installations not yet claimed.

A channel's row is locked before it is changed. Renewing a token takes the advisory lock
SHOP_TOKENS, and then CONSENTS if shops share it. The shared portfolio has the lock
SHARED_PORTFOLIO.
"""
