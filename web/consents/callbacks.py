"""Receive the seller back from a consent page, or a shop's keys. Anybody can call these routes."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

import structlog
from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from fastapi.routing import APIRoute
from starlette.background import BackgroundTask

from db import counters
from db.connections import channels
from db.database import Transaction
from db.lifecycle import consents
from domain.connections.channels import State
from domain.connections.consents import Callback, ConsentResult, Ending, Link
from domain.errors import BadSignature, InvalidInput, NotFound, OverBudget, SoonerError
from domain.platforms import ConsentFlow
from web.access import limited
from web.consents import pages
from web.consents.pages import CallbackError
from web.consents.redeeming import UsedUp, flow_of, redeem
from web.context import Backend, Now, Sooner, backend_of

_MAX_BODY_BYTES = 2**20
# After this long, the seller gets a page that reloads itself.
_SECOND_TAP = timedelta(seconds=20)
_WAIT_SECONDS = 10
_ERRORS = {
    NotFound: CallbackError.UNKNOWN_STATE,
    InvalidInput: CallbackError.UNKNOWN_STATE,
    UsedUp: CallbackError.USED,
    BadSignature: CallbackError.FORGED,
    OverBudget: CallbackError.TOO_MANY_TRIES,
}


class _SellersRoute(APIRoute):
    """This route counts errors, and shows them as pages."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_for_sellers(request: Request) -> Response:
            try:
                return await handle(request)
            except (SoonerError, UsedUp) as error:
                reason = _ERRORS.get(type(error), CallbackError.UNAVAILABLE)
                if reason is CallbackError.UNAVAILABLE:
                    structlog.get_logger().warning("consent.unavailable", reason=str(error))
                backend_of(request).intake.count(reason, counters.CONSENTS)
                if request.method == "POST" and reason is not CallbackError.FORGED:
                    # After anything but a 200 the shop keeps the seller, who never learns why.
                    return Response()
                return backend_of(request).seller_pages.failed_callback(reason)

        return handle_for_sellers


for_sellers = APIRouter(route_class=_SellersRoute, include_in_schema=False)


@for_sellers.get("/consents/{platform}/install")
async def install(platform: str, request: Request, sooner: Sooner, now: Now) -> Response:
    """Serve the app's own URL. Always ask again, since a channel's token may have died silently."""
    flow = flow_of(sooner, platform)
    if (opened := flow.installing(Callback(request.query_params.multi_items(), now))) is None:
        raise NotFound("Nobody begins at this platform.")
    async with sooner.db.transaction() as tx:
        state, _ = await consents.begin_at_platform(tx, opened.asking, now)
        url = flow.link(state, (await consents.get(tx, platform, state)).asking)
    if opened.framed_by:
        return sooner.seller_pages.leaving_frame(url, opened.framed_by)
    return RedirectResponse(url, 303, pages.PRIVATE)


@for_sellers.get("/consents/{platform}/callback")
async def callback(platform: str, request: Request, sooner: Sooner, now: Now) -> Response:
    flow, back = flow_of(sooner, platform), Callback(request.query_params.multi_items(), now)
    link = await _link(sooner, platform, flow.state_in(back))
    if flow.calls_back_itself or link.is_used:
        return await _show_stored_result(sooner, flow, link, back)
    answer = flow.read(back, link.asking)
    if answer.code is None or link.expires_at < now:
        ending = answer.ending if answer.code is None else Ending.EXPIRED
        sooner.intake.count(ending, counters.CONSENTS)
        return sooner.seller_pages.ended(flow, link, ConsentResult(ending), now)
    async with sooner.db.transaction() as tx:
        asking = await consents.widened(tx, link, sooner.platforms[platform], now)
        if set(asking.permissions) > set(link.asking.permissions):
            # This grant would take a permission away, so the seller is asked for both.
            if (state := await consents.replace(tx, link, asking, now)) is None:
                raise UsedUp
            return RedirectResponse(flow.link(state, asking), 303, pages.PRIVATE)
    await _record_try(sooner, link, now)
    with suppress(UsedUp):
        outcome = await redeem(sooner, link, answer.code)
        # After a double tap, the other request may have spent the code, and be connecting by it.
        if outcome.ending is not Ending.FAILED or not (await _settled(sooner, link, now)).is_used:
            sooner.intake.count(outcome.ending, counters.CONSENTS)
            return sooner.seller_pages.ended(flow, link, outcome, now)
    return await _show_stored_result(sooner, flow, link, back)


