"""The log: a line of JSON per event, on standard error."""

import json
import logging
from datetime import UTC, datetime
from typing import Any

_logger = logging.getLogger("cellswarm.service")


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        entry = {"time": time, "level": record.levelname.lower(), "event": record.getMessage()}
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(entry | getattr(record, "fields", {}), default=str)


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.captureWarnings(True)
    _logger.setLevel(logging.INFO)


def info(event: str, **fields: Any) -> None:
    _logger.info(event, extra={"fields": fields})


def warning(event: str, *, traceback: bool = False, **fields: Any) -> None:
    _logger.warning(event, exc_info=traceback, extra={"fields": fields})
