"""Quote a platform's own words about an error, which are bound for logs and histories."""

import re

from domain.values import inert

_LONGEST = 200
# An email address, or a long word with a digit in it, which may be a token or a tracking number.
_REVEALING = re.compile(r"\S*@\S*|(?<!\S)(?=\S*\d)\S{16,}")


def quoted(words: object) -> str:
    """Return a sentence that quotes the words, or "" if there are none.

    Never pass the answer to a call about one order, or for a token: it could quote either.
    """
    if not isinstance(words, str) or not words.strip():
        return ""
    text = inert(_REVEALING.sub("...", words[: 5 * _LONGEST])).strip()[:_LONGEST]
    # JSON can hold a lone surrogate, which PostgreSQL would refuse.
    return ' It said: "' + text.encode(errors="replace").decode() + '"'
