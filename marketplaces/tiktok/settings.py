import hashlib

from pydantic import Field, HttpUrl, SecretStr

from domain.errors import Misconfigured
from domain.values import Name, Seconds, Section

OFF = "TikTok Shop is off. Set SOONER_TIKTOK__APP_KEY and SOONER_TIKTOK__APP_SECRET."


class TikTokSettings(Section):
    app_key: Name | None = Field(None, description="Your app's. Required, as is the secret.")
    app_secret: SecretStr | None = Field(None, description="Its secret.")
    service_id: Name | None = Field(None, description="For consent links. It is not the app key.")
    api_url: HttpUrl = Field(
        HttpUrl("https://open-api.tiktokglobalshop.com"),
        description="Change it only for a simulator.",
    )
    auth_url: HttpUrl = Field(
        HttpUrl("https://auth.tiktok-shops.com"), description="Change it only for a simulator."
    )
    consent_url: HttpUrl = Field(
        HttpUrl("https://services.tiktokshop.com/open/authorize"),
        description="Sellers in the US need another.",
    )
    calls_per_second: float = Field(
        5, gt=0, description="For one shop, from one process. A write counts twice."
    )
    timeout_seconds: Seconds = Field(20, description="The limit for a whole call.")
    overlap_seconds: Seconds = Field(600, description="How far behind its cursor a poll asks.")

    @property
    def is_on(self) -> bool:
        return bool(self.app_key and self.app_secret)

    @property
    def keys(self) -> tuple[str, str]:
        if not (self.app_key and self.app_secret):
            raise Misconfigured(OFF)
        return self.app_key, self.app_secret.get_secret_value()

    @property
    def application(self) -> str:
        """Identify the app's keys. The result is stored, so it only hints at the secret."""
        secret = self.app_secret.get_secret_value() if self.app_secret else ""
        return (
            f"{self.app_key} ({hashlib.sha256(secret.encode()).hexdigest()[:8]}) at {self.auth_url}"
        )
