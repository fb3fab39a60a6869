"""Serve /docs with Swagger UI. FastAPI's own page would load that from another host."""

from fastapi import FastAPI
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles

# Swagger UI starts from an inline script, and has inline styles and icons.
_POLICY = "default-src 'self' 'unsafe-inline' data:; frame-ancestors 'none'"


def install(app: FastAPI) -> None:
    @app.get("/docs", include_in_schema=False)
    async def docs() -> HTMLResponse:
        page = get_swagger_ui_html(
            openapi_url="/openapi.json",
            title="Sooner's API",
            swagger_js_url="/docs/swagger-ui-bundle.js",
            swagger_css_url="/docs/swagger-ui.css",
            swagger_favicon_url="/static/icon.svg",
        )
        page.headers["Content-Security-Policy"] = _POLICY
        return page

    app.mount("/docs", StaticFiles(packages=[("fastapi_offline", "static")]))
