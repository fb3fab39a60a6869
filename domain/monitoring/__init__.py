"""Decide whether a watched item is back in stock at a fair price."""
