"""Render a simulator's consent page. A button stands for signing in and choosing."""

from collections.abc import Mapping
from html import escape

from starlette.responses import HTMLResponse

_PAGE = """<!doctype html><meta name="viewport" content="width=device-width">
<link rel="icon" href="data:,"><title>Simulated {platform}</title><h1>Simulated {platform}</h1>
<p>An app asks for: {asked}</p><form>{hidden}{fields}
<button name="agree" value="1">Agree</button> <button name="decline" value="1">Decline</button>
</form>"""


def consent_page(platform: str, query: Mapping[str, str], fields: str = "") -> HTMLResponse:
    hidden = "".join(
        f'<input type="hidden" name="{escape(name)}" value="{escape(value)}">'
        for name, value in query.items()
    )
    asked = escape(query.get("scope", "").replace(",", ", "))
    return HTMLResponse(_PAGE.format(platform=platform, asked=asked, hidden=hidden, fields=fields))
