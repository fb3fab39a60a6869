"""The manual's pages, as a reader's browser would see them."""

import re

from tests.harness import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
GLOSSARY = ROOT / "docs/reference/glossary.md"
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\[([^\]]*)\]\(([^)]+)\)")

# Sooner's own words, by the glossary's heading. Those with an everyday sense are left out.
TERMS = {
    "channel": r"channels?",
    "portfolio": r"portfolios?",
    "catalogue": r"catalogues?",
    "shadow": r"shadow",
    "tombstone": r"tombstones?",
    "tier": r"tiers?",
    "tick": r"ticks?",
    "visit": r"visits?",
    "cursor": r"cursors?",
    "revisit": r"revisits?",
    "budget": r"budgets?",
    "stretched": r"stretch(?:ed|ing)?",
    "inbox": r"inbox",
    "lane": r"lanes?",
    "refetch": r"refetch(?:es)?",
    "reconciliation": r"reconcil(?:e|es|ed|iations?)",
    "sweep": r"sweeps?",
    "feed": r"feed",
    "sequencer": r"sequencer",
    "receipt": r"receipts?",
    "monitor": r"monitors?",
    "patrol": r"patrols?",
    "funnel": r"funnels?",
}


def name_of(page):
    return str(page.relative_to(ROOT))


def _blanked(pattern, text):
    """Each character keeps its place."""
    return re.sub(pattern, lambda found: " " * len(found[0]), text)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", _blanked(BLOCK, page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    return [target for _, target in LINK.findall(_blanked(BLOCK, page.read_text()))]


def unexplained(text):
    """Where each term is first used, unless it is a link there, or in bold as a definition."""
    prose = _blanked(r"`[^`]*`|(?m:^#.*)|(?<=\])\([^)]*\)|!\[[^\]]*\]", _blanked(BLOCK, text))
    marked = [found.span() for found in re.finditer(r"\[[^\]]*\]|\*\*[^*]+\*\*", prose)]
    title = text.partition("\n")[0]
    for term, forms in TERMS.items():
        pattern = re.compile(rf"\b{forms}\b", re.IGNORECASE)
        first = None if pattern.search(title) else pattern.search(prose)
        if first and not any(start <= first.start() < end for start, end in marked):
            yield term, first
