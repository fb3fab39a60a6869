import pkgutil
import re

import pytest

from domain.reporting.findings import Trouble
from tests.harness import ROOT
from tests.manual.pages import GLOSSARY, PAGES, TERMS, anchors, links, name_of, unexplained

INDEX = ROOT / "docs/README.md"


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_link_leads_somewhere(page):
    own = [link for link in links(page) if not link.startswith("https://")]

    assert [link for link in own if not leads_somewhere(page, link)] == []


def test_a_broken_link_would_be_seen():
    assert leads_somewhere(INDEX, "reference/glossary.md#tick")
    assert not leads_somewhere(INDEX, "reference/glossary.md#tock")
    assert not leads_somewhere(INDEX, "glossary.md")


def test_the_index_lists_every_page():
    listed = {(INDEX.parent / link.partition("#")[0]).resolve() for link in links(INDEX)}

    assert set(PAGES) - listed == {ROOT / "README.md", INDEX}


def test_the_code_names_only_pages_that_exist():
    sources = [ROOT / ".env.example", *ROOT.glob("[a-z]*/**/*.py")]
    named = {path for file in sources for path in re.findall(r"docs/[\w/-]+\.md", file.read_text())}

    assert named
    assert [path for path in named if not (ROOT / path).exists()] == []


@pytest.mark.parametrize(
    "page", sorted(set(PAGES) - {ROOT / "README.md", INDEX, GLOSSARY}), ids=name_of
)
def test_a_term_is_explained_or_linked_where_a_page_first_uses_it(page):
    assert [term for term, _ in unexplained(page.read_text())] == []


def test_an_unexplained_term_would_be_seen():
    text = "# Lanes\nA lane, `tier`, [tick](x.md), tick, **feed**, cursor, [cursor](x)."

    assert [term for term, _ in unexplained(text)] == ["cursor"]
    assert TERMS.keys() <= anchors(GLOSSARY)


def test_every_public_python_name_imports():
    names = re.findall(r"`(\w+(?:\.\w+)+)`", (ROOT / "docs/reference/python.md").read_text())

    assert len([pkgutil.resolve_name(name) for name in names]) > 20


def test_the_page_of_alerts_lists_every_kind():
    page = (ROOT / "docs/operate/alerts.md").read_text()

    assert [kind for kind in Trouble if kind.alerts and f"| `{kind}` |" not in page] == []


def test_the_architecture_page_names_each_folder_of_db():
    folders = {f"`{path.parent.name}/`" for path in ROOT.glob("db/*/__init__.py")}
    page = (ROOT / "docs/internals/architecture.md").read_text()

    assert {folder for folder in folders if folder not in page} == set()
