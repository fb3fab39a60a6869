"""The file that SANDBOX names: Sooner's settings, and a table for each platform to be tried."""

import os
import tomllib
from pathlib import Path
from urllib.parse import urlsplit

from tests.integration.sellers import AT_STAND_INS

EBAY_SANDBOX = "https://api.sandbox.ebay.com"


def read(path):
    """The settings, and each platform's fields for its consent link."""
    links = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    settings = {"SOONER_EBAY__API_URL": EBAY_SANDBOX} | links.pop("settings", {})
    if not links or links.keys() - AT_STAND_INS.keys():
        raise ValueError(f"{path} takes [settings], and some of: {', '.join(AT_STAND_INS)}.")
    if not settings.keys() >= {"SOONER_PUBLIC_URL", "SOONER_PORT"}:
        raise ValueError(f"{path} needs SOONER_PUBLIC_URL, and the SOONER_PORT that it leads to.")
    ebay = settings["SOONER_EBAY__API_URL"]
    if ebay != EBAY_SANDBOX and urlsplit(ebay).hostname != "127.0.0.1":
        raise ValueError(f"Only eBay's sandbox is tried: {EBAY_SANDBOX}.")
    return {name: str(value) for name, value in settings.items()}, links


SETTINGS, LINKS = read(path) if (path := os.environ.get("SANDBOX")) else ({}, {})
