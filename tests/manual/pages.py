"""The manual's pages, as a reader's browser would see them."""

import re

from tests.harness import ROOT

DOCS = ROOT / "docs"
MANUAL = sorted(DOCS.rglob("*.md"))
PAGES = [*sorted(ROOT.glob("*.md")), *MANUAL]
BLOCK = re.compile(r"^```([\w ]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\[([^\]]*)\]\(([^)]+)\)")


def name_of(page):
    return str(page.relative_to(ROOT))


def headings(page):
    return re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)


def anchors(page):
    return {re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings(page)}


def links(page):
    return [target for _, target in LINK.findall(BLOCK.sub("", page.read_text()))]


def names_in(*pages):
    """Return the words that stand in code, such as a field's name."""
    text = "".join((DOCS / page).read_text() for page in pages)
    return set(re.findall(r'[`"]([\w.]+)[`"]', text))
