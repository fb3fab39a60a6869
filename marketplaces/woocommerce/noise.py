"""Find a shop's JSON reply among the notices and comments that its plugins print around it."""

import json
import re
from typing import Any

_DECODER = json.JSONDecoder(parse_float=str, parse_constant=str)
_OPENING = re.compile(r'\[\s*\]|(\[\s*)?\{\s*"')
# JSON with these beside it is a piece of a script, or of a document that was cut off.
_PART_OF_MORE = re.compile(r"[,:=(\[{]\s*$"), re.compile(r"\s*[,;)\]}]")
_ERROR_PAGE = re.compile(r"<html|<script|<pre|fatal error|critical error", re.IGNORECASE)
_MOST_TRIES = 100


def json_amid(content: bytes) -> Any:
    """Return the one JSON document that stands alone in the text, or None if uncertain."""
    text, end = content.decode(errors="replace"), 0
    found: list[Any] = []
    for _ in range(_MOST_TRIES):
        if not (opening := _OPENING.search(text, end)):
            return found[0] if len(found) == 1 else None
        start = opening.start()
        try:
            document, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            end = max(error.pos, start + 1)
            continue
        except (RecursionError, ValueError):
            return None
        if _stands_alone(text, start, end) and (document or not _ERROR_PAGE.search(text, 0, start)):
            found.append(document)
    return None


def _stands_alone(text: str, start: int, end: int) -> bool:
    before, after = _PART_OF_MORE
    if before.search(text, max(0, start - 20), start) or after.match(text, end):
        return False
    # Brackets are common in a message, as in "the [] operator". A reply has no space around it.
    is_empty = not text[start + 1 : end - 1].strip()
    return not is_empty or not (text.startswith(" ", end) or text.endswith(" ", 0, start))
