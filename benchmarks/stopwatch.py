"""`python stopwatch.py FILE ARGUMENTS...` is `rebut`, and notes in FILE when each sandboxed command ran, and for what."""

import json
import sys
import time
from pathlib import Path

from structlog.contextvars import get_contextvars

from rebut_cli.main import main
from rebut_shared import sandbox

if __name__ == "__main__":
    file, spans, execute = Path(sys.argv.pop(1)), [], sandbox.execute

    async def timed(*arguments, **options):
        start = time.monotonic()
        try:
            return await execute(*arguments, **options)
        finally:
            spans.append((get_contextvars().get("turn"), start, time.monotonic()))

    sandbox.execute = timed
    try:
        main()
    finally:
        file.write_text(json.dumps(spans))
