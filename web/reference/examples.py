"""Give an example of each schema that users write or read most.

The requests are written by hand. `make docs` copies the responses from the manual, which a test
holds against the product.
"""

import json
from importlib.resources import files
from typing import Any


def by_schema() -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name in ("requests.json", "responses.json"):
        found |= json.loads((files(__package__) / name).read_bytes())
    return found
