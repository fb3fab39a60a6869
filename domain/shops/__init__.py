"""Keep a shop's products, and compare a shop with Sooner's records."""
