"""What holds for any command that a claim or a proof brings with it."""

import re

from rebut_shared.errors import RebutError

COMMAND_SECONDS = 120
MOST_CHARS = 24_000
SHELL_STATUSES = 124
"""From here up, an exit status tells of a time-out, a missing program or a signal."""
CRASH = re.compile(r"^(Traceback \(|Uncaught |panic: |[\w.]*(Error|Exception)\b)|panicked at", re.MULTILINE)
"""What a program prints as it dies. A failed assertion is a command's answer, and no crash."""


def require_runnable(command: str) -> None:
    if not command.strip() or "\0" in command or len(command) > MOST_CHARS:
        raise RebutError(f"A command has 1 to {MOST_CHARS:,} characters, and no null character.")
