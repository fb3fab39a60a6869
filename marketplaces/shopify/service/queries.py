"""Define the queries of a fulfillment service."""

from domain.shipping.deciding import Action
from marketplaces.shopify.queries import (
    LINES,
    MORE,
    OPEN_LINES,
    ORDER_FIELDS,
    ORDER_OPTIONAL,
    ORDER_SWITCHES,
    Query,
)

_SERVICE = "serviceName type inventoryManagement location { id }"

OWN_SERVICES = Query(f"query OwnServices {{ shop {{ fulfillmentServices {{ {_SERVICE} }} }} }}")

# It has no callback: webhooks and polls bring its requests, and Sooner pushes its stock.
# Shopify's schema does not say how callbacks are signed or retried.
CREATE = Query(
    f"""
    mutation CreateService($name: String!) {{
        fulfillmentServiceCreate(name: $name, inventoryManagement: false, trackingSupport: false) {{
            fulfillmentService {{ {_SERVICE} }}
            userErrors {{ field message }}
        }}
    }}
    """
)

ASSIGNED = Query(
    f"""
    query Assigned($first: Int!, $after: String, $location: ID!) {{
        assignedFulfillmentOrders(first: $first, after: $after, locationIds: [$location]) {{
            nodes {{ id orderId orderProcessedAt status requestStatus }}
            {MORE}
        }}
    }}
    """,
    first=100,
)

# One call reads an order with its requests, so that both are of the same moment.
_PAGING = f"$lineItems: String, $fulfillmentOrders: String, {ORDER_SWITCHES}"
_ORDER = f"""
    {ORDER_FIELDS}
    lineItems(first: 10, after: $lineItems) {{ {LINES} }}
    fulfillmentOrders(first: 4, after: $fulfillmentOrders) {{
        nodes {{
            id status requestStatus
            supportedActions {{ action }}
            deliveryMethod {{ methodType }}
            assignedLocation {{ location {{ id }} }}
            merchantRequests(last: 1, kind: FULFILLMENT_REQUEST) {{ nodes {{ sentAt }} }}
            lineItems(first: 10) {{ {OPEN_LINES} }}
        }}
        {MORE}
    }}
"""

ORDER = Query(
    f"query ServedOrder($id: ID!, {_PAGING}) {{ order(id: $id) {{ {_ORDER} }} }}",
    optional=ORDER_OPTIONAL,
)

ORDER_OF_PART = Query(
    f"""
    query OrderOfRequest($id: ID!, {_PAGING}) {{
        fulfillmentOrder(id: $id) {{ order {{ {_ORDER} }} }}
    }}
    """,
    optional=ORDER_OPTIONAL,
)


def _answer(
    name: str, declared: str = "", given: str = "", part: str = "fulfillmentOrder"
) -> Query:
    return Query(
        f"""
        mutation {name}($id: ID!{declared}) {{
            fulfillmentOrder{name}(id: $id{given}) {{
                {part} {{ id }}
                userErrors {{ field message }}
            }}
        }}
        """
    )


_MESSAGE = ", $message: String", ", message: $message"

ANSWERS = {
    Action.SUBMIT: _answer(
        "SubmitFulfillmentRequest", "", ", notifyCustomer: true", "submittedFulfillmentOrder"
    ),
    Action.ACCEPT: _answer("AcceptFulfillmentRequest"),
    Action.DECLINE: _answer(
        "RejectFulfillmentRequest",
        ", $message: String, $reason: FulfillmentOrderRejectionReason",
        ", message: $message, reason: $reason",
    ),
    Action.CLOSE: _answer("Close", *_MESSAGE),
    Action.ACCEPT_CANCELLATION: _answer("AcceptCancellationRequest"),
    Action.DECLINE_CANCELLATION: _answer("RejectCancellationRequest", *_MESSAGE),
}
