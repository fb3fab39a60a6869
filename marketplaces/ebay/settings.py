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
    client_id: str | None = None
    client_secret: SecretStr | None = None
    ru_name: str | None = None
    verification_token: SecretStr | None = None
    scopes: str = " ".join(READING_SCOPES)
    api_url: HttpUrl = HttpUrl("https://api.ebay.com")
    auth_url: HttpUrl | None = None
    identity_url: HttpUrl | None = None
    calls_per_day: PositiveInt = 100_000
    refreshes_per_day: PositiveInt = 50_000
    notification_calls_per_day: PositiveInt = 10_000
    identity_calls_per_day: PositiveInt = 5_000
    trading_calls_per_day: PositiveInt = 5_000
    inventory_calls_per_day: PositiveInt = 2_000_000
    # The share of the Trading and Inventory calls that is kept for sell-outs.
    sell_out_reserve: float = Field(0.3, ge=0, lt=1)
    # eBay's specification says both 1 and 25.
    skus_per_update: int = Field(1, ge=1, le=25)
    site_id: int = Field(0, ge=0)
    # The share of the calls that scheduled polls leave to visits and pushes.
    visit_reserve: float = Field(0.1, ge=0, lt=1)
    timeout_seconds: Seconds = 20
    # eBay can list an order some time after its last change, and publishes no bound.
    overlap_seconds: Seconds = 600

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
