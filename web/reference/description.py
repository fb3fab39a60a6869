"""Correct FastAPI's OpenAPI document where it is incomplete or wrong."""

from copy import deepcopy
from typing import Any

from web.errors import Problem
from web.reference import examples

Json = dict[str, Any]

_MEANINGS = {
    "400": "The body could not be read.",
    "401": "The key is missing, or wrong.",
    "403": "Not with this key.",
    "404": "There is no such thing.",
    "408": "The body came too slowly.",
    "409": "Not in this state.",
    "413": "The body is too large.",
    "422": "The request is not valid.",
    "429": "A call limit is reached.",
    "503": "Try again.",
}
_OF_BODIES = ("400", "408", "413")


def completed(made: Json) -> Json:
    document = deepcopy(made)
    schemas = document["components"]["schemas"]
    del schemas["HTTPValidationError"], schemas["ValidationError"]
    schemas["Problem"] = Problem.model_json_schema()
    # A generator names its classes by these, and leaves out any two that share one.
    for name, schema in schemas.items():
        schema["title"] = name
    for name, example in examples.by_schema().items():
        schemas[name]["examples"] = [example]
    for operations in document["paths"].values():
        for operation in operations.values():
            if "security" in operation:
                _add_errors(operation)
    document["webhooks"] = _deliveries(schemas["EventFeed"]["properties"]["items"])
    return document


def _add_errors(operation: Json) -> None:
    responses = operation["responses"]
    responses.pop("422", None)
    for status, meaning in _MEANINGS.items():
        if status not in _OF_BODIES or "requestBody" in operation:
            response = responses.setdefault(status, {"description": meaning})
            response.setdefault("content", _as_json({"$ref": "#/components/schemas/Problem"}))


def _deliveries(events: Json) -> Json:
    batch = {"type": "object", "properties": {"items": events}, "required": ["items"]}
    return {
        name: {
            "post": {
                "operationId": f"receive_{name}",
                "description": f"{what} It is signed to the Standard Webhooks specification.",
                "requestBody": {"required": True, "content": _as_json(body)},
                "responses": {"2XX": {"description": "It is accepted."}},
            }
        }
        for name, what, body in (
            ("event", "What an endpoint is sent.", events["items"]),
            ("batch", "What an endpoint with a `batch_size` is sent instead.", batch),
        )
    }


def _as_json(schema: Json) -> Json:
    return {"application/json": {"schema": schema}}
