"""Connect a seller: make consent links, and handle the return from a consent page."""
