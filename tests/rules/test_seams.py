import ast
import re

import pytest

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
