"""Sets up logging.

Log with `structlog.get_logger()`. Whatever is bound with `structlog.contextvars`, such as the run and the turn, is on
every line.
"""

import logging
import sys

import structlog
from structlog.typing import Processor

from rebut_shared.masking import mask


def configure_logging(json: bool = False, level: str = "warning") -> None:
    """Sends our logs, and those of libraries, to standard error in one format."""
    stamps: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
    ]
    # Plain tracebacks, because the rich ones print local variables, which may hold secrets.
    rendering: list[Processor] = (
        [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]
        if json
        else [structlog.dev.ConsoleRenderer(colors=False, exception_formatter=structlog.dev.plain_traceback)]
    )
    rendering.append(lambda _logger, _level, line: mask(str(line)))
    structlog.configure(
        processors=[*stamps, *rendering],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: structlog.WriteLogger(sys.stderr),
    )
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[*stamps, structlog.stdlib.add_logger_name],
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, *rendering],
        )
    )
    # Below warnings, HTTP clients log addresses and bodies, which may hold secrets too.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
