import pkgutil
import re

import pytest

from domain.events import EventType
from domain.inventory.records import InventoryReason, ListingState
from domain.order_records import SkipReason
from domain.orders import Caution, Delivery, Status
from domain.reporting.findings import Trouble
from domain.shipping.records import ShipmentsReason
from domain.shipping.shippable import Refusal
from tests.harness import ROOT
from tests.manual.pages import DOCS, MANUAL, PAGES, anchors, headings, links, name_of, names_in

INDEX = DOCS / "README.md"


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_link_leads_somewhere(page):
    own = [link for link in links(page) if not link.startswith("https://")]

    assert [link for link in own if not leads_somewhere(page, link)] == []


def test_a_broken_link_would_be_seen():
    assert leads_somewhere(INDEX, "concepts.md#orders")
    assert not leads_somewhere(INDEX, "concepts.md#order")
    assert not leads_somewhere(INDEX, "concept.md")


def test_the_index_lists_every_page():
    listed = {(DOCS / link.partition("#")[0]).resolve() for link in links(INDEX)}

    assert set(MANUAL) - listed == {INDEX}


def test_the_code_names_only_pages_that_exist():
    sources = [ROOT / ".env.example", *ROOT.glob("[a-z]*/**/*.py")]
    named = {path for file in sources for path in re.findall(r"docs/[\w/-]+\.md", file.read_text())}

    assert named
    assert [path for path in named if not (ROOT / path).exists()] == []


@pytest.mark.parametrize("page", sorted(DOCS.glob("platforms/*.md")), ids=name_of)
def test_a_platforms_page_follows_the_template(page):
    selling = [] if page.stem == "rakuten-and-amazon" else ["Orders", "Shipments"]

    assert headings(page)[1:] == ["Set up", "Connect", *selling, "Stock", "Not confirmed"]


def test_every_public_python_name_imports():
    section = (DOCS / "reference/events.md").read_text().partition("## In Python")[2]

    assert len([pkgutil.resolve_name(n) for n in re.findall(r"`(\w+(?:\.\w+)+)`", section)]) > 20


@pytest.mark.parametrize(
    ("page", "codes"),
    [
        ("reference/orders.md", [*Status, *Caution, *Delivery, *SkipReason]),
        ("reference/codes.md", [*Refusal, *ShipmentsReason, *ListingState, *InventoryReason]),
        ("reference/events.md", [*EventType]),
        ("operating/troubleshoot.md", [kind for kind in Trouble if kind.alerts]),
    ],
)
def test_a_page_lists_every_code(page, codes):
    assert set(codes) - names_in(page) == set()


def test_the_architecture_page_names_each_folder_of_db():
    folders = {f"`{path.parent.name}/`" for path in ROOT.glob("db/*/__init__.py")}
    page = (DOCS / "architecture.md").read_text()

    assert {folder for folder in folders if folder not in page} == set()
