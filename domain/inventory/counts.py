"""Define the user's stock counts, as the API takes and gives them.

A net count needs a cursor and not a time. The user's reader can lag, so no clock says which orders
it has already taken off.
"""

from datetime import datetime, timedelta
from typing import Annotated, Any, Self

from pydantic import Field, StringConstraints, model_validator

from domain.errors import Conflict
from domain.inventory.records import ListingView
from domain.values import Instant, Name, Record, Submitted, Text

MAX_COUNTS = 250_000
# Records of what left the shelf are kept for this long, so no count can be older.
OLDEST_COUNT = timedelta(days=30)
MOST_ORDERS_SHOWN = 1000
MOST_UNITS = 10**9

# Below 0, more was promised or sent than there was.
Quantity = Annotated[int, Field(strict=True, ge=-MOST_UNITS, le=MOST_UNITS)]
Cursor = Annotated[Text, StringConstraints(strip_whitespace=True, min_length=1, max_length=40)]

AS_OF_IS_GONE = (
    "as_of is gone. Give on_hand with counted_at, or quantity with cursor: see CHANGELOG.md, 0.3.0"
)
_MOST_NAMED = 20


class _Anchored(Submitted):
    counted_at: Instant | None = Field(None, description="When `on_hand` was on the shelf.")
    cursor: Cursor | None = Field(
        None, description="The last event that `quantity` allows for: a `next`, or an event's id."
    )

    @model_validator(mode="before")
    @classmethod
    def _explain_usual_mistakes(cls, given: Any) -> Any:
        if isinstance(given, dict) and "as_of" in given:
            raise ValueError(AS_OF_IS_GONE)
        if isinstance(given, dict) and given.get("cursor") == "":
            raise ValueError('cursor is empty. If you have read no event yet, give "0"')
        return given


class Count(_Anchored):
    """Give `on_hand` with `counted_at`, or `quantity` with `cursor`."""

    on_hand: Quantity | None = Field(None, description="The units on the shelf, promised or not.")
    quantity: Quantity | None = Field(None, description="Those, less what you have yet to pick.")

    @model_validator(mode="after")
    def _is_of_one_form(self) -> Self:
        if (self.on_hand is None) == (self.quantity is None):
            raise ValueError("give on_hand or quantity, and not both")
        if self.cursor if self.quantity is None else self.counted_at:
            raise ValueError("counted_at goes with on_hand, and cursor with quantity")
        return self


class Item(Count):
    product: Name
    warehouse: Name | None = Field(None, description="A product's warehouses are added up.")


class Counts(_Anchored):
    """A load's own `counted_at` and `cursor` apply to the items that give none."""

    items: list[Item] = Field(max_length=MAX_COUNTS, fail_fast=True)
    complete: bool = Field(False, description="Products that it leaves out are set to 0.")
    sell_out: bool = Field(False, description="It is meant to sell out most of the catalogue.")
    skip_refused: bool = Field(False, description="Load the rest, if some have a newer count.")
    dry_run: bool = False


class OlderCounts(Conflict):
    def __init__(self, products: list[str]) -> None:
        rest = len(products) - _MOST_NAMED
        named = ", ".join(products[:_MOST_NAMED]) + f", and {rest:,} more" * (rest > 0)
        super().__init__(
            f"A newer count is stored for: {named}. Nothing was loaded. To change a count, "
            "give the time or the cursor at which the new number is true."
        )
        self.products = products


class Effect(Record):
    listings: int = Field(description="Those of live channels that would be sent another number.")
    sell_outs: int = Field(description="Those of them that would go to 0.")
    shadow_listings: int
    calls: dict[str, int] = Field(description="The writes that it takes, by budget.")
    unlisted_products: int = Field(description="Those that no channel is known to list.")


class Loaded(Record):
    products: int
    older: int = Field(description="Those of them that were left, since a newer count is stored.")
    skipped: list[str] = Field([], description="Their names.")
    left_out: list[str] = Field([], description="The products that `complete` has set to 0.")
    effect: Effect | None = Field(None, description="Only for a dry run.")


class ProductStock(Record):
    product: str
    on_hand: int = Field(description="For a net count: it, and what you had yet to pick by then.")
    committed: int = Field(description="The units that are to ship.")
    reserved: int = Field(description="Those that are held, such as unpaid ones.")
    shipped_since: int = Field(description="Those that left after the count, or were not there.")
    available: int = Field(description="`on_hand` less those three. Below 0, it is oversold.")
    counted_at: datetime = Field(description="For a net count, when it was loaded.")
    quantity: int | None = Field(description="Only for a net count, as is `cursor`.")
    cursor: str | None


class OrderShare(Record):
    """A share is what one order takes from a product's stock."""

    order: str | None = Field(description="Its key. Null if it was erased with its shop.")
    committed: int
    reserved: int
    shipped_since: int


class ProductWithListings(ProductStock):
    orders: list[OrderShare] = Field(description=f"The latest {MOST_ORDERS_SHOWN:,} at most.")
    listings: list[ListingView]
