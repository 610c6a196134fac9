"""One JSON object a line, on standard error."""

import logging
from datetime import UTC, datetime
from typing import Annotated, Literal

import msgspec
from pydantic import BeforeValidator

from recascade.contracts.settings import Section
from recascade.serving import telemetry


class LoggingConfig(Section):
    level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(lambda v: str(v).lower())] = "info"
    """The least severe messages that are logged."""
    requests: bool = False
    """Whether to log a line for every request."""


class JsonFormatter(logging.Formatter):
    """Keys given as `extra={"fields": {...}}` join the line."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if request_id := telemetry.request_id.get():
            line["request_id"] = request_id
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return msgspec.json.encode(line, enc_hook=str).decode()


def start_logging(config: LoggingConfig) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(level=config.level.upper(), handlers=[handler], force=True)
    telemetry.access_log.setLevel(logging.DEBUG if config.requests else logging.INFO)
    # These narrate their own start-up, compilation and polling at length.
    for library in ("faiss", "numba", "grpc._cython"):
        logging.getLogger(library).setLevel(logging.WARNING)
