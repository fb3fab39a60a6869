"""Write some listings a second time, in another way, after a platform has refused the first."""

from collections.abc import Awaitable, Callable

from domain.errors import DatabaseUnavailable, SoonerError
from domain.inventory.records import NewLevels, Result


async def with_second_try(
    first: dict[str, Result],
    again: NewLevels,
    write: Callable[[NewLevels], Awaitable[dict[str, Result]]],
) -> dict[str, Result]:
    """Replace the results of `again` with those of writing them once more.

    If that fails, they are left unconfirmed. Raising could pass for "nothing was written".
    """
    if not again:
        return first
    retried = {found.id for found, _ in again}
    settled = {id_: result for id_, result in first.items() if id_ not in retried}
    try:
        return settled | await write(again)
    except SoonerError as error:
        if isinstance(error, DatabaseUnavailable) or not settled:
            raise
        return settled
