"""Channels, how they are connected, and the portfolios that they sell."""
