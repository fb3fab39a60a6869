"""Define the queries for products, orders and the app itself."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Query:
    text: str
    # The initial page size, for a query that takes `$first`. Its cost then sets the size.
    first: int | None = None
    # Fields that need a scope or an approval of their own. Each has a variable of its name.
    optional: tuple[str, ...] = ()


MORE = "pageInfo { hasNextPage endCursor }"
_MONEY = "shopMoney { amount }"

_PRODUCT = "id updatedAt title descriptionHtml vendor status tags options { name values }"
_MEDIA = f"nodes {{ ... on MediaImage {{ image {{ url }} }} }} {MORE}"
_VARIANTS = f"""
    nodes {{
        id title sku price position inventoryQuantity inventoryPolicy
        inventoryItem @include(if: $inventoryItem) {{ tracked }}
    }}
    {MORE}
"""

ORDER_OPTIONAL = (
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
ORDER_SWITCHES = ", ".join(f"${name}: Boolean!" for name in ORDER_OPTIONAL)
_ADDRESS = """
    company address1 address2 city provinceCode zip countryCodeV2
    name @include(if: $name)
    phone @include(if: $phone)
"""
ORDER_FIELDS = f"""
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
LINES = f"""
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
    {MORE}
"""
OPEN_LINES = f"nodes {{ id remainingQuantity lineItem {{ id }} }} {MORE}"
_PART = "id status requestStatus supportedActions { action } deliveryMethod { methodType }"

PRODUCTS = Query(
    f"""
    query ProductsPage($first: Int!, $after: String, $search: String, $inventoryItem: Boolean!) {{
        products(first: $first, after: $after, query: $search, sortKey: ID) {{
            nodes {{
                {_PRODUCT}
                media(first: 10) {{ {_MEDIA} }}
                variants(first: 15) {{ {_VARIANTS} }}
            }}
            {MORE}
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

# Most orders fit these small lists. The rest of one that does not is fetched apart.
ORDERS = Query(
    f"""
    query OrdersPage(
        $first: Int!, $after: String, $search: String, $fulfillmentOrders: Boolean!,
        {ORDER_SWITCHES}
    ) {{
        orders(first: $first, after: $after, query: $search, sortKey: UPDATED_AT) {{
            nodes {{
                {ORDER_FIELDS}
                lineItems(first: 5) {{ {LINES} }}
                fulfillmentOrders(first: 2) @include(if: $fulfillmentOrders) {{
                    nodes {{ {_PART} lineItems(first: 5) {{ {OPEN_LINES} }} }}
                    {MORE}
                }}
            }}
            {MORE}
        }}
    }}
    """,
    first=3,
    optional=(*ORDER_OPTIONAL, "fulfillmentOrders"),
)

ORDER = Query(
    f"""
    query OrderById($id: ID!, $first: Int!, $lineItems: String, {ORDER_SWITCHES}) {{
        order(id: $id) {{
            {ORDER_FIELDS} lineItems(first: $first, after: $lineItems) {{ {LINES} }}
        }}
    }}
    """,
    first=25,
    optional=ORDER_OPTIONAL,
)

ORDER_PARTS = Query(
    f"""
    query OrderParts($id: ID!, $first: Int!, $after: String, $fulfillmentOrders: Boolean!) {{
        order(id: $id) {{
            id
            fulfillmentOrders(first: $first, after: $after) @include(if: $fulfillmentOrders) {{
                nodes {{ {_PART} lineItems(first: 20) {{ {OPEN_LINES} }} }}
                {MORE}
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
            id lineItems(first: $first, after: $lineItems) {{ {OPEN_LINES} }}
        }}
    }}
    """,
    first=100,
)

ORDER_OF_PART = Query("query OrderOfPart($id: ID!) { fulfillmentOrder(id: $id) { orderId } }")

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
        webhookSubscriptions(first: $first, after: $after) {{ nodes {{ topic uri }} {MORE} }}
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
