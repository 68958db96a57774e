"""`python stopwatch.py FILE ARGUMENTS...` is `rebut`, and notes in FILE when each command ran, and for what."""

import json
import sys
import time
from pathlib import Path

from structlog.contextvars import get_contextvars

from rebut_cli.main import main
from rebut_repo.sandbox.process import Process

if __name__ == "__main__":
    file, spans, finish = Path(sys.argv.pop(1)), [], Process.finish

    async def timed(*arguments, **options):
        execution, end = await finish(*arguments, **options), time.monotonic()
        spans.append((get_contextvars().get("turn"), end - execution.seconds, end))
        return execution

    Process.finish = timed
    try:
        main()
    finally:
        file.write_text(json.dumps(spans))
