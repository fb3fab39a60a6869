"""Load settings from the environment, then `sooner.toml`, then what `sooner up` has published."""

import os
import tomllib
from pathlib import Path
from typing import Any, Literal

from pydantic import (
    AliasChoices,
    BaseModel,
    Field,
    HttpUrl,
    SecretStr,
    ValidationError,
    field_validator,
)
from pydantic_settings import (
    BaseSettings,
    EnvSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from domain.errors import InvalidInput, Misconfigured
from domain.inventory.records import InventorySettings
from domain.monitoring.screen import Thresholds
from domain.outbox.deliveries import Delivering
from domain.polling.tiers import Polling
from domain.reporting.alerts import Alerts
from domain.retention import Retention
from domain.retries import Retries
from domain.roles import Role
from domain.shipping.records import Shipping
from domain.shops.reconciliation import Nightly
from domain.values import Section
from marketplaces.registry import PlatformSettings
from runtime import setting_names
from runtime.home import Home, default_folder

FILE_NAME = "sooner.toml"
SHORTEST_KEY = 16


class Embedded(Section):
    cache: Path = Field(
        default_factory=lambda: default_folder("cache"),
        description="The downloaded servers. By default, in your cache folder.",
    )
    postgres_bin_dir: Path | None = Field(
        None, description="An installed PostgreSQL to run instead."
    )
    temporal_binary: Path | None = Field(
        None, description="An installed Temporal CLI to run instead."
    )


class Settings(BaseSettings, PlatformSettings):
    model_config = SettingsConfigDict(
        env_prefix="SOONER_", env_nested_delimiter="__", env_ignore_empty=True, extra="allow"
    )

    home: Path = Field(
        default_factory=lambda: default_folder("data"),
        description="For keys and embedded data: your data folder, or /var/lib/sooner for root.",
    )
    host: str = Field("127.0.0.1", description="Where the web process listens.")
    port: int = Field(8000, ge=1, le=65535, description="Its port.")
    database_url: SecretStr | None = Field(
        None, description="As your host prints it. Without it, `sooner up` runs PostgreSQL."
    )
    database_pool_size: int = Field(
        10,
        ge=2,
        description="Connections for each process. A web process opens up to 5 more, a worker 2.",
    )
    temporal_address: str | None = Field(
        None,
        validation_alias="temporal_address",
        description="Without it, `sooner up` runs Temporal.",
    )
    temporal_ui_url: str | None = Field(None, description="For the dashboard's links.")
    temporal_search_attributes: bool = Field(
        True,
        validation_alias=AliasChoices(
            "temporal_search_attributes", "sooner_temporal_search_attributes"
        ),
        description="Whether runs can be searched by customer and trouble.",
    )
    dashboard_url: HttpUrl | None = Field(
        None, description="Where operators reach the dashboard, if not at the public URL."
    )
    api_key: SecretStr | None = Field(
        None, description="Opens the API and the dashboard. `sooner up` makes one."
    )
    support_key: SecretStr | None = Field(
        None, description="Reads everything, and may ask for a poll."
    )
    token_key: SecretStr | None = Field(
        None, description="Fetches a channel's token, and nothing else."
    )
    metrics_key: SecretStr | None = Field(None, description="Reads /metrics, and nothing else.")
    secret_key: SecretStr | None = Field(
        None, description="Encrypts credentials. `sooner up` makes one."
    )
    previous_secret_key: SecretStr | None = Field(
        None, description="Only decrypts, while you change the key."
    )
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        "info", description="For Sooner's own log."
    )
    log_format: Literal["auto", "json", "console"] = Field(
        "auto", description="`auto` is `console` at a terminal."
    )
    concurrent_polls: int = Field(
        200, ge=1, description="For each worker and platform. Failing channels share as many again."
    )
    worker_metrics_address: str | None = Field(
        None,
        pattern=r"^([\d.]+|\[[\da-f:]+\]):\d{1,5}$",
        description="The `host:port` of a worker's Temporal SDK metrics.",
    )
    ready_needs_worker: bool = Field(
        False, description="Whether the first 200 of /readyz waits for a worker."
    )
    stop_notice_seconds: float = Field(
        0,
        ge=0,
        le=3600,
        description="How long /readyz gives 503 after SIGTERM, before serving ends.",
    )
    stop_grace_seconds: float = Field(
        20, ge=0, le=3600, description="How long begun work then has to finish."
    )
    polling: Polling = Polling()
    inbox: Retries = Retries()
    reconcile: Nightly = Nightly()
    shipments: Shipping = Shipping()
    inventory: InventorySettings = InventorySettings()
    screen: Thresholds = Thresholds()
    alerts: Alerts = Alerts()
    delivery: Delivering = Delivering()
    retention: Retention = Retention()
    embedded: Embedded = Field(default_factory=Embedded)

    @field_validator("log_level", "log_format", mode="before")
    @classmethod
    def _in_any_case(cls, value: object) -> object:
        return value.lower() if isinstance(value, str) else value

    @field_validator(*(role.setting for role in Role))
    @classmethod
    def _long_enough(cls, key: SecretStr | None) -> SecretStr | None:
        if key is not None and len(key.get_secret_value().strip()) < SHORTEST_KEY:
            raise ValueError(
                f"has under {SHORTEST_KEY} characters. Make a key with: openssl rand -hex 32"
            )
        return key

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().absolute()

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        *_: Any,
        **__: Any,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        # `load` gathers the layers, since where the files are is itself a setting.
        return (init_settings,)

    def secret(self, name: Literal["api_key", "secret_key", "database_url"]) -> str:
        value: SecretStr | None = getattr(self, name)
        if value is None:
            raise self._missing(f"SOONER_{name.upper()}")
        return value.get_secret_value()

    def role_keys(self) -> dict[Role, str]:
        self.secret("api_key")
        given = {role: getattr(self, role.setting) for role in Role}
        keys = {
            role: key.get_secret_value().strip() for role, key in given.items() if key is not None
        }
        if len(set(keys.values())) < len(keys):
            raise Misconfigured(
                "SOONER_API_KEY, SUPPORT_KEY, TOKEN_KEY and METRICS_KEY must all differ."
            )
        return keys

    def temporal(self) -> str:
        if self.temporal_address is None:
            raise self._missing("TEMPORAL_ADDRESS")
        return self.temporal_address

    def dashboard(self) -> str:
        own = self.dashboard_url or self.public_url or url_of(self.host, self.port)
        return str(own).rstrip("/")

    def unknown_names(self) -> list[str]:
        return setting_names.unknown(self)

    def shareable(self) -> dict[str, Any]:
        """Return the settings that were given, except for the secret ones."""
        return dict(_without_secrets(self))

    def _missing(self, name: str) -> Misconfigured:
        return Misconfigured(f"Set {name}, or start `sooner up` with the same home ({self.home}).")


