"""Check who is signed in, and that a form was sent from one of the dashboard's own pages."""

import hmac
import secrets
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated
from urllib.parse import parse_qsl

from fastapi import Depends, HTTPException, Request, Response
from itsdangerous import BadData, URLSafeTimedSerializer

from db.reporting import sign_outs
from domain.connections.channels import Channel, ChannelView, State
from domain.roles import Role
from web.access import limited
from web.context import Backend, backend_of

MAY_SIGN_IN = (Role.OPERATOR, Role.SUPPORT)

_LIFETIME_SECONDS = 12 * 3600
_MAX_FORM_BYTES = 2**20


class NotSignedIn(Exception):
    pass


@dataclass(frozen=True, slots=True)
class Session:
    role: Role
    # Each form sends it back. Another site can make the browser send the cookie, but not this.
    form_token: str

    @property
    def operates(self) -> bool:
        return self.role is Role.OPERATOR

    def may_reconnect(self, channel: Channel | ChannelView) -> bool:
        """Let only operators reconnect an unknown owner's channel: a link takes any account."""
        is_known = channel.shop or channel.account_id or channel.account_name
        return channel.state is not State.CLOSED and (self.operates or bool(is_known))


def begin(request: Request, response: Response, role: Role) -> None:
    sooner = backend_of(request)
    response.set_cookie(
        _cookie_name(sooner),
        _signer(sooner, role).dumps(secrets.token_urlsafe(16)),
        max_age=_LIFETIME_SECONDS,
        httponly=True,
        samesite="lax",
        secure="https" in (request.url.scheme, request.headers.get("x-forwarded-proto")),
    )


def end(request: Request, response: Response) -> None:
    response.delete_cookie(_cookie_name(backend_of(request)))


async def revoke(sooner: Backend, session: Session, now: datetime) -> None:
    """Revoke the session, since deleting the browser's cookie does nothing about a copy of it."""
    async with sooner.db.transaction() as tx:
        await sign_outs.add(tx, session.form_token, now + timedelta(seconds=_LIFETIME_SECONDS))


def find(request: Request) -> Session | None:
    return getattr(request.state, "session", None)


def _in_cookie(request: Request) -> Session | None:
    sooner = backend_of(request)
    cookie = request.cookies.get(_cookie_name(sooner), "")
    for role in MAY_SIGN_IN:
        if role in sooner.keys:
            with suppress(BadData):
                return Session(role, _signer(sooner, role).loads(cookie, max_age=_LIFETIME_SECONDS))
    return None


async def require(request: Request) -> Session:
    if session := _in_cookie(request):
        async with backend_of(request).db.transaction() as tx:
            if not await sign_outs.has(tx, session.form_token):
                request.state.session = session
                return session
    raise NotSignedIn


async def read_form(request: Request) -> dict[str, str]:
    if request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
        raise HTTPException(403, "That form was sent from another site.")
    body = await limited(request, _MAX_FORM_BYTES).body()
    form = dict(parse_qsl(body.decode(errors="replace")))
    # An error page leads back to where the form was.
    request.state.came_from = form.get("next")
    return form


Form = Annotated[dict[str, str], Depends(read_form)]


async def acting(session: Annotated[Session, Depends(require)], form: Form) -> Session:
    if not hmac.compare_digest(form.get("token", "").encode(), session.form_token.encode()):
        raise HTTPException(403, "That form is out of date. Go back, reload, and try again.")
    return session


async def operating(session: Annotated[Session, Depends(acting)]) -> None:
    if not session.operates:
        raise HTTPException(
            403, "The support key can read, ask a platform for orders, and make a link."
        )


def _signer(sooner: Backend, role: Role) -> URLSafeTimedSerializer:
    """Sign with the role's key, so that replacing the key ends the sessions begun with it."""
    return URLSafeTimedSerializer(sooner.keys[role], salt=sooner.cipher.derive(f"session:{role}"))


def _cookie_name(sooner: Backend) -> str:
    """Name the cookie for this home: browsers share cookies between ports, and so between homes."""
    return f"sooner_{sooner.cipher.derive('cookie').hex()[:8]}"
