"""Write structured logs to standard error: JSON, or plain lines at a terminal."""

import logging
import sys
import traceback

import structlog
from structlog.typing import EventDict, Processor

from domain.errors import SoonerError
from runtime.settings import Settings


def configure(settings: Settings) -> None:
    as_json = settings.log_format == "json" or (
        settings.log_format == "auto" and not sys.stderr.isatty()
    )
    renderer: Processor = (
        structlog.processors.JSONRenderer()
        if as_json
        else structlog.dev.ConsoleRenderer(colors=sys.stderr.isatty())
    )
    common: list[Processor] = [
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", utc=True),
        without_exception_text,
    ]
    structlog.configure(
        processors=[*common, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=lambda *_: logging.getLogger("sooner"),
        wrapper_class=structlog.make_filtering_bound_logger(settings.log_level),
    )
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=common,
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, renderer],
        )
    )
    level = logging.getLevelNamesMapping()[settings.log_level.upper()]
    logging.getLogger("sooner").setLevel(level)
    # Below a warning, libraries log URLs and headers, or repeat what Sooner has logged.
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING), force=True)
    logging.getLogger("temporalio.activity").setLevel(logging.ERROR)
    # These send notifications, and even their warnings can quote a target's URL.
    for name in ("apprise", "urllib3"):
        logging.getLogger(name).propagate = False

    for name in settings.unknown_names():
        structlog.get_logger().warning("settings.unknown_name", name=name)


def without_exception_text(_logger: object, _level: str, event: EventDict) -> EventDict:
    """Log an error's type and traceback. A library's message could quote a token or an address."""
    info = event.pop("exc_info", None)
    error = sys.exception() if info is True else info[1] if isinstance(info, tuple) else info
    chain: list[str] = []
    while isinstance(error, BaseException) and len(chain) < 10:
        safe = error if isinstance(error, SoonerError) else getattr(error, "sqlstate", None)
        heading = f"{type(error).__name__}: {safe}" if safe else type(error).__name__
        chain.append("".join(traceback.format_tb(error.__traceback__)) + heading)
        error = error.__cause__
    if chain:
        event["exception"] = "\ncaused by\n".join(chain)
    return event
