from fastapi import Response

from db.shipping import shipments as shipment_rows
from domain.errors import Conflict, ShipmentRefused, validated
from domain.shipping.records import Shipment, ShipmentSpec, ShipmentState
from domain.shipping.shippable import Refusal
from domain.values import Key
from web.api import shipments
from web.context import Backend, Now, Sooner
from web.dashboard.actions.routers import for_operators
from web.dashboard.notices import Notice
from web.dashboard.rendering import go_back
from web.dashboard.sessions import Form


@for_operators.post("/shipments/{key}/retry")
async def retry(key: Key, form: Form, sooner: Sooner, now: Now) -> Response:
    await _unless_changed(key, sooner)
    try:
        await shipments.retry_shipment(key, sooner, now)
    except ShipmentRefused as refusal:
        if refusal.reason != Refusal.ALREADY_SENT:
            raise
        return go_back(form, Notice.DONE_ALREADY)
    return go_back(form, Notice.RETRY)


@for_operators.post("/shipments/{key}/correct")
async def correct(key: Key, shown: str, form: Form, sooner: Sooner, now: Now) -> Response:
    before = await _unless_changed(key, sooner, shown)
    number = form.get("tracking_number", "").strip() or None
    spec = validated(
        ShipmentSpec,
        order=before.order,
        carrier=form.get("carrier", ""),
        tracking_number=number,
        # The old link would lead to the old number.
        tracking_url=before.tracking_url if number == before.tracking_number else None,
        extra=before.extra,
    )
    after = await shipments.put_shipment(key, spec, sooner, now)
    return go_back(form, Notice.UNCHANGED if after == before.view() else Notice.CORRECTED)


@for_operators.post("/shipments/{key}/withdraw")
async def withdraw(key: Key, shown: str, form: Form, sooner: Sooner, now: Now) -> Response:
    await _unless_changed(key, sooner, shown)
    await shipments.withdraw_shipment(key, sooner, now)
    return go_back(form, Notice.WITHDRAWN)


async def _unless_changed(key: str, sooner: Backend, shown: str | None = None) -> Shipment:
    """Refuse a button on a stale page, which would undo a withdrawal or a correction."""
    async with sooner.db.transaction() as tx:
        shipment = await shipment_rows.get(tx, key)
    if shipment.state is ShipmentState.WITHDRAWN:
        raise Conflict(f"Shipment {key} has been withdrawn since.")
    if shown not in (None, shipment.label):
        raise Conflict(
            f"Shipment {key} has changed since the page was shown: it is {shipment.label}."
        )
    return shipment
