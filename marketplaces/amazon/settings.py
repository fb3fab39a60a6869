from typing import Literal

from pydantic import Field, HttpUrl, PositiveInt, SecretStr, field_validator

from domain.values import Seconds, Section

_TOKEN_URLS = {
    "3.3": "https://api.amazon.co.jp/auth/o2/token",
    "2.3": "https://creatorsapi.auth.us-west-2.amazoncognito.com/oauth2/token",
}


class AmazonSettings(Section):
    client_id: str | None = Field(
        None, description="For the Creators API. Required, as are the next two."
    )
    client_secret: SecretStr | None = Field(None, description="Its secret.")
    partner_tag: str | None = Field(None, description="Your Associates tag.")
    credential_version: Literal["3.3", "2.3"] = Field(
        "3.3", description="As Amazon shows it. Both are for the Far East, as prices are in yen."
    )
    api_url: HttpUrl = Field(
        HttpUrl("https://creatorsapi.amazon"), description="Change it only for a simulator."
    )
    token_url: HttpUrl | None = Field(None, description="By default, that version's.")
    call_gap_seconds: Seconds = Field(1.1, description="The least time between calls.")
    calls_per_day: PositiveInt = Field(8640, description="Widens that gap to last the day.")
    batch_wait_limit_seconds: Seconds = Field(
        60, description="How long batch work waits before it gets one call."
    )
    timeout_seconds: Seconds = Field(10, description="The limit for a whole call.")

    @field_validator("credential_version", mode="before")
    @classmethod
    def _unquoted(cls, version: object) -> str:
        return str(version)

    @property
    def token_endpoint(self) -> str:
        return str(self.token_url or _TOKEN_URLS[self.credential_version])
