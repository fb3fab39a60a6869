from enum import StrEnum

from pydantic import Field, field_validator

from domain.values import Seconds, Section


class CoreStatus(StrEnum):
    PENDING = "pending"
    PROCESSING = "processing"
    ON_HOLD = "on-hold"
    COMPLETED = "completed"
    CANCELLED = "cancelled"
    REFUNDED = "refunded"
    FAILED = "failed"
    TRASH = "trash"


DRAFTS = ("checkout-draft", "auto-draft", "draft")
_KNOWN = {
    **{status.value: status for status in CoreStatus},
    **dict.fromkeys(DRAFTS, CoreStatus.PENDING),
    # The usual parcel-tracking plugins add these statuses.
    **dict.fromkeys(("shipped", "delivered"), CoreStatus.COMPLETED),
}


class WooCommerceSettings(Section):
    # Each status that a plugin adds, with the one of WooCommerce's own that it counts as.
    statuses: dict[str, CoreStatus] = Field(default_factory=dict)
    # A seller sees it on the shop's consent page, and in its list of keys.
    app_name: str = Field("Sooner", min_length=1, max_length=100)
    # The note that a buyer is sent if the shop has no better place for tracking. The link follows.
    shipped_note: str = Field(
        "Shipped by {carrier}. Tracking number: {number}", pattern=r"\{number\}"
    )
    # The same for untracked post. A short reference follows.
    untracked_note: str = "Shipped by {carrier}, without tracking."
    # WooCommerce takes 100, which a slow host would not finish in time.
    listings_per_call: int = Field(25, ge=1, le=100)
    timeout_seconds: Seconds = 30
    # An order is dated before it is saved, and a proxy's clock need not be the shop's.
    overlap_seconds: Seconds = 600

    @field_validator("statuses", mode="before")
    @classmethod
    def _as_slugs(cls, given: object) -> object:
        if not isinstance(given, dict):
            return given
        return {_slug(name): _slug(str(meaning)) for name, meaning in given.items()}

    def plugins_to_ship(self) -> list[str]:
        """Return the plugin statuses that count as `processing`, in each possible spelling."""
        names = [name for name, core in self.statuses.items() if core is CoreStatus.PROCESSING]
        return sorted({*names, *(name.replace("-", "_") for name in names)})

    def meaning(self, status: str) -> CoreStatus | None:
        return self.statuses.get(_slug(status)) or _KNOWN.get(_slug(status))


def _slug(status: str) -> str:
    """Normalize a status, since an environment variable's name can hold no hyphen."""
    return status.strip().lower().replace("_", "-").removeprefix("wc-")
