"""Deliver events to the user's endpoints."""
