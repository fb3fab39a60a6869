"""Connecting a seller: the link to the platform's consent page, and the way back from it."""

from datetime import UTC, datetime

import httpx
import structlog
from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse, RedirectResponse

from db import counters
from db.connections import consents
from db.connections.credentials import StoredTokens
from db.quotas.budgets import Quotas
from domain.consents import ConsentLink, ConsentRequest, Ending
from domain.errors import InvalidInput, SoonerError
from domain.platforms import ConsentFlow
from web.access import api_router
from web.context import Backend, Now, Sooner

log = structlog.get_logger()

router = api_router("channels")
for_sellers = APIRouter(include_in_schema=False)

# The callback's URL holds the code.
_PRIVATE = {"Cache-Control": "no-store", "Referrer-Policy": "no-referrer"}
_TRY_AGAIN = "Go back to where you started, and try again."
_TOLD = {
    Ending.CONNECTED: "Your account is connected. You may close this page.",
    Ending.DECLINED: "You declined, so nothing was connected.",
    Ending.EXPIRED: f"This link has expired. {_TRY_AGAIN}",
    Ending.OTHER_ACCOUNT: f"That is not the account that was to be reconnected. {_TRY_AGAIN}",
    Ending.FAILED: f"Your account could not be connected. {_TRY_AGAIN}",
}


@router.post("/consents", status_code=201)
async def create_consent_link(request: ConsentRequest, sooner: Sooner, now: Now) -> ConsentLink:
    """A link by which a customer connects an account, or reconnects one."""
    flow = _flow(sooner, request.platform)
    async with sooner.db.transaction() as tx:
        state, expires_at = await consents.begin(
            tx, request, sooner.platforms[request.platform], now
        )
        return ConsentLink(url=flow.link(state), expires_at=expires_at)


@for_sellers.get("/consents/{platform}/callback")
async def callback(
    platform: str,
    sooner: Sooner,
    now: Now,
    state: str = "",
    code: str = "",
    error: str = "access_denied",
) -> Response:
    _flow(sooner, platform)
    async with sooner.db.transaction() as tx:
        taken = await consents.take(tx, platform, state)
    if taken is None:
        sooner.intake.count("unknown_state", counters.CONSENTS)
        return PlainTextResponse(f"This link is used up or unknown. {_TRY_AGAIN}", 400, _PRIVATE)

    request, expires_at = taken
    if not code:
        ending, key = Ending.DECLINED if error == "access_denied" else Ending.FAILED, None
    elif expires_at < now:
        ending, key = Ending.EXPIRED, None
    else:
        ending, key = await _connect(sooner, request, code)
    sooner.intake.count(ending, counters.CONSENTS)
    if request.return_url is None:
        return PlainTextResponse(_TOLD[ending], 200 if key else 400, _PRIVATE)
    outcome = {"status": ending.value} | ({"channel": key} if key else {})
    url = httpx.URL(str(request.return_url)).copy_merge_params(outcome)
    return RedirectResponse(str(url), 303, _PRIVATE)


async def _connect(
    sooner: Backend, request: ConsentRequest, code: str
) -> tuple[Ending, str | None]:
    quotas = Quotas(sooner.db, sooner.platforms[request.platform].limits, "consent")
    try:
        grant = await _flow(sooner, request.platform).redeem(code, quotas)
        async with sooner.db.transaction() as tx:
            now = datetime.now(UTC)
            channel = await consents.connect(tx, sooner.channel_setup, request, grant, now)
            if channel is None:
                return Ending.OTHER_ACCOUNT, None
            tokens = await StoredTokens.load(tx, sooner.db, sooner.cipher, channel.key)
            await tokens.keep_in(tx, grant.token)
    except SoonerError as error:
        log.warning("consent.failed", customer=request.customer, reason=str(error))
        return Ending.FAILED, None
    if channel.next_poll_at:
        sooner.signals.hurry_polls([channel.key])
    return Ending.CONNECTED, channel.key


def _flow(sooner: Backend, platform: str) -> ConsentFlow:
    if flow := sooner.platforms[platform].consent:
        return flow
    raise InvalidInput("its channels are connected by PUT", field="platform")
