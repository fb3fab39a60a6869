"""Connecting a seller: the API that makes links, and the way back from a consent page."""

from web.consents.callbacks import callback, for_sellers
from web.consents.links import create_consent_link, router

__all__ = ["callback", "create_consent_link", "for_sellers", "router"]
