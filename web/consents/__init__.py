"""Connecting a seller: the API that makes links, and the way back from a consent page."""
