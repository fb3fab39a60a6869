"""Serve one order by its id, and its shipping fulfillments."""

import re
from datetime import datetime, timedelta
from importlib.resources import files
from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from simulator.ebay.exchanges import answered
from simulator.ebay.market import Ebay
from simulator.ebay.orders import Sale, timestamp
from simulator.ebay.search import ApiError

_ORDER = "/sell/fulfillment/v1/order/{id}"
_READING = {"sell.fulfillment", "sell.fulfillment.readonly"}
CARRIERS = set(files(__package__).joinpath("carriers.txt").read_text().split())
_FIELDS = {"lineItems", "shippingCarrierCode", "trackingNumber", "shippedDate"}
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z")


def routes(ebay: Ebay) -> list[Route]:
    def sale_of(request: Request, seller: str | None) -> Sale:
        for sale in ebay.sales.get(seller or "", []):
            if sale.order_id == request.path_params["id"]:
                return sale
        raise ApiError(400, 32100, "Invalid order ID")

    async def get_order(request: Request, seller: str | None) -> Response:
        return JSONResponse(sale_of(request, seller).payload)

    async def get_parcels(request: Request, seller: str | None) -> Response:
        parcels = sale_of(request, seller).parcels
        return JSONResponse(
            {"total": len(parcels)} | ({"fulfillments": parcels} if parcels else {})
        )

    async def add_parcel(request: Request, seller: str | None) -> Response:
        sale, asked = sale_of(request, seller), await request.json()
        ebay.shipping_requests.append(asked)
        href = sale.add_parcel(ebay.now(), _checked(ebay, sale, asked))
        if number := asked.get("trackingNumber"):
            ebay.tracking_numbers[number] = sale.payload["buyer"]["username"]
        if ebay.lost_replies:
            ebay.lost_replies -= 1
            return Response(status_code=504)
        return Response(status_code=201, headers={"Location": href})

    parcels = f"{_ORDER}/shipping_fulfillment"
    return [
        Route(_ORDER, answered(ebay, "orders", get_order, _READING)),
        Route(parcels, answered(ebay, "orders", get_parcels, _READING)),
        Route(
            parcels, answered(ebay, "orders", add_parcel, {"sell.fulfillment"}), methods=["POST"]
        ),
    ]


def _checked(ebay: Ebay, sale: Sale, asked: dict[str, Any]) -> dict[str, Any]:
    lines = asked.get("lineItems")
    if (
        asked.keys() - _FIELDS
        or not lines
        or any(x.keys() - {"lineItemId", "quantity"} for x in lines)
    ):
        raise ApiError(400, 32600, "Invalid input data")
    ids = [line["lineItemId"] for line in lines]
    if set(ids) - {item["lineItemId"] for item in sale.payload["lineItems"]}:
        raise ApiError(400, 32200, "Invalid line item id")
    if len(set(ids)) < len(ids):
        raise ApiError(400, 32210, "Duplicate line item in the request")
    when = asked.get("shippedDate", timestamp(ebay.now()))
    latest = ebay.now() + timedelta(minutes=1)
    if not _TIME.fullmatch(when) or not sale.created_at <= datetime.fromisoformat(when) <= latest:
        raise ApiError(400, 32500, "Invalid shipped date")
    parcel = {"lineItems": [{"quantity": 1} | line for line in lines], "shippedDate": when}
    number, carrier = asked.get("trackingNumber"), asked.get("shippingCarrierCode")
    if number is None and carrier is None:
        return parcel
    buyer = sale.payload["buyer"]["username"]
    is_anothers = ebay.tracking_numbers.get(number or "", buyer) != buyer
    if carrier not in CARRIERS or not re.fullmatch("[A-Za-z0-9]+", number or "") or is_anothers:
        raise ApiError(400, 32300, "Invalid shipment tracking number or carrier")
    return parcel | {"shipmentTrackingNumber": number, "shippingCarrierCode": carrier}
