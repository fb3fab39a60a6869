"""Define who may press a button. Each subject's module adds its buttons to these routers."""

from typing import Annotated, Any, TypeVar

from fastapi import Depends
from pydantic import BaseModel, ValidationError

from domain.errors import InvalidInput
from web.dashboard import sessions
from web.dashboard.rendering import page_router

M = TypeVar("M", bound=BaseModel)

Acting = Annotated[sessions.Session, Depends(sessions.acting)]

for_anyone = page_router()
for_support = page_router(Depends(sessions.acting))
for_operators = page_router(Depends(sessions.operating))


def validated(model: type[M], **fields: Any) -> M:
    try:
        return model(**fields)
    except ValidationError as error:
        raise InvalidInput.of(error) from None
