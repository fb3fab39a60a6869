import re

from pydantic import Field, HttpUrl, PositiveInt, SecretStr, field_validator

from domain.connections.addresses import below
from domain.values import Seconds, Section

SCOPE = "https://api.ebay.com/oauth/api_scope"
READING_SCOPES = (
    "sell.fulfillment.readonly",
    "commerce.identity.readonly",
    "commerce.notification.subscription",
)


def scope_url(name: str) -> str:
    return name if "://" in name else f"{SCOPE}/{name}"


class EbaySettings(Section):
    client_id: str | None = Field(None, description="Your keyset's. Required, as is the secret.")
    client_secret: SecretStr | None = Field(None, description="Its secret.")
    ru_name: str | None = Field(None, description="For consent links.")
    verification_token: SecretStr | None = Field(
        None, description="For push and account deletions."
    )
    scopes: str = Field(" ".join(READING_SCOPES), description="What every link asks for.")
    api_url: HttpUrl = Field(
        HttpUrl("https://api.ebay.com"),
        description="For the sandbox, https://api.sandbox.ebay.com.",
    )
    auth_url: HttpUrl | None = Field(None, description="By default, it follows the API.")
    identity_url: HttpUrl | None = Field(None, description="By default, it follows the API.")
    calls_per_day: PositiveInt = Field(100_000, description="Your limit for orders and shipments.")
    refreshes_per_day: PositiveInt = Field(50_000, description="Your limit for tokens.")
    notification_calls_per_day: PositiveInt = Field(
        10_000, description="Your Notification API limit."
    )
    identity_calls_per_day: PositiveInt = Field(5_000, description="Your Identity API limit.")
    trading_calls_per_day: PositiveInt = Field(5_000, description="Your Trading API limit.")
    inventory_calls_per_day: PositiveInt = Field(2_000_000, description="Your Inventory API limit.")
    sell_out_reserve: float = Field(
        0.3, ge=0, lt=1, description="The share of those two that is kept for sell-outs."
    )
    skus_per_update: int = Field(
        1, ge=1, le=25, description="For the Inventory API, whose specification says both 1 and 25."
    )
    site_id: int = Field(0, ge=0, description="For the Trading API. 0 is the US.")
    visit_reserve: float = Field(
        0.1, ge=0, lt=1, description="The share of calls that scheduled polls leave to urgent work."
    )
    timeout_seconds: Seconds = Field(20, description="The limit for a whole call.")
    overlap_seconds: Seconds = Field(
        600, description="How far behind its cursor a poll asks, since eBay can list an order late."
    )

    @field_validator("verification_token")
    @classmethod
    def _as_ebay_demands(cls, token: SecretStr | None) -> SecretStr | None:
        if token and not re.fullmatch(r"[A-Za-z0-9_-]{32,80}", token.get_secret_value()):
            raise ValueError("must be 32 to 80 letters, digits, - or _")
        return token

    @property
    def application(self) -> str | None:
        """Return a string that identifies the keyset, or None while eBay is off."""
        return (
            f"{self.client_id} at {self.url('')}" if self.client_id and self.client_secret else None
        )

    @property
    def scope_urls(self) -> list[str]:
        return [scope_url(name) for name in self.scopes.replace(",", " ").split()]

    def url(self, path: str) -> str:
        return below(self.api_url, path)

    def auth(self, path: str) -> str:
        return below(self.auth_url or self._beside_the_api("auth"), path)

    def identity(self, path: str) -> str:
        return below(self.identity_url or self._beside_the_api("apiz"), path)

    def _beside_the_api(self, name: str) -> str:
        """Return the URL of another eBay host, following the API to a sandbox or simulator."""
        return re.sub(r"^https://api(?=(\.sandbox)?\.ebay\.com$)", f"https://{name}", self.url(""))
