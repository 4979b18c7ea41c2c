"""JSON log lines on standard error, and Prometheus metrics."""

import json
import logging
from datetime import UTC, datetime

from prometheus_client import Counter, Gauge, Histogram, start_http_server

from hopsolve.common.addresses import split_address
from hopsolve.common.errors import HopsolveError

REQUESTS = Counter("hopsolve_requests", "Calls that have ended.", ["method", "code"])
REQUEST_SECONDS = Histogram(
    "hopsolve_request_seconds",
    "How long calls took, waiting included.",
    ["method"],
    buckets=(0.005, 0.02, 0.1, 0.5, 2, 10, 60, 300, 1800),
)
WAITING_CALLS = Gauge("hopsolve_waiting_calls", "Calls that wait for a worker.")
BUSY_WORKERS = Gauge("hopsolve_busy_workers", "Workers with a call or a job, the spare included.")
LOST_WORKERS = Counter("hopsolve_lost_workers", "Workers that died or had to be killed.")
UNFINISHED_JOBS = Gauge("hopsolve_unfinished_jobs", "Jobs that are queued or running.")
ENDED_JOBS = Counter("hopsolve_ended_jobs", "Jobs that have ended.", ["state"])

logger = logging.getLogger("hopsolve_server")


class JsonFormatter(logging.Formatter):
    """One line of ASCII for each record, whatever characters its fields hold."""

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"time": time, "level": record.levelname.lower(), "event": record.getMessage()}
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line | getattr(record, "fields", {}))


def configure_json_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    logging.captureWarnings(True)


def redirect_loggers(package: str) -> None:
    """Send the records of a library that configures its own logging to the JSON handler."""
    for name in [*logging.root.manager.loggerDict]:
        if name.partition(".")[0] == package:
            library_logger = logging.getLogger(name)
            library_logger.handlers = []
            library_logger.propagate = True


def log_event(event: str, level: int = logging.INFO, /, **fields: object) -> None:
    logger.log(level, event, extra={"fields": fields})


def record_request(method: str, code: str, seconds: float, fields: dict[str, object]) -> None:
    REQUESTS.labels(method, code).inc()
    REQUEST_SECONDS.labels(method).observe(seconds)
    log_event("request", method=method, code=code, seconds=round(seconds, 4), **fields)


def serve_metrics(address: str) -> None:
    host, port = split_address(address, "--metrics")
    try:
        server, _ = start_http_server(port, host.strip("[]"))
    except OSError as error:
        raise HopsolveError(f"cannot serve metrics on {address}: {error.strerror}") from None
    log_event("metrics", address=f"{host}:{server.server_port}")
