"""Define channels, how they are connected, and the portfolios that they sell."""
