"""A channel's life: connecting, changing, disabling, closing and erasing it.

These reach into every other subject. They lock the channel's row first, and take the advisory
locks CONSENTS (a customer's) and AUTH_FAILURES.
"""
