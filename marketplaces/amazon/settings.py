from typing import Literal

from pydantic import HttpUrl, PositiveInt, SecretStr, field_validator

from domain.values import Seconds, Section

_TOKEN_URLS = {
    "3.3": "https://api.amazon.co.jp/auth/o2/token",
    "2.3": "https://creatorsapi.auth.us-west-2.amazoncognito.com/oauth2/token",
}


class AmazonSettings(Section):
    client_id: str | None = None
    client_secret: SecretStr | None = None
    partner_tag: str | None = None
    # Amazon shows it with the credential. Both are for the Far East: the price screen reads yen.
    credential_version: Literal["3.3", "2.3"] = "3.3"
    api_url: HttpUrl = HttpUrl("https://creatorsapi.amazon")
    token_url: HttpUrl | None = None
    call_gap_seconds: Seconds = 1.1
    calls_per_day: PositiveInt = 8640
    batch_wait_limit_seconds: Seconds = 60
    timeout_seconds: Seconds = 10

    @field_validator("credential_version", mode="before")
    @classmethod
    def _unquoted(cls, version: object) -> str:
        return str(version)

    @property
    def token_endpoint(self) -> str:
        return str(self.token_url or _TOKEN_URLS[self.credential_version])
