import ast
import re
from collections import defaultdict

import pytest

from domain.inventory import records as inventory
from domain.shipping import records as shipping
from marketplaces.registry import PlatformSettings, platforms
from tests.harness import ROOT

NAMES = re.compile("|".join(platforms(PlatformSettings(), None)), re.IGNORECASE)


def code_of(source):
    """Without its comments and docstrings, which may well give an example."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = ""
    return ast.unparse(tree)


@pytest.mark.parametrize("folder", ["workflows", "activities", "db", "domain", "scheduling", "web"])
def test_no_shared_code_knows_a_platform_by_name(folder):
    # A migration may have to fix what one platform's client stored.
    files = [path for path in (ROOT / folder).rglob("*.py") if path.parent.name != "versions"]

    assert files
    assert [path.name for path in files if NAMES.search(code_of(path.read_text()))] == []


def test_a_branch_on_a_name_would_be_seen():
    assert NAMES.search(code_of("if channel.platform == 'woocommerce': pass"))
    assert not NAMES.search(code_of('"""As on eBay."""  # And Shopify.'))


def test_every_reason_has_its_sentence():
    assert set(shipping.SENTENCES) == set(shipping.ShipmentsReason)
    assert set(inventory.SENTENCES) == set(inventory.InventoryReason)


def test_only_the_platforms_twins_share_a_class_name():
    homes = defaultdict(list)
    for folder in ("activities", "cli", "db", "domain", "marketplaces", "scheduling", "web"):
        for path in (ROOT / folder).rglob("*.py"):
            for name in re.findall(r"^class ([A-Z]\w*)", path.read_text(), re.M):
                homes[name].append(path.parent)

    shared = {name: its for name, its in homes.items() if len(its) > 1}
    assert [
        n for n, its in shared.items() if {p.parent.name for p in its} != {"marketplaces"}
    ] == []
