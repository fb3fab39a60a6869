"""Define who may press a button. Each subject's module adds its buttons to these routers."""

from typing import Annotated

from fastapi import Depends

from web.dashboard import sessions
from web.dashboard.rendering import page_router

Acting = Annotated[sessions.Session, Depends(sessions.acting)]

for_anyone = page_router()
for_support = page_router(Depends(sessions.acting))
for_operators = page_router(Depends(sessions.operating))
