"""Decide when each channel is polled, and what a poll asks for."""
