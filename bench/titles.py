"""How well units and counts are read from labelled titles, by class.

python -m bench.titles FILE.jsonl

Each line has a `title`, a `unit` and a `count`. The unit `single` counts as `other`.
"""

import json
from collections import defaultdict
from pathlib import Path

import typer

from domain.monitoring.titles import read_title


def main(file: Path) -> None:
    by_class = defaultdict(list)
    for row in map(json.loads, file.read_text(encoding="utf-8").splitlines()):
        read = read_title(row["title"])
        label = ("other", None) if row["unit"] == "single" else (row["unit"], row["count"])
        by_class[row["unit"]].append(right := (read.unit, read.count) == label)
        if not right:
            print(f"Read {read.count} {read.unit}, labelled {label}: {row['title']}")
    for unit, results in sorted(by_class.items()):
        print(f"{unit:<8} {sum(results)} of {len(results)}")


if __name__ == "__main__":
    typer.run(main)
