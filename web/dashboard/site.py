from fastapi import FastAPI, Request, Response
from fastapi.exception_handlers import http_exception_handler
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from web.dashboard import actions, pages
from web.dashboard.rendering import render


def install(app: FastAPI) -> None:
    for router in (pages.router, *actions.ROUTERS):
        app.include_router(router)
    app.mount("/static", StaticFiles(packages=[(__package__, "static")]))
    for status in (404, 405):
        app.add_exception_handler(status, _no_such_page)


async def _no_such_page(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    is_person = "text/html" in request.headers.get("accept", "")
    if is_person and not request.scope["path"].startswith("/v1/"):
        return render(
            request, "error", error.status_code, problem="There is no such page.", back="/"
        )
    return await http_exception_handler(request, error)
