import time
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class StockWrite:
    """A stock write records that an app has set a listing's quantity, or has tried to."""

    sku: str | None
    quantity: int
    at: float = field(default_factory=time.monotonic, compare=False)
