import os
import re

from tests.harness import run_sooner


async def test_the_demo_imports_orders_and_ends_with_the_reports(tmp_path):
    env = os.environ | {"TMPDIR": str(tmp_path), "SOONER_HOME": str(tmp_path / "unused")}

    result = await run_sooner(env, "demo", "--seconds", "20")

    assert result.returncode == 0, result.stderr
    assert re.search(r"Temporal UI +http://127.0.0.1:\d+", result.stdout)
    assert re.search(r"order.imported +\S+ +seller-\d+ ", result.stdout)
    assert re.search(r"order.imported +#\d+ +shop-\d+ ", result.stdout)
    assert re.search(r"order.imported +\d+ +woo-shop ", result.stdout)
    assert re.search(r"product.updated .* shop-\d+ +\d+ in stock", result.stdout)
    assert re.search(r"notification +In stock: .* Price: 5,400 yen", result.stdout)
    assert "The wait, by tier" in result.stdout
    assert list(tmp_path.iterdir()) == []
