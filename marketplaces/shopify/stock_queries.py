"""Define the queries that read and set stock levels."""

from marketplaces.shopify.queries import MORE, Query

LOCATIONS = Query(
    f"""
    query Locations($first: Int!, $after: String) {{
        locations(first: $first, after: $after, includeLegacy: true) {{
            nodes {{ id name }}
            {MORE}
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
        productVariants(first: $first, after: $after) {{ nodes {{ {_ANYWHERE} }} {MORE} }}
    }}
    """,
    first=50,
)

ALL_LEVELS_AT = Query(
    f"""
    query AllLevels($first: Int!, $after: String, $location: ID!) {{
        productVariants(first: $first, after: $after) {{ nodes {{ {_AT_LOCATION} }} {MORE} }}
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

ACTIVATE = Query(
    """
    mutation Activate($item: ID!, $location: ID!, $key: String!) {
        inventoryActivate(inventoryItemId: $item, locationId: $location) @idempotent(key: $key) {
            inventoryLevel { id }
            userErrors { field message }
        }
    }
    """
)
