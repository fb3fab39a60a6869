import json
import logging
from datetime import time

import pytest
import structlog
import urllib3

from domain.errors import Misconfigured, PlatformUnavailable
from runtime import logs, settings
from runtime.home import Home


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SOONER_HOME", str(tmp_path / "home"))
    (tmp_path / "home").mkdir()
    return Home(tmp_path / "home")


def test_the_defaults_are_the_documented_ones():
    loaded = settings.load()
    polling, ebay = loaded.polling, loaded.ebay

    assert (loaded.host, loaded.port, polling.tick_seconds) == ("127.0.0.1", 8000, 60)
    assert (polling.visit_cooldown_seconds, polling.day_starts) == (600, time(6))
    assert (ebay.url("/x"), ebay.calls_per_day) == ("https://api.ebay.com/x", 100_000)


def test_the_environment_wins_over_the_file_name_by_name(tmp_path, monkeypatch):
    (tmp_path / "sooner.toml").write_text(
        "\ufeffPORT = 9\n[Polling]\nactive_every_seconds = 5\ntick_seconds = 5\nday_ends = 17:30:00"
    )
    monkeypatch.setenv("SOONER_POLLING__TICK_SECONDS", "2.5")
    monkeypatch.setenv("TEMPORAL_ADDRESS", "127.0.0.1:1")
    loaded = settings.load()

    assert (loaded.port, loaded.temporal()) == (9, "127.0.0.1:1")
    assert (loaded.polling.active_every_seconds, loaded.polling.tick_seconds) == (5, 2.5)
    assert loaded.polling.day_ends == time(17, 30)


def test_a_bad_value_is_named_as_it_is_typed(monkeypatch):
    monkeypatch.setenv("SOONER_POLLING__TICK_SECONDS", "-1")

    with pytest.raises(Misconfigured, match=r"^SOONER_POLLING__TICK_SECONDS: .* greater than 0"):
        settings.load()


def test_a_broken_file_is_named_with_its_line(tmp_path):
    (tmp_path / "sooner.toml").write_text("port = 1\nhost = localhost")

    with pytest.raises(Misconfigured, match=r"sooner\.toml.*line 2"):
        settings.load()


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("RETENTION__BUYER_DAYS", "SOONER_RETENTION__BUYERS_DAYS"),
        ("RETENTION_BUYERS_DAYS", "SOONER_RETENTION__BUYERS_DAYS"),
        ("BUYERS_DAYS", "SOONER_RETENTION__BUYERS_DAYS"),
        ("DATABSE_URL", "SOONER_DATABASE_URL"),
        ("SHOPIFY__APPS__B2B__CLIENT_SECERT", "SOONER_SHOPIFY__APPS__B2B__CLIENT_SECRET"),
        ("TEMPORAL_ADDRESS", "Name it TEMPORAL_ADDRESS"),
    ],
)
def test_a_misspelt_name_is_refused(monkeypatch, given, meant):
    monkeypatch.setenv(f"SOONER_{given}", "90")

    with pytest.raises(Misconfigured, match=f"SOONER_{given}.*{meant}"):
        settings.load()


def test_the_names_that_kubernetes_sets_are_only_noted(monkeypatch):
    names = ["SOONER_PORT_8000_TCP", "SOONER_SERVICE_HOST", "SOONER_SERVICE_PORT"]
    for name in names:
        monkeypatch.setenv(name, "10.0.0.1")

    assert sorted(settings.load().unknown_names()) == names


@pytest.mark.parametrize("name", ["API_KEY", "SUPPORT_KEY", "TOKEN_KEY", "METRICS_KEY"])
def test_a_key_that_could_be_guessed_is_refused_and_not_quoted(monkeypatch, name):
    monkeypatch.setenv(f"SOONER_{name}", "s3cret")

    with pytest.raises(Misconfigured, match=f"SOONER_{name}: has under 16") as refusal:
        settings.load()
    assert "s3cret" not in str(refusal.value)


def test_a_missing_key_says_where_one_comes_from():
    with pytest.raises(Misconfigured, match="Set SOONER_API_KEY, or start `sooner up`"):
        settings.load().secret("api_key")


def test_commands_take_a_running_sooners_settings_but_no_secret_is_published(home, monkeypatch):
    with monkeypatch.context() as up:
        up.setenv("SOONER_POLLING__ACTIVE_EVERY_SECONDS", "5")
        up.setenv("SOONER_EBAY__CLIENT_SECRET", "hush")
        home.publish(settings.load().shareable())

    assert settings.load().polling.active_every_seconds == 5
    assert settings.load(from_running=False).polling.active_every_seconds == 900
    assert "hush" not in (home.path / "running.json").read_text()


@pytest.fixture
def own_logging(monkeypatch):
    """Puts the tests' logging back. With structlog's defaults, each traceback takes seconds."""
    monkeypatch.setattr(logging.root, "handlers", [])
    config = structlog.get_config()
    levels = {logger: logger.level for logger in (logging.root, logging.getLogger("sooner"))}
    yield
    structlog.configure(**config)
    for logger, level in levels.items():
        logger.setLevel(level)


def test_logs_are_json_and_quote_no_librarys_error_message(capsys, own_logging):
    address = "12 Example Street"
    logs.configure(settings.load())
    try:
        raise PlatformUnavailable("eBay answered 500.") from ValueError(address)
    except PlatformUnavailable:
        structlog.get_logger().exception("poll.crashed", channel="shop")
        logging.getLogger("uvicorn.error").exception("crashed")

    ours, theirs = map(json.loads, capsys.readouterr().err.splitlines())
    assert (ours["event"], ours["level"], ours["channel"]) == ("poll.crashed", "error", "shop")
    for line in (ours, theirs):
        assert line["exception"].endswith("eBay answered 500.\ncaused by\nValueError")
        assert address not in str(line)


def test_the_debug_level_is_sooners_own_and_opens_no_librarys_log(capsys, monkeypatch, own_logging):
    monkeypatch.setenv("SOONER_LOG_LEVEL", "debug")
    logs.configure(settings.load())

    structlog.get_logger().debug("poll.done")
    logging.getLogger("any.library").info("POST /secret")
    urllib3.connection.log.warning("Bad headers (url=/secret)")

    assert [json.loads(line)["event"] for line in capsys.readouterr().err.splitlines()] == [
        "poll.done"
    ]
