"""Define every query that Sooner sends to the Admin API."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Query:
    text: str
    # The initial page size, for a query that takes `$first`. Its cost then sets the size.
    first: int | None = None
    # Fields that need a scope or an approval of their own. Each has a variable of its name.
    optional: tuple[str, ...] = ()


_MORE = "pageInfo { hasNextPage endCursor }"
_MONEY = "shopMoney { amount }"

_PRODUCT = "id updatedAt title descriptionHtml vendor status tags options { name values }"
_MEDIA = f"nodes {{ ... on MediaImage {{ image {{ url }} }} }} {_MORE}"
_VARIANTS = f"""
    nodes {{
        id title sku price position inventoryQuantity inventoryPolicy
        inventoryItem @include(if: $inventoryItem) {{ tracked }}
    }}
    {_MORE}
"""

_ORDER_OPTIONAL = (
    "shippingAddress",
    "billingAddress",
    "name",
    "phone",
    "email",
    "note",
    "customer",
    "product",
    "variant",
)
_ORDER_SWITCHES = ", ".join(f"${name}: Boolean!" for name in _ORDER_OPTIONAL)
_ADDRESS = """
    company address1 address2 city provinceCode zip countryCodeV2
    name @include(if: $name)
    phone @include(if: $phone)
"""
_ORDER = f"""
    id legacyResourceId name test createdAt updatedAt cancelledAt closedAt sourceName
    displayFinancialStatus displayFulfillmentStatus fulfillable paymentGatewayNames
    currencyCode taxesIncluded
    totalPriceSet {{ {_MONEY} }}
    currentTotalPriceSet {{ {_MONEY} }}
    totalTaxSet {{ {_MONEY} }}
    totalRefundedSet {{ {_MONEY} }}
    shippingLines(first: 5) {{
        nodes {{
            title code isRemoved
            originalPriceSet {{ {_MONEY} }}
            discountedPriceSet {{ {_MONEY} }}
        }}
    }}
    fulfillments {{ status trackingInfo {{ company number }} }}
    email @include(if: $email)
    note @include(if: $note)
    customer @include(if: $customer) {{ id }}
    shippingAddress @include(if: $shippingAddress) {{ {_ADDRESS} }}
    billingAddress @include(if: $billingAddress) {{ {_ADDRESS} }}
"""
_LINES = f"""
    nodes {{
        id sku title variantTitle quantity currentQuantity unfulfilledQuantity
        requiresShipping isGiftCard
        customAttributes {{ key value }}
        originalUnitPriceSet {{ {_MONEY} }}
        discountAllocations {{ allocatedAmountSet {{ {_MONEY} }} }}
        taxLines {{ priceSet {{ {_MONEY} }} }}
        product @include(if: $product) {{ id }}
        variant @include(if: $variant) {{ id }}
    }}
    {_MORE}
