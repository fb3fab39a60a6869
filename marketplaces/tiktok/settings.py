import hashlib

from pydantic import Field, HttpUrl, SecretStr

from domain.errors import Misconfigured
from domain.values import Name, Seconds, Section

OFF = "TikTok Shop is off. Set SOONER_TIKTOK__APP_KEY and SOONER_TIKTOK__APP_SECRET."


class TikTokSettings(Section):
    app_key: Name | None = None
    app_secret: SecretStr | None = None
    # For consent links. It is not the app key.
    service_id: Name | None = None
    api_url: HttpUrl = HttpUrl("https://open-api.tiktokglobalshop.com")
    auth_url: HttpUrl = HttpUrl("https://auth.tiktok-shops.com")
    consent_url: HttpUrl = HttpUrl("https://services.tiktokshop.com/open/authorize")
    # For one shop, from one process. A write counts twice.
    calls_per_second: float = Field(5, gt=0)
    timeout_seconds: Seconds = 20
    overlap_seconds: Seconds = 600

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
