"""Define the queries that report parcels, and put rejected units on hold."""

from marketplaces.shopify.queries import MORE, OPEN_LINES, Query

SHIPPING = Query(
    f"""
    query Shipping($id: ID!, $lineItems: String, $fulfillmentOrders: String, $service: Boolean!) {{
        order(id: $id) {{
            id createdAt cancelledAt
            fulfillments {{ id status trackingInfo {{ company number url }} }}
            lineItems(first: 50, after: $lineItems) {{
                nodes {{ id currentQuantity unfulfilledQuantity }}
                {MORE}
            }}
            fulfillmentOrders(first: 4, after: $fulfillmentOrders) {{
                nodes {{
                    id status requestStatus
                    supportedActions {{ action }}
                    assignedLocation {{ name location @include(if: $service) {{ id }} }}
                    merchantRequests(last: 1, kind: FULFILLMENT_REQUEST) @include(if: $service) {{
                        nodes {{ requestOptions }}
                    }}
                    deliveryMethod {{ methodType }}
                    lineItems(first: 15) {{ {OPEN_LINES} }}
                }}
                {MORE}
            }}
        }}
    }}
    """
)

HOLDING = Query(
    f"""
    query Holding($id: ID!, $lineItems: String, $fulfillmentOrders: String) {{
        order(id: $id) {{
            id createdAt cancelledAt
            lineItems(first: 50, after: $lineItems) {{ nodes {{ id unfulfilledQuantity }} {MORE} }}
            fulfillmentOrders(first: 4, after: $fulfillmentOrders) {{
                nodes {{
                    id status requestStatus
                    supportedActions {{ action }}
                    fulfillmentHolds {{ handle }}
                    lineItems(first: 15) {{ {OPEN_LINES} }}
                }}
                {MORE}
            }}
        }}
    }}
    """
)

HOLD = Query(
    """
    mutation Hold($id: ID!, $hold: FulfillmentOrderHoldInput!) {
        fulfillmentOrderHold(id: $id, fulfillmentHold: $hold) {
            fulfillmentHold { handle }
            userErrors { field message }
        }
    }
    """
)

PARCEL_LINES = Query(
    f"""
    query ParcelLines($id: ID!, $first: Int!, $fulfillmentLineItems: String) {{
        fulfillment(id: $id) {{
            id
            fulfillmentLineItems(first: $first, after: $fulfillmentLineItems) {{
                nodes {{ quantity lineItem {{ id }} }}
                {MORE}
            }}
        }}
    }}
    """,
    first=50,
)

SHIP = Query(
    """
    mutation Ship($fulfillment: FulfillmentInput!) {
        fulfillmentCreate(fulfillment: $fulfillment) {
            fulfillment { id status }
            userErrors { field message }
        }
    }
    """
)

CORRECT = Query(
    """
    mutation Correct($id: ID!, $tracking: FulfillmentTrackingInput!, $notify: Boolean!) {
        fulfillmentTrackingInfoUpdate(
            fulfillmentId: $id, trackingInfoInput: $tracking, notifyCustomer: $notify
        ) {
            fulfillment { id status }
            userErrors { field message }
        }
    }
    """
)
