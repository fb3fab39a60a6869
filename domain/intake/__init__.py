"""Webhooks as they are stored, and what they tell."""
