from pydantic import Field, HttpUrl, SecretStr

from domain.values import Seconds, Section


class RakutenSettings(Section):
    application_id: str | None = Field(None, description="Required, as is the key.")
    access_key: SecretStr | None = Field(None, description="Its key.")
    origin: HttpUrl | None = Field(None, description="A web application's registered site.")
    api_url: HttpUrl = Field(
        HttpUrl("https://openapi.rakuten.co.jp"), description="Change it only for a simulator."
    )
    ichiba_version: str = Field("20260701", description="The API's version.")
    books_version: str = Field("20170404", description="The API's version.")
    call_gap_seconds: Seconds = Field(1.5, description="Rakuten's limit of 1 s, and a margin.")
    batch_wait_limit_seconds: Seconds = Field(
        60, description="How long batch work waits before it gets one call."
    )
    timeout_seconds: Seconds = Field(10, description="The limit for a whole call.")
