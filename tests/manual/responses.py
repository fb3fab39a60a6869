"""Compare a response with the manual's copy of it, and lay one out for a page."""

import json
import re

WIDTH = 110
# Two runs differ in these, and in times and long numbers, such as the platforms' ids.
_ANY = {"id", "wait_seconds", "found_by", "next", "secret"}
_CHANGING = re.compile(r"\d{4}-\d\d-\d\d[T ][\d:.]+|(?<=state=)[\w.-]+|[\da-f-]{8,}|\d{3,}")


def steady(value, name=None):
    """Return the value, with all that two runs differ in masked. Every field is kept."""
    if isinstance(value, dict):
        return {key: steady(each, key) for key, each in value.items()}
    if isinstance(value, list):
        return [steady(each) for each in value]
    if name in _ANY:
        return value is not None
    return _CHANGING.sub("#", value) if isinstance(value, str) else value


def laid_out(value, indent=0, taken=0):
    """Return JSON with as many fields on a line as fit."""
    flat = json.dumps(value, ensure_ascii=False)
    if not isinstance(value, dict | list) or indent + taken + len(flat) <= WIDTH:
        return flat
    is_object, inner = isinstance(value, dict), indent + 2
    items = (
        [(f'"{name}": ', each) for name, each in value.items()]
        if is_object
        else [("", each) for each in value]
    )
    lines = []
    for label, each in items:
        text = label + laid_out(each, inner, len(label))
        if lines and "\n" not in lines[-1] + text and inner + len(lines[-1] + text) + 3 <= WIDTH:
            lines[-1] += f", {text}"
        else:
            lines.append(text)
    body = ",\n".join(" " * inner + line for line in lines)
    return f"{flat[0]}\n{body}\n{' ' * indent}{flat[-1]}"
