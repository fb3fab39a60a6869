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
    statuses: dict[str, CoreStatus] = Field(
        default_factory=dict, description="The core status that a plugin's status counts as."
    )
    app_name: str = Field(
        "Sooner",
        min_length=1,
        max_length=100,
        description="On the shop's consent page. By default, the business's name.",
    )
    shipped_note: str = Field(
        "Shipped by {carrier}. Tracking number: {number}",
        pattern=r"\{number\}",
        description="For the buyer, in a shop with no better place. The link follows.",
    )
    untracked_note: str = Field(
        "Shipped by {carrier}, without tracking.",
        description="The same for untracked post. A reference follows.",
    )
    listings_per_call: int = Field(
        25, ge=1, le=100, description="WooCommerce takes 100, which a slow host would not finish."
    )
    timeout_seconds: Seconds = Field(30, description="The limit for a whole call.")
    overlap_seconds: Seconds = Field(
        600,
        description="How far behind its cursor a poll asks, as orders are dated before saving.",
    )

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
