"""Describe what a channel may do at its platform, and what is missing if it may not."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from pydantic import Field

from domain.values import Record


class Permission(StrEnum):
    """A seller can allow these actions in addition to reading."""

    SHIP = "ship"
    INVENTORY = "inventory"


@dataclass(frozen=True, slots=True)
class Need:
    """A need is one row of a platform's table of scopes."""

    # None for reading orders, which every channel needs.
    permission: Permission | None
    scope: str
    # The calls that take the scope, in the platform's own names.
    calls: str
    # False if no read takes the scope, so that only the grant or a write can show it.
    is_probed: bool = True


class AccessProblem(Record):
    permission: Permission | None = Field(description="Null if it is about reading.")
    message: str = Field(description="What is missing, and where to change that.")
    fixed_by: Literal["you", "seller"]
    blocks: bool = Field(True, description="False if the channel works all the same.")


UNGRANTED = {
    permission: AccessProblem(
        permission=permission,
        message=f"The seller has not allowed {what}. Send a link that asks for `{permission}`.",
        fixed_by="seller",
    )
    for permission, what in (
        (Permission.SHIP, "tracking numbers"),
        (Permission.INVENTORY, "stock updates"),
    )
}
NOT_READY_FOR_LIVE = UNGRANTED[Permission.INVENTORY].model_copy(update={"blocks": False})


def scopes_for(needs: Iterable[Need], permissions: Collection[Permission | None]) -> list[str]:
    return list(dict.fromkeys(need.scope for need in needs if need.permission in permissions))


def permissions_in(needs: Collection[Need], granted: Collection[str]) -> tuple[Permission, ...]:
    return tuple(sorted(p for p in Permission if set(scopes_for(needs, [p])) <= set(granted)))


def with_ungranted(
    found: Iterable[AccessProblem],
    wanted: Collection[Permission],
    granted: Collection[Permission] | None,
) -> tuple[AccessProblem, ...]:
    """Add a problem for each wanted permission that the grant lacks, and no probe has explained."""
    problems = list(found)
    explained = {problem.permission for problem in problems if problem.blocks}
    lacking = () if granted is None else sorted(set(wanted) - set(granted) - explained)
    return (*problems, *(UNGRANTED[permission] for permission in lacking))
