"""Decide whether an order is the user's to ship, and where each of its units is."""
