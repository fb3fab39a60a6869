"""Try a channel's access with the cheapest reads that show whether it works."""

import asyncio
from collections.abc import Collection

from domain.connections.access import AccessProblem, Permission, with_ungranted
from domain.connections.tokens import Access
from domain.errors import AccessDenied, Misconfigured, SoonerError, TimedOut, UnknownError
from domain.platforms import Platform

# A seller waits for the probes, in a browser.
_SECONDS = 15


async def probe(
    platform: Platform, access: Access, wanted: Collection[Permission]
) -> tuple[AccessProblem, ...]:
    """Return what is missing. Raise if the platform gives no clear answer."""
    try:
        async with asyncio.timeout(_SECONDS):
            found = await platform.probe(access, wanted)
    except TimeoutError:
        raise TimedOut(f"The probes took over {_SECONDS} s.") from None
    except (AccessDenied, Misconfigured) as error:
        fixed_by = "seller" if isinstance(error, AccessDenied) else "you"
        found = [AccessProblem(permission=None, message=str(error), fixed_by=fixed_by)]
    return with_ungranted(found, wanted, access.channel.permissions)


def despite(
    error: SoonerError, wanted: Collection[Permission], granted: Collection[Permission] | None
) -> tuple[AccessProblem, ...]:
    """Return what is known to be missing though the probes raised. An outage shows nothing."""
    refusal = AccessProblem(permission=None, message=str(error), fixed_by="you")
    return with_ungranted([refusal] * isinstance(error, UnknownError), wanted, granted)


def outcome(problems: Collection[AccessProblem] | None) -> str:
    """Return the label that a probe is counted under. `problems` is None if it raised."""
    return "undecided" if problems is None else "incomplete" if problems else "complete"
