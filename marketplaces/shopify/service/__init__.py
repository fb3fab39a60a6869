"""Be a Shopify shop's fulfillment service."""
