from importlib.metadata import version

from fastapi import FastAPI

from web import (
    budgets,
    channels,
    consents,
    endpoints,
    errors,
    events,
    health,
    inbox,
    inventory,
    metrics,
    monitors,
    orders,
    portfolio,
    privacy,
    products,
    reports,
    shipments,
    tokens,
    webhooks,
)
from web.context import Backend
from web.dashboard import site as dashboard
from web.uploads import Uploads


def create_app(backend: Backend) -> FastAPI:
    # FastAPI's own documentation pages load scripts from other hosts.
    app = FastAPI(
        title="Sooner",
        version=version("sooner"),
        docs_url=None,
        redoc_url=None,
        webhooks=events.deliveries,
    )
    app.state.backend = backend
    errors.install(app)
    app.add_middleware(Uploads)
    # Routes are tried in order, and these are the busiest.
    app.router.routes[:0] = webhooks.routes
    for subject in (
        health,
        metrics,
        channels,
        consents,
        portfolio,
        orders,
        shipments,
        inventory,
        products,
        events,
        endpoints,
        tokens,
        inbox,
        privacy,
        monitors,
        budgets,
        reports,
    ):
        app.include_router(subject.router)
    app.include_router(consents.for_sellers)
    dashboard.install(app)
    return app