"""
_PART_LINES = f"nodes {{ remainingQuantity lineItem {{ id }} }} {_MORE}"

PRODUCTS = Query(
    f"""
    query ProductsPage($first: Int!, $after: String, $search: String, $inventoryItem: Boolean!) {{
        products(first: $first, after: $after, query: $search, sortKey: ID) {{
            nodes {{
                {_PRODUCT}
                media(first: 10) {{ {_MEDIA} }}
                variants(first: 15) {{ {_VARIANTS} }}
            }}
            {_MORE}
        }}
    }}
    """,
    first=8,
    optional=("inventoryItem",),
)

PRODUCT = Query(
    f"""
    query ProductById(
        $id: ID!, $first: Int!, $media: String, $variants: String, $inventoryItem: Boolean!
    ) {{
        product(id: $id) {{
            {_PRODUCT}
            media(first: $first, after: $media) {{ {_MEDIA} }}
            variants(first: $first, after: $variants) {{ {_VARIANTS} }}
        }}
    }}
    """,
    first=50,
    optional=("inventoryItem",),
)

PRODUCT_IDS = Query(
    "query ProductIds($search: String) { products(first: 2, query: $search) { nodes { id } } }"
)

STOCK_ITEM = Query(
    """
    query StockItem($id: ID!) {
        inventoryItem(id: $id) { variants(first: 50) { nodes { product { id } } } }
    }
    """
)

ORDERS = Query(
    f"""
    query OrdersPage($first: Int!, $after: String, $search: String, {_ORDER_SWITCHES}) {{
        orders(first: $first, after: $after, query: $search, sortKey: UPDATED_AT) {{
            nodes {{ {_ORDER} lineItems(first: 5) {{ {_LINES} }} }}
            {_MORE}
        }}
    }}
    """,
    first=5,
    optional=_ORDER_OPTIONAL,
)

ORDER = Query(
    f"""
    query OrderById($id: ID!, $first: Int!, $lineItems: String, {_ORDER_SWITCHES}) {{
        order(id: $id) {{ {_ORDER} lineItems(first: $first, after: $lineItems) {{ {_LINES} }} }}
    }}
    """,
    first=25,
    optional=_ORDER_OPTIONAL,
)

ORDER_PARTS = Query(
    f"""
    query OrderParts($id: ID!, $first: Int!, $after: String, $fulfillmentOrders: Boolean!) {{
        order(id: $id) {{
            id
            fulfillmentOrders(first: $first, after: $after) @include(if: $fulfillmentOrders) {{
                nodes {{
                    id status requestStatus
                    supportedActions {{ action }}
                    deliveryMethod {{ methodType }}
                    lineItems(first: 20) {{ {_PART_LINES} }}
                }}
                {_MORE}
            }}
        }}
    }}
    """,
    first=5,
    optional=("fulfillmentOrders",),
)

PART_LINES = Query(
    f"""
    query PartLines($id: ID!, $first: Int!, $lineItems: String) {{
        fulfillmentOrder(id: $id) {{
            id lineItems(first: $first, after: $lineItems) {{ {_PART_LINES} }}
        }}
    }}
    """,
    first=100,
)

ORDER_OF_PART = Query("query OrderOfPart($id: ID!) { fulfillmentOrder(id: $id) { orderId } }")

_OPEN_LINES = f"nodes {{ id remainingQuantity lineItem {{ id }} }} {_MORE}"

SHIPPING = Query(
    f"""
    query Shipping($id: ID!, $lineItems: String, $fulfillmentOrders: String) {{
        order(id: $id) {{
            id createdAt cancelledAt
            fulfillments {{ id status trackingInfo {{ company number url }} }}
            lineItems(first: 50, after: $lineItems) {{
                nodes {{ id currentQuantity unfulfilledQuantity }}
                {_MORE}
            }}
            fulfillmentOrders(first: 4, after: $fulfillmentOrders) {{
                nodes {{
                    id requestStatus
                    supportedActions {{ action }}
                    assignedLocation {{ name }}
                    deliveryMethod {{ methodType }}
                    lineItems(first: 15) {{ {_OPEN_LINES} }}
                }}
                {_MORE}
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
            lineItems(first: 50, after: $lineItems) {{ nodes {{ id unfulfilledQuantity }} {_MORE} }}
            fulfillmentOrders(first: 4, after: $fulfillmentOrders) {{
                nodes {{
                    id status requestStatus
                    supportedActions {{ action }}
                    fulfillmentHolds {{ handle }}
                    lineItems(first: 15) {{ {_OPEN_LINES} }}
                }}
                {_MORE}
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

OPEN_LINES = Query(
    f"""
    query OpenLines($id: ID!, $first: Int!, $lineItems: String) {{
        fulfillmentOrder(id: $id) {{
            id lineItems(first: $first, after: $lineItems) {{ {_OPEN_LINES} }}
        }}
    }}
    """,
    first=100,
)

PARCEL_LINES = Query(
    f"""
    query ParcelLines($id: ID!, $first: Int!, $fulfillmentLineItems: String) {{
        fulfillment(id: $id) {{
            id
            fulfillmentLineItems(first: $first, after: $fulfillmentLineItems) {{
                nodes {{ quantity lineItem {{ id }} }}
                {_MORE}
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

LOCATIONS = Query(
    f"""
    query Locations($first: Int!, $after: String) {{
        locations(first: $first, after: $after, includeLegacy: true) {{
            nodes {{ id name }}
            {_MORE}
        }}
    }}
    """,
    first=50,
)

_VARIANT = "id title sku inventoryPolicy requiresComponents product { id title status }"
_AVAILABLE = 'quantities(names: ["available"]) { quantity }'
# Two levels are enough to show whether a variant has just one location.
_ANYWHERE = f"""
    {_VARIANT}
    inventoryItem {{
        id tracked inventoryLevels(first: 2) {{ nodes {{ location {{ id }} {_AVAILABLE} }} }}
    }}
"""
_AT_LOCATION = f"""
    {_VARIANT} inventoryQuantity
    inventoryItem {{ id tracked inventoryLevel(locationId: $location) {{ {_AVAILABLE} }} }}
"""

ALL_LEVELS = Query(
    f"""
    query AllLevels($first: Int!, $after: String) {{
        productVariants(first: $first, after: $after) {{ nodes {{ {_ANYWHERE} }} {_MORE} }}
    }}
    """,
    first=50,
)

ALL_LEVELS_AT = Query(
    f"""
    query AllLevels($first: Int!, $after: String, $location: ID!) {{
        productVariants(first: $first, after: $after) {{ nodes {{ {_AT_LOCATION} }} {_MORE} }}
    }}
    """,
    first=50,
)

LEVELS = Query(
    "query Levels($ids: [ID!]!) "
    f"{{ nodes(ids: $ids) {{ ... on ProductVariant {{ {_ANYWHERE} }} }} }}"
)

LEVELS_AT = Query(
    f"""
    query Levels($ids: [ID!]!, $location: ID!) {{
        nodes(ids: $ids) {{ ... on ProductVariant {{ {_AT_LOCATION} }} }}
    }}
    """
)

SET_LEVELS = Query(
    """
    mutation SetLevels($input: InventorySetQuantitiesInput!, $key: String!) {
        inventorySetQuantities(input: $input) @idempotent(key: $key) { userErrors { code field } }
    }
    """
)

SERVICES = Query("query Services { shop { fulfillmentServices { type } } }")
SCOPES = Query(
    """
    query Scopes {
        currentAppInstallation {
            accessScopes { handle }
            app { requestedAccessScopes { handle } }
        }
    }
    """
)

AN_ORDER = Query(
    "query AnOrder { orders(first: 1) { nodes { id shippingAddress { name address1 } } } }"
)

APP = Query("query App { currentAppInstallation { app { id } } }")

SUBSCRIPTIONS = Query(
    f"""
    query Subscriptions($first: Int!, $after: String) {{
        webhookSubscriptions(first: $first, after: $after) {{ nodes {{ topic uri }} {_MORE} }}
    }}
    """,
    first=50,
)

SUBSCRIBE = Query(
    """
    mutation Subscribe($topic: WebhookSubscriptionTopic!, $uri: String!) {
        webhookSubscriptionCreate(topic: $topic, webhookSubscription: {uri: $uri, format: JSON}) {
            webhookSubscription { id }
            userErrors { message }
        }
    }
    """
)
