"""A shop's products, and comparing a shop with Sooner's records."""
