"""Run a GraphQL query against a simulated shop, and charge its cost."""

from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import graphql
from graphql import DocumentNode, FieldNode, GraphQLError, GraphQLSchema, InlineFragmentNode

from simulator.shopify.nodes import Root
from simulator.shopify.shop import Bucket

_MAX_COST = 1000
_MUTATION_COST = 10


@cache
def schema() -> GraphQLSchema:
    return graphql.build_schema(Path(__file__).with_name("schema.graphql").read_text())


def answer(root: Root, text: str, variables: dict[str, Any], *, debug: bool) -> dict[str, Any]:
    try:
        document = _checked(text)
    except GraphQLError as error:
        return {"errors": [error.formatted]}
    operation, bucket = graphql.get_operation_ast(document), root.shop.bucket
    assert operation, "validation has passed"
    mutates = operation.operation is graphql.OperationType.MUTATION
    requested = _MUTATION_COST if mutates else _requested(operation.selection_set, variables)
    if requested > _MAX_COST:
        limit = {"code": "MAX_COST_EXCEEDED", "cost": requested, "maxCost": _MAX_COST}
        return {"errors": [{"message": "The query costs too much.", "extensions": limit}]}
    if requested > bucket.available:
        throttled = {"message": "Throttled", "extensions": {"code": "THROTTLED"}}
        return {"errors": [throttled], "extensions": _cost(bucket, requested, None)}

    result = graphql.execute_sync(schema(), document, root.fields(), variable_values=variables)
    bucket.spend(actual := requested if mutates else min(requested, _objects(result.data)))
    searches = {"search": root.searches} if debug and root.searches else {}
    return dict(result.formatted) | {"extensions": _cost(bucket, requested, actual) | searches}


@lru_cache(maxsize=100)
def _checked(text: str) -> DocumentNode:
    document = graphql.parse(text)
    if errors := graphql.validate(schema(), document):
        raise errors[0]
    return document


def _requested(selections: graphql.SelectionSetNode, variables: dict[str, Any]) -> int:
    """Price a query: an object costs 1, and a connection 2 plus `first` times its nodes."""
    total = 0
    for selection in selections.selections:
        if isinstance(selection, InlineFragmentNode):
            total += _requested(selection.selection_set, variables)
        elif isinstance(selection, FieldNode) and selection.selection_set:
            arguments = [*(selection.arguments or ())]
            arguments += [a for d in selection.directives or () for a in d.arguments or ()]
            given = {
                a.name.value: graphql.value_from_ast_untyped(a.value, variables) for a in arguments
            }
            if given.get("if") is not False and selection.name.value != "pageInfo":
                inner = _requested(selection.selection_set, variables)
                each = (1 + inner) * len(given.get("ids", [None]))
                total += 2 + given["first"] * inner if "first" in given else each
    return total


def _objects(value: Any) -> int:
    if isinstance(value, dict):
        return 1 + _objects([part for name, part in value.items() if name != "pageInfo"])
    return sum(map(_objects, value)) if isinstance(value, list) else 0


def _cost(bucket: Bucket, requested: int, actual: int | None) -> dict[str, Any]:
    status = {
        "maximumAvailable": bucket.capacity,
        "currentlyAvailable": int(bucket.available),
        "restoreRate": bucket.refill,
    }
    cost = {"requestedQueryCost": requested, "actualQueryCost": actual, "throttleStatus": status}
    return {"cost": cost}