@for_sellers.post("/consents/{platform}/callback")
async def take_keys(platform: str, request: Request, sooner: Sooner, now: Now) -> Response:
    """Answer before trying a shop's keys, since the shop may have no worker free until then."""
    flow = flow_of(sooner, platform)
    if not flow.calls_back_itself:
        raise BadSignature("This platform posts nothing here.")
    posted = Callback((), now, await limited(request, _MAX_BODY_BYTES).body())
    link = await _link(sooner, platform, flow.state_in(posted))
    if link.is_used:
        raise UsedUp
    if (code := flow.read(posted, link.asking).code) is None or link.expires_at < now:
        sooner.intake.count(Ending.EXPIRED, counters.CONSENTS)
        return Response()
    await _record_try(sooner, link, now)
    async with sooner.db.transaction() as tx:
        # A shop's key can do anything, so its permissions are only a record of what was asked.
        link = replace(
            link, asking=await consents.widened(tx, link, sooner.platforms[platform], now)
        )
    return Response(background=BackgroundTask(_redeem_unwatched, sooner, link, code))


async def _redeem_unwatched(sooner: Backend, link: Link, code: str) -> None:
    with suppress(UsedUp, SoonerError):
        sooner.intake.count((await redeem(sooner, link, code)).ending, counters.CONSENTS)


async def _show_stored_result(
    sooner: Backend, flow: ConsentFlow, link: Link, back: Callback
) -> Response:
    """Show what came of an earlier try, or of the keys that a shop has posted."""
    link, now = await _settled(sooner, link, back.received_at), datetime.now(UTC)
    if link.is_being_tried(now):
        return sooner.seller_pages.waiting()
    if link.is_used:
        async with sooner.db.transaction() as tx:
            channel = await channels.get(tx, link.channel) if link.channel else None
            is_theirs = await _is_same_seller(tx, flow, link, back)
        if not (is_theirs and channel and channel.state is State.CONNECTED):
            raise UsedUp
        result = ConsentResult(Ending.of(channel), [channel], shop_names=link.shop_names)
        return sooner.seller_pages.ended(flow, link, result, now)
    if (ending := flow.read(back, link.asking).ending) is Ending.DECLINED:
        sooner.intake.count(ending, counters.CONSENTS)
    elif link.expires_at < now:
        ending = Ending.EXPIRED
    return sooner.seller_pages.ended(flow, link, ConsentResult(ending), now)


async def _is_same_seller(tx: Transaction, flow: ConsentFlow, link: Link, back: Callback) -> bool:
    """Tell a reload or a second tap from a second seller, where the link names no shop."""
    if link.asking.shop:
        return True
    code = flow.read(back, link.asking).code
    is_second_tap = code and link.tried_at and back.received_at - link.tried_at < _SECOND_TAP
    return bool(is_second_tap) or await consents.was_used_by(tx, link, code)


async def _settled(sooner: Backend, link: Link, since: datetime) -> Link:
    """Return the link once no try of it is under way, or as it is after a while."""
    while True:
        link, now = await _link(sooner, link.asking.platform, link.state), datetime.now(UTC)
        if not link.is_being_tried(now) or (now - since).total_seconds() > _WAIT_SECONDS:
            return link
        await asyncio.sleep(0.1)


async def _link(sooner: Backend, platform: str, state: str) -> Link:
    async with sooner.db.transaction() as tx:
        return await consents.get(tx, platform, state)


async def _record_try(sooner: Backend, link: Link, now: datetime) -> None:
    async with sooner.db.transaction() as tx:
        if not await consents.record_try(tx, link, now):
            raise OverBudget("This link has been tried too often.")
