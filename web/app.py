from functools import cached_property
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI

from web import errors, health, metrics, webhooks
from web.api import (
    budgets,
    channels,
    endpoints,
    events,
    inbox,
    inventory,
    monitors,
    orders,
    portfolio,
    privacy,
    products,
    rejections,
    reports,
    shipments,
    tokens,
    untaken,
)
from web.consents import callbacks, links
from web.context import Backend
from web.dashboard import site as dashboard
from web.reference import description, page
from web.uploads import Uploads


class _App(FastAPI):
    @cached_property
    def _described(self) -> dict[str, Any]:
        return description.completed(super().openapi())

    def openapi(self) -> dict[str, Any]:
        return self._described


def create_app(backend: Backend) -> FastAPI:
    app = _App(title="Sooner", version=version("sooner"), docs_url=None, redoc_url=None)
    app.state.backend = backend
    errors.install(app)
    app.add_middleware(Uploads)
    # Routes are tried in order, and these are the busiest.
    app.router.routes[:0] = webhooks.routes
    for subject in (
        health,
        metrics,
        channels,
        links,
        portfolio,
        orders,
        shipments,
        rejections,
        inventory,
        products,
        events,
        endpoints,
        untaken,
        tokens,
        inbox,
        privacy,
        monitors,
        budgets,
        reports,
    ):
        app.include_router(subject.router)
    app.include_router(callbacks.for_sellers)
    page.install(app)
    dashboard.install(app)
    return app
