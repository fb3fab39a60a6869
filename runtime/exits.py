"""Report the error that ends a process, in one line."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from domain.errors import SoonerError


@contextmanager
def in_one_line() -> Iterator[None]:
    try:
        yield
    except SoonerError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error.filename or 'the system said'}: {error.strerror or error}")
