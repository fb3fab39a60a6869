"""Define the types that let one model read both a webhook's body and the Admin API's node.

With one reader for the two, the same state always gives the same record, and so no false drift.
"""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, StringConstraints

from domain.values import Text, inert


def _digits(value: object) -> object:
    if isinstance(value, str):
        return value.rpartition("/")[2]
    return str(value) if type(value) is int else value


# A number or a global id. It never passes through a float, and is safe in a search string.
Id = Annotated[str, StringConstraints(pattern=r"^[0-9]{1,20}$"), BeforeValidator(_digits)]
# Lower case in webhooks, and capitals in GraphQL.
Word = Annotated[Text, StringConstraints(to_lower=True)]


class UserError(BaseModel):
    """A mutation was refused for this reason."""

    field: list[str] | None = None
    message: Text

    def __str__(self) -> str:
        return f"Shopify said: {inert(self.message)[:200]}"


def global_id(kind: str, id_: str) -> str:
    return f"gid://shopify/{kind}/{id_}"


def level_id(item: str, location: str) -> str:
    """Name the stock of an inventory item at one location."""
    return f"{item}@{location}"