def url_of(host: str, port: int) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def load(*, from_running: bool = True) -> Settings:
    try:
        given = _merged(_toml(Path(FILE_NAME)), _environment())
        home = Home(Settings(**{k: v for k, v in given.items() if k == "home"}).home)
        running = home.published() if from_running else {}
        loaded = Settings(**_merged(home.keys(), running, _toml(home.path / FILE_NAME), given))
        setting_names.refuse_near_misses(loaded)
        return loaded
    except ValidationError as error:
        fault = InvalidInput.of(error)
        name = (fault.field or "").replace(".", "__").upper()
        raise Misconfigured(f"SOONER_{name}: {fault.problem}") from None
    except SettingsError as error:
        raise Misconfigured(f"{error}. Name each setting, as in SOONER_POLLING__POLICY.") from None


def _environment() -> dict[str, Any]:
    """Read the environment. Keep the unknown names that pydantic-settings drops, to check them."""
    names = (name.lower() for name in os.environ)
    ours = {name.removeprefix("sooner_") for name in names if name.startswith("sooner_")}
    if "temporal_address" in ours:
        raise Misconfigured("SOONER_TEMPORAL_ADDRESS is no setting. Name it TEMPORAL_ADDRESS.")
    unknown = {name for name in ours if name.partition("__")[0] not in Settings.model_fields}
    return dict.fromkeys(unknown) | EnvSettingsSource(Settings)()


def _toml(path: Path) -> dict[str, Any]:
    if not os.path.isfile(path):  # noqa: PTH113 (pathlib raises where the folder is unreadable)
        return {}
    try:
        return _lowered(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise Misconfigured(f"{path} is not TOML in UTF-8: {error}") from None


def _lowered(table: dict[str, Any]) -> dict[str, Any]:
    return {k.lower(): _lowered(v) if isinstance(v, dict) else v for k, v in table.items()}


def _merged(*layers: dict[str, Any]) -> dict[str, Any]:
    """Merge the layers name by name, letting later ones win."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for name, value in layer.items():
            both_tables = isinstance(value, dict) and isinstance(merged.get(name), dict)
            merged[name] = _merged(merged[name], value) if both_tables else value
    return merged


def _without_secrets(value: Any) -> Any:
    if isinstance(value, BaseModel):
        given = value.model_fields_set & type(value).model_fields.keys()
        value = {name: getattr(value, name) for name in given}
    if isinstance(value, dict):
        return {k: _without_secrets(v) for k, v in value.items() if not isinstance(v, SecretStr)}
    return value
