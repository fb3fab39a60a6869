"""Connect, change, disable and close channels, and meet privacy requests.

These reach into most other subjects. Connecting takes the advisory locks SHOP_TOKENS and then
CONSENTS, and disabling takes AUTH_FAILURES. Channels' rows are locked next. After them, a channel
that starts sharing takes SHARED_PORTFOLIO, and an account's erasure takes BUYERS.
"""
